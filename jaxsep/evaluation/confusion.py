"""Source confusion (section 6.6.2 of the thesis): parts that are separated well, but change outputs."""

from dataclasses import dataclass

import numpy as np
from jaxtyping import Float

from jaxsep.evaluation.bss import Stems
from jaxsep.evaluation.metrics import best_order, pairwise_si_sdr

_FRAME_SECONDS = 0.1


@dataclass(frozen=True)
class Confusion:
    swaps: list[list[float]]
    """For each part, the times at which it moves to another output."""
    cost: Float[np.ndarray, " source"]
    """The SI-SDR that each part would gain if the outputs followed it."""


def source_confusion(references: Stems, estimates: Stems, rate: int) -> Confusion:
    """`estimates` are in their best fixed order. The order changes wherever another is clearly better."""
    size = max(1, round(_FRAME_SECONDS * rate))
    spans = [np.s_[..., start : start + size] for start in range(0, references.shape[-1], size)]
    fits = np.abs([np.tensordot(references[span], estimates[span], ((1, 2), (1, 2))) for span in spans])
    parts, typical = np.arange(len(references)), fits.max(-1).mean(0)
    order, followed = parts, np.empty_like(references)
    swaps: list[list[float]] = [[] for _ in parts]
    for index, (span, fit) in enumerate(zip(spans, fits, strict=True)):
        moved = (best := best_order(fit)) != order
        gain = fit[parts, best].sum() - fit[parts, order].sum()
        if gain > 0.25 * fit[parts, best][moved].sum() + 0.05 * typical[moved].sum():
            order = best
            for part in np.flatnonzero(moved) if index else ():
                swaps[part].append(index * size / rate)
        followed[span] = estimates[span][order]
    fixed, free = (pairwise_si_sdr(references, stems).diagonal() for stems in (estimates, followed))
    return Confusion(swaps, np.maximum(free - fixed, 0))
