"""The rows of `scores.csv` for one ensemble: the whole piece, and each of the thesis' segments."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from jaxsep.data.activity import default_threshold
from jaxsep.evaluation import metrics
from jaxsep.evaluation.bss import METRICS, Frames
from jaxsep.evaluation.confusion import source_confusion
from jaxsep.evaluation.systems import Estimates
from jaxsep.evaluation.takes import Take

Row = dict[str, Any]
SEGMENT_SECONDS = 131_072 / 44_100


@dataclass(frozen=True)
class Scorer:
    bss: Callable[..., Frames] | None
    seconds: float = SEGMENT_SECONDS

    def whole_piece(self, take: Take, estimates: Estimates) -> tuple[list[Row], Frames | None]:
        """One assignment for the piece. BSS Eval is the median over one-second frames, which are returned too."""
        return self._example(take, estimates, "piece", 0, take.mixture.shape[-1], window=take.rate)

    def segments(self, take: Take, estimates: Estimates) -> list[Row]:
        """An assignment, and one BSS Eval frame, for each segment in which the parts play together."""
        length, ensemble = round(self.seconds * take.rate), take.ensemble
        starts = (
            np.zeros(0) if ensemble.named else ensemble.segment_starts(self.seconds, default_threshold(len(take.parts)))
        )
        examples = [self._example(take, estimates, "segment", round(at * take.rate), length, length) for at in starts]
        return [row for rows, _ in examples for row in rows]

    def _example(
        self, take: Take, estimates: Estimates, scope: str, start: int, length: int, window: int
    ) -> tuple[list[Row], Frames | None]:
        references, mixture, stems = (
            x[..., start : start + length] for x in (take.references, take.mixture, estimates.stems)
        )
        parts, pairwise = np.arange(len(references)), metrics.pairwise_si_sdr(references, stems)
        order = parts if estimates.ordered else metrics.best_order(pairwise)
        stems, before = stems[order], metrics.pairwise_si_sdr(references, mixture[None])[:, 0]
        columns: dict[str, Any] = {
            "source": take.parts,
            "instrument": [part.instrument for part in take.ensemble.sources],
            "estimate": [estimates.names[index] for index in order.tolist()],
            "si_sdr": pairwise[parts, order].tolist(),
            "si_sdr_mixture": before.tolist(),
            "si_sdr_improvement": np.where(before < metrics.LIMIT, pairwise[parts, order] - before, np.nan).tolist(),
            "snr": metrics.snr(references, stems).tolist(),
        }
        frames = metrics.bss_frames(self.bss, references, stems, window) if self.bss else None
        if frames is not None:
            with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # the median of no frames is NaN
                columns |= dict(zip(METRICS, np.nanmedian(frames, -1).tolist(), strict=True))
        if not take.ensemble.named:
            confusion = source_confusion(references, stems, take.rate)
            columns |= {
                "swaps": [len(times) for times in confusion.swaps],
                "confusion_cost": confusion.cost.tolist(),
            }
        shared = {
            "piece": take.ensemble.piece.name,
            "ensemble": " + ".join(take.parts),
            "scope": scope,
            "start": start / take.rate,
            "end": (start + mixture.shape[-1]) / take.rate,
        }
        return [shared | {name: values[part] for name, values in columns.items()} for part in parts], frames
