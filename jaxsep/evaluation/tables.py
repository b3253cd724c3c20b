"""The files of an evaluation: `scores.csv`, `summary.json` and museval's JSON."""

import json
import math
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from jaxsep.errors import UserError
from jaxsep.evaluation.bss import METRICS, Frames
from jaxsep.storage import atomic, check_version, write_whole

FORMAT_VERSION = 1
EXAMPLE = ["piece", "ensemble", "scope", "start"]
"""The columns that identify an example."""
SCORES = "si_sdr", "si_sdr_improvement", "snr", *METRICS
_TEXT = "piece", "ensemble", "scope", "source", "instrument", "estimate"
_FORMULA = r"'*[=+\-@\t\r]"


def write_scores(scores: pd.DataFrame, folder: Path) -> None:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe."""
    guarded = {name: scores[name].map(lambda text: f"'{text}" if re.match(_FORMULA, text) else text) for name in _TEXT}
    with atomic(folder / "scores.csv") as scratch:
        scores.assign(**guarded).round(6).to_csv(scratch, index=False, errors="replace")


def read_scores(folder: Path) -> pd.DataFrame:
    unguard = dict.fromkeys(_TEXT, lambda text: re.sub(f"^'(?={_FORMULA})", "", text))
    scores = pd.read_csv(folder / "scores.csv", converters=unguard, keep_default_na=False, na_values=[""])
    if missing := {*EXAMPLE, *_TEXT, "si_sdr"} - set(scores):
        raise UserError(f"{folder / 'scores.csv'} lacks the column {min(missing)}; run `jaxsep eval` again")
    return scores.fillna(dict.fromkeys(_TEXT, ""))


def _number(value: float) -> float | None:
    return round(float(value), 4) if math.isfinite(value) else None


def summarise(scores: pd.DataFrame) -> dict[str, Any]:
    """Mean scores by segment and by whole piece; and for each instrument, statistics over whole pieces."""
    names = [name for name in SCORES if name in scores]

    def means(rows: pd.DataFrame) -> dict[str, Any]:
        counts = {
            "examples": len(rows.drop_duplicates(EXAMPLE)),
            "silent_references": int(rows["si_sdr"].isna().sum()),
        }
        return {name: _number(rows[name].mean()) for name in names} | counts

    def statistics(rows: pd.DataFrame) -> dict[str, Any]:
        return {name: {kind: _number(rows[name].agg(kind)) for kind in ("mean", "std", "median")} for name in names}

    pieces = scores[scores["scope"] == "piece"]
    return {
        "segment": means(scores[scores["scope"] == "segment"]),
        "piece": means(pieces),
        "instruments": {str(name): statistics(rows) for name, rows in pieces.groupby("instrument")},
    }


def write_summary(summary: dict[str, Any], folder: Path) -> None:
    write_whole(folder / "summary.json", json.dumps({"format_version": FORMAT_VERSION} | summary, indent=2) + "\n")


def read_summary(folder: Path) -> dict[str, Any]:
    try:
        summary = json.loads((folder / "summary.json").read_bytes())
        check_version(folder, summary["format_version"], FORMAT_VERSION)
    except (FileNotFoundError, NotADirectoryError, ValueError, KeyError):
        raise UserError(f"{folder} is not an evaluation; make one with `jaxsep eval`") from None
    return dict(summary)


def museval_json(stems: Sequence[str], frames: Frames) -> str:
    """One song's frames, in the form that museval writes and reads."""

    def frame(second: int, values: np.ndarray) -> dict[str, Any]:
        return {
            "time": float(second),
            "duration": 1.0,
            "metrics": dict(zip(map(str.upper, METRICS), values.round(5), strict=True)),
        }

    targets = [
        {"name": name, "frames": [frame(second, values) for second, values in enumerate(frames[:, index].T)]}
        for index, name in enumerate(stems)
    ]
    return json.dumps({"targets": targets}, indent=2)
