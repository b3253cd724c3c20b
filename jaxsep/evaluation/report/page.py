"""Putting the report together. Everything is inside the one file, so it works offline."""

import base64
import logging
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import jinja2

from jaxsep.errors import UserError
from jaxsep.evaluation.report import figures, statistics
from jaxsep.evaluation.report.excerpts import excerpts
from jaxsep.evaluation.stored import Evaluation
from jaxsep.progress import Progress, quiet
from jaxsep.storage import write_whole

MAX_EVALUATIONS = 8
log = logging.getLogger(__name__)


def write_report(folders: Sequence[Path], output: Path | None = None, progress: Progress = quiet) -> Path:
    """Analyse the evaluations and write their page, by default as `report.html` in the first folder."""
    if len(folders) > MAX_EVALUATIONS:
        raise UserError(f"a report compares at most {MAX_EVALUATIONS} evaluations")
    distinct = len({folder.resolve().name for folder in folders}) == len(folders)
    evaluations = {folder.resolve().name if distinct else str(folder): Evaluation.read(folder) for folder in folders}
    for evaluation in evaluations.values():
        evaluation.analyse(progress)
    named = {name: evaluation.scores for name, evaluation in evaluations.items()}
    stems = {name: scores for name, scores in named.items() if evaluations[name].of_stems}
    comparison = [statistics.paired_differences(named)] if len(named) > 1 else []
    with figures.as_text():
        page = _template().render(
            tables=[statistics.headline(named), *comparison, statistics.by_instrument(named)],
            boxes=figures.stem_boxes(stems) if stems else None,
            sections={name: _section(evaluation) for name, evaluation in evaluations.items()},
        )
    write_whole(path := output or folders[0] / "report.html", page)
    return path


def _section(evaluation: Evaluation) -> dict[str, Any]:
    scores, summary = evaluation.scores, evaluation.summary
    section: dict[str, Any] = {
        "trained_on": len(summary["trained_on"]),
        "silent": summary["piece"]["silent_references"],
    }
    if not evaluation.of_stems:
        section["tables"] = statistics.by_context(scores), statistics.confusion(scores)
        section["plots"] = {
            "Scores by instrument pair": figures.pair_matrix(scores),
            "Score against harmonic overlap": figures.against(
                scores, "harmonic_overlap", "Harmonic overlap (partials)"
            ),
            "Score against pitch proximity": figures.against(
                scores, "pitch_proximity", "Pitch proximity (24 in unison)"
            ),
        }
    try:
        section["excerpts"] = list(excerpts(evaluation))
    except UserError as error:
        log.warning("The report has no examples to hear: %s", error)
    return section


def _template() -> jinja2.Template:
    environment = jinja2.Environment(loader=jinja2.FileSystemLoader(Path(__file__).parent), autoescape=True)
    environment.filters["base64"] = lambda data: base64.b64encode(data).decode()
    environment.filters["tenths"] = lambda value: f"{value:.1f}" if value == value else "-"
    return environment.get_template("template.html")
