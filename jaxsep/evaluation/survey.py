"""What a data set holds, in the terms of the MoisesDB paper (Pereira et al., 2023)."""

from collections import Counter
from typing import Any

import numpy as np
import pandas as pd

from jaxsep.data.audio import with_length
from jaxsep.data.dataset import Dataset
from jaxsep.data.segments import Ensemble
from jaxsep.evaluation.takes import read_take
from jaxsep.progress import Progress
from jaxsep.signal.loudness import dynamic_range, loudness

MEASURED_PIECES = 250
"""Loudness needs the audio itself, so in a larger set it is taken from this many pieces, evenly spread."""


def survey(dataset: Dataset, progress: Progress) -> dict[str, Any]:
    polyphony: Counter[int] = Counter()
    parts = []
    for piece in dataset.pieces:
        frames = max(len(part.main.activity) for part in piece.parts)
        playing = np.array([with_length(part.main.activity, frames) > 127 for part in piece.parts])
        polyphony.update(dict(enumerate(np.bincount(playing.sum(0)).tolist())))
        parts += [
            (part.instrument, piece.seconds, row.mean() * piece.seconds)
            for part, row in zip(piece.parts, playing, strict=True)
        ]
    instruments = pd.DataFrame(parts, columns=["instrument", "seconds", "playing"]).groupby("instrument")
    sample, levels = dataset.pieces[:: -(-len(dataset.pieces) // MEASURED_PIECES)], []
    for piece in sample:
        take = read_take(dataset, Ensemble(piece, piece.parts), mono=False)
        levels.append([measure(take.mixture, take.rate) for measure in (loudness, dynamic_range)])
        progress("Measuring", len(levels), len(sample))
    return {
        "layout": dataset.layout,
        "pieces": len(dataset.pieces),
        "splits": dict(Counter(piece.split or "unused" for piece in dataset.pieces)),
        "seconds": sum(piece.seconds for piece in dataset.pieces),
        "instruments": {
            name: {
                "parts": len(rows),
                "seconds": rows["seconds"].sum(),
                "active_share": rows["playing"].sum() / max(rows["seconds"].sum(), 1e-9),
            }
            for name, rows in instruments
        },
        "polyphony": {count: frames / polyphony.total() for count, frames in sorted(polyphony.items())},
    } | pd.DataFrame(levels, columns=["loudness_lufs", "dynamic_range_db"]).agg(["min", "median", "max"]).to_dict()
