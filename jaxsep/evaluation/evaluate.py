"""Scoring a model, a folder of estimates or an oracle on a data set."""

import logging
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal, cast

import jax
import pandas as pd

from jaxsep import cluster
from jaxsep.data.dataset import BUILTIN, Dataset, Piece, open_dataset
from jaxsep.data.layouts import Split
from jaxsep.data.segments import Ensemble
from jaxsep.data.selection import Selection
from jaxsep.errors import UserError
from jaxsep.evaluation import bss as bss_eval
from jaxsep.evaluation import tables
from jaxsep.evaluation.oracles import Oracle
from jaxsep.evaluation.scoring import SEGMENT_SECONDS, Row, Scorer
from jaxsep.evaluation.systems import Contestant, FolderSystem
from jaxsep.evaluation.takes import choose_ensembles, read_take
from jaxsep.inference.separator import Separator
from jaxsep.models.base import Wiener
from jaxsep.progress import Progress, quiet
from jaxsep.storage import PathLike, write_whole
from jaxsep.weights.trained import Description

Bss = Literal["fast", "museval", "none"]
log = logging.getLogger(__name__)


def evaluate(
    data: PathLike,
    output: PathLike | None = None,
    *,
    model: PathLike | Sequence[PathLike] | Separator | None = None,
    weights: Sequence[float] | None = None,
    wiener: Wiener | None = None,
    estimates: PathLike | None = None,
    oracle: Oracle | None = None,
    split: Split | None = None,
    selection: Selection | None = None,
    sources: int | None = None,
    stems: Sequence[str] | None = None,
    seconds: float = SEGMENT_SECONDS,
    bss: Bss = "fast",
    progress: Progress = quiet,
) -> dict[str, Any]:
    """Score every piece of `data`, write `scores.csv` and `summary.json` to `output`, and return the summary.

    Args:
        model: A MODEL, several to blend, or a `Separator`. Without this, `estimates` or `oracle`, the bundled duet.
        weights: Each model's share of the blend.
        wiener: The filter after the model, if not its own.
        estimates: A folder of <piece>/<stem> files.
        split: Only the pieces that were in this split of the model's training data, or of the data set's own.
        selection: Filters on pieces and instruments.
        sources: For an oracle, score every combination of this many parts, not all parts at once.
        stems: For estimates or an oracle, the parts to score by name.
        seconds: The length of a segment.
        bss: How to compute SDR, ISR, SIR and SAR: "fast" gives the figures of "museval" sooner.
    """
    given = model if isinstance(model, Separator) else None
    names = [] if given or model is None else [model] if isinstance(model, str | os.PathLike) else model
    contestant = Contestant.parse(
        {"models": [os.fspath(name) for name in cast(Sequence[PathLike], names)], "weights": weights, "wiener": wiener}
        | {"estimates": estimates and os.fspath(estimates), "oracle": oracle}
    )
    if (sources and not oracle) or (stems and not (estimates or oracle)):
        raise UserError("a model fixes its own sources; --sources is for an oracle, and --stems also for estimates")
    if not seconds >= 0.1:
        raise UserError(f"a segment of {seconds} s is too short to score; use 0.1 or more")
    separator, selection = given or contestant.separator(), selection or Selection()
    description = separator.description if separator else None
    dataset = cluster.together(lambda: open_dataset(data, selection, progress))
    pieces = _pieces(dataset, split, description)
    if description:
        sources, stems = description.model.sources, description.stems
    chosen, system = choose_ensembles(pieces, sources, stems), contestant.system(separator, len(pieces) == 1)
    if isinstance(system, FolderSystem):
        for ensemble in chosen:  # a missing file is found before any scoring
            system.files(ensemble)
    trained_on = _trained_on(chosen, description)

    scorer = Scorer({"fast": bss_eval.fast, "museval": bss_eval.reference, "none": None}[bss], seconds)
    mono = description is not None and description.model.channels == 1 and not stems
    mine = list(enumerate(chosen))[jax.process_index() :: jax.process_count()]

    def score() -> list[tuple[int, list[Row], str | None]]:
        results = []
        for done, (number, ensemble) in enumerate(mine):
            progress("Scoring", done, len(mine), ensemble.piece.name)
            take = read_take(dataset, ensemble, mono)
            separated = system(take)
            rows, frames = scorer.whole_piece(take, separated)
            song = tables.museval_json(take.parts, frames) if ensemble.named and frames is not None else None
            results.append((number, rows + scorer.segments(take, separated), song))
        progress("Scoring", len(mine), len(mine))
        return results

    results = sorted(
        (result for share in cluster.gather(cluster.together(score)) for result in share), key=lambda r: r[0]
    )
    scores = pd.DataFrame([row for _, rows, _ in results for row in rows])
    summary = {
        "data": data if data == BUILTIN else str(dataset.root),
        "data_fingerprint": dataset.fingerprint(),
        "selection": selection.model_dump(mode="json", exclude_defaults=True),
        "system": None if given else contestant.anchored().model_dump(exclude_defaults=True),
        "mono": mono,
        "trained_on": trained_on,
    } | tables.summarise(scores)
    if output is not None and cluster.is_leader():
        tables.write_scores(scores, Path(output))
        tables.write_summary(summary, Path(output))
        for number, _, song in results:
            if song:
                write_whole(Path(output) / "museval" / f"{chosen[number].piece.name}.json", song)
    return summary


def _pieces(dataset: Dataset, split: Split | None, description: Description | None) -> Sequence[Piece]:
    if split is None:
        return dataset.pieces
    compositions = [piece.composition for piece in dataset.pieces]
    if description and any(description.among(known, compositions) for known in description.compositions):
        wanted = description.among(split, compositions)
        pieces = [piece for piece in dataset.pieces if piece.composition in wanted]
    else:
        pieces = dataset.split(split)
    if not pieces:
        raise UserError(f"no piece of {dataset.root} is in the {split} split; name some with --piece instead")
    return pieces


def _trained_on(chosen: Sequence[Ensemble], description: Description | None) -> list[str]:
    seen = description.among("train", (ensemble.piece.composition for ensemble in chosen)) if description else set()
    names = sorted({ensemble.piece.name for ensemble in chosen if ensemble.piece.composition in seen})
    if names:
        listed = ", ".join(names[:5]) + (", ..." if len(names) > 5 else "")
        log.warning(
            "The model trained on %d of these pieces (%s), which flatters it; try --split test",
            len(names),
            listed,
        )
    return names
