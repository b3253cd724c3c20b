"""Scores for one example, in float64."""

from collections.abc import Callable

import numpy as np
from jaxtyping import Bool, Float, Int
from scipy.optimize import linear_sum_assignment

from jaxsep.evaluation.bss import METRICS, Frames, Stems

LIMIT = 100.0
"""SI-SDR and SNR stay within this many dB of zero, so that a perfect or an empty estimate can be averaged."""


def _decibels(signal: np.ndarray, error: np.ndarray) -> np.ndarray:
    return np.clip(10 * np.log10((signal + 1e-300) / np.maximum(error, 1e-200)), -LIMIT, LIMIT)


def audible(stems: Stems) -> Bool[np.ndarray, " source"]:
    """Whether each stem is more than a constant."""
    return (np.ptp(stems, axis=-1) > 0).any(-1)


def pairwise_si_sdr(references: Stems, estimates: Stems) -> Float[np.ndarray, "reference estimate"]:
    """SI-SDR (Le Roux et al., 2019) of zero-mean signals, over all channels. NaN for a silent reference."""
    s, e = ((x - x.mean(-1, np.float64, keepdims=True)).reshape(len(x), -1) for x in (references, estimates))
    explained = (s @ e.T) ** 2 / (np.vecdot(s, s)[:, None] + 1e-300)
    return np.where(audible(references)[:, None], _decibels(explained, np.vecdot(e, e) - explained), np.nan)


def snr(references: Stems, estimates: Stems) -> Float[np.ndarray, " source"]:
    """The plain energy ratio, which MoisesDB and the Music Demixing Challenge call SDR."""
    signal, error = (np.square(x).sum((1, 2), np.float64) for x in (references, references - estimates))
    return np.where(audible(references), _decibels(signal, error), np.nan)


def best_order(scores: Float[np.ndarray, "reference estimate"]) -> Int[np.ndarray, " reference"]:
    """For each reference, its estimate in the assignment with the highest total."""
    return linear_sum_assignment(np.nan_to_num(scores), maximize=True)[1]


def bss_frames(method: Callable[..., Frames], references: Stems, estimates: Stems, window: int) -> Frames:
    """BSS Eval among the audible references. A silent reference or estimate is NaN, and the rest are kept."""
    kept, empty = references.sum(1).any(-1), ~estimates.sum(1).any(-1)
    frames = np.full((len(METRICS), len(references), max(1, references.shape[-1] // window)), np.nan)
    if kept.any():
        # An empty estimate's reference still interferes with the others, so it stands in for that estimate.
        frames[:, kept] = method(references[kept], np.where(empty[:, None, None], references, estimates)[kept], window)
    frames[:, empty] = np.nan
    return np.where(np.isfinite(frames), frames, np.nan)
