"""The musical context of an example, from its parts' pitch tracks (chapter 6 of Sarkar's thesis)."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np
from jaxtyping import Bool, Float, Int

from jaxsep.evaluation.pitch_tracks import Pitches

Voiced = Float[np.ndarray, " frame"]
COLUMNS = "harmonic_overlap", "pitch_proximity", "pitch_overlap", "unison", "crossover", "same_instrument"
_HARMONICS = 12 * np.log2(np.arange(1, 17))
_SUSTAINED = 3
"""A flag needs this many frames in a row, 120 ms, so that a glide or a tracking slip does not raise it."""


def harmonic_overlap(one: Voiced, other: Voiced) -> Int[np.ndarray, " frame"]:
    """How many of the first 16 harmonics share a 20-cent bin (equations 21 to 23).

    Bins are rounded to the nearest, which gives Figure 10. Rounding up, as equation 21 is printed, does not.

    >>> harmonic_overlap(np.full(4, 48.0), np.array([48.0, 60.0, 55.0, 53.0])).tolist()
    [16, 8, 5, 4]
    """
    a, b = (np.rint(5 * (pitches[:, None] + _HARMONICS)) for pitches in (one, other))
    return (a[:, :, None] == b[:, None, :]).sum((1, 2))


def pitch_proximity(one: Voiced, other: Voiced) -> Voiced:
    """24 in unison, falling to 0 at two octaves. Equation 24 has a minimum where it needs this maximum."""
    return np.maximum(24 - np.abs(one - other), 0)


def _sustained(flags: Bool[np.ndarray, " frame"]) -> bool:
    return len(flags) >= _SUSTAINED and bool(np.convolve(flags, np.ones(_SUSTAINED)).max() >= _SUSTAINED)


def describe(pitches: Pitches, instruments: Sequence[str]) -> dict[str, float | bool]:
    """Scores are means over the frames in which two parts both have a pitch. A flag is true of any pair."""
    pairs = list(combinations(pitches, 2))
    one, other = np.concatenate([np.zeros((2, 0)), *(np.stack([a, b])[:, np.isfinite(a + b)] for a, b in pairs)], 1)
    gaps = [a - b for a, b in pairs]
    return {
        "harmonic_overlap": float(harmonic_overlap(one, other).mean()) if len(one) else np.nan,
        "pitch_proximity": float(pitch_proximity(one, other).mean()) if len(one) else np.nan,
        "pitch_overlap": any(_sustained(np.abs(gap) < 0.5) for gap in gaps),
        "unison": any(np.sum(np.abs(gap) < 0.5) > max(_SUSTAINED, np.isfinite(gap).sum() / 2) for gap in gaps),
        "crossover": any(_sustained(gap > 0.5) and _sustained(gap < -0.5) for gap in gaps),
        "same_instrument": len(set(instruments)) < len(instruments),
    }
