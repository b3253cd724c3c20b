"""Keeping each part in one stem, for models whose outputs come in no particular order."""

import jax
import numpy as np
from jaxtyping import Float, Int

from jaxsep.losses.permutation import best_permutation
from jaxsep.signal.pitch import frame_pitches

Stems = Float[np.ndarray, "source channel time"]
Order = Int[np.ndarray, " source"]

_best_permutation = jax.jit(best_permutation)
_frame_pitches = jax.jit(frame_pitches, static_argnums=1)


def _best(similarity: Float[np.ndarray, "known new"]) -> Order:
    return np.asarray(_best_permutation(-similarity.astype(np.float32)))


def _correlation(known: Stems, new: Stems, floor: float) -> Float[np.ndarray, "known new"]:
    """Normalised and blind to polarity. Signals with less power than `floor` count for little."""
    a, b = (x.reshape(len(x), -1).astype(np.float64) for x in (known, new))
    norm_a, norm_b = (np.sqrt(np.square(x).sum(-1) + floor * x.shape[-1] + 1e-100) for x in (a, b))
    return np.abs(a @ b.T) / np.outer(norm_a, norm_b)


def _faint(stems: Stems) -> float:
    return 1e-2 * float(np.square(stems, dtype=np.float64).mean())


def match(known: Stems, new: Stems) -> Stems:
    """`new`, in the order of the `known` stems of the same moment."""
    return new[_best(_correlation(known, new, _faint(new)))]


class Tracker:
    """Follows parts from chunk to chunk: by their waveforms where chunks overlap, and otherwise by register.

    The parts' usual order of height pulls in every chunk, so that a slip in a unison does not outlast it.
    """

    def __init__(self, sources: int, overlap: int, sample_rate: int) -> None:
        self._overlap, self._sample_rate = overlap, sample_rate
        self._tail: Stems | None = None
        self._pitch_sum, self._weight = np.zeros(sources), np.zeros(sources)

    def follow(self, stems: Stems) -> Stems:
        """The next chunk's stems, in the order of the first chunk's."""
        pitches, weights = map(np.asarray, _frame_pitches(stems.mean(1), self._sample_rate))
        pitch_sum, weight = (pitches * weights).sum(-1), weights.sum(-1)
        order = np.arange(len(stems))
        if self._tail is not None:
            waveform = _correlation(self._tail, stems[..., : self._overlap], _faint(stems))
            known, new = (self._heights(), _presence(self._weight)), (pitch_sum / (weight + 1e-30), _presence(weight))
            nearness = np.exp(-(((known[0][:, None] - new[0]) / 24) ** 2)) * np.outer(known[1], new[1])
            order = _best(waveform + nearness / 2 + np.outer(_rank(*known), _rank(*new)) / 4)
        self._pitch_sum += pitch_sum[order]
        self._weight += weight[order]
        self._tail = stems[order, :, stems.shape[-1] - self._overlap :]
        return stems[order]

    def _heights(self) -> Float[np.ndarray, " source"]:
        return self._pitch_sum / (self._weight + 1e-30)

    def highest_first(self) -> Order:
        """The parts so far, from the highest to the lowest. Any that have stayed silent come last."""
        return np.argsort(-self._heights() * (_presence(self._weight) > 0.3), kind="stable")


def _presence(weight: Float[np.ndarray, " source"]) -> Float[np.ndarray, " source"]:
    """1 for a part within 20 dB of the loudest, falling to 0 for a silent one."""
    return np.minimum(10 * weight / (weight.max() + 1e-30), 1)


def _rank(
    heights: Float[np.ndarray, " source"], presence: Float[np.ndarray, " source"]
) -> Float[np.ndarray, " source"]:
    """How many parts lie clearly below each, less those above."""
    return presence * (np.tanh((heights[:, None] - heights) / 3) @ presence)
