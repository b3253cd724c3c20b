"""Keeping each part in one stem, for models whose outputs come in no particular order."""

from functools import partial
from typing import NamedTuple, Self

import jax
import numpy as np
from jaxtyping import Float, Int

from jaxsep.losses.permutation import best_permutation
from jaxsep.signal.pitch import HARMONICS, frame_pitches, harmonic_levels

Stems = Float[np.ndarray, "source channel time"]
Order = Int[np.ndarray, " source"]

_SEMITONES = np.arange(128)
_best_permutation = jax.jit(best_permutation)


class _Notes(NamedTuple):
    pitches: Float[np.ndarray, "source frame"]
    weights: Float[np.ndarray, "source frame"]
    levels: Float[np.ndarray, "source frame harmonic"]


@partial(jax.jit, static_argnums=1)
def _hear(lines: Float[jax.Array, "source time"], sample_rate: int) -> tuple[jax.Array, ...]:
    pitches, weights = frame_pitches(lines, sample_rate)
    return pitches, weights, harmonic_levels(lines, pitches, sample_rate)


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


class _Register(NamedTuple):
    heights: Float[np.ndarray, " source"]
    presence: Float[np.ndarray, " source"]
    """1 for a part within 20 dB of the loudest, falling to 0 for a silent one."""

    @classmethod
    def of(cls, played: Float[np.ndarray, "source semitone"]) -> Self:
        weights = played.sum(1)
        return cls(played @ _SEMITONES / (weights + 1e-30), np.minimum(10 * weights / (weights.max() + 1e-30), 1))

    @property
    def ranks(self) -> Float[np.ndarray, " source"]:
        """How many parts lie clearly below each, less those above."""
        return self.presence * (np.tanh((self.heights[:, None] - self.heights) / 3) @ self.presence)


class Tracker:
    """Follows parts from chunk to chunk: by their waveforms where chunks overlap, and by register and timbre.

    Those two pull in every chunk, so that a slip in a unison does not outlast it.
    """

    def __init__(self, sources: int, overlap: int, sample_rate: int) -> None:
        self._overlap, self._sample_rate = overlap, sample_rate
        self._tail: Stems | None = None
        # For each part and MIDI pitch: how much it has played there, and the weighted sum of its harmonics' levels.
        self._played, self._levels = (
            np.zeros((sources, len(_SEMITONES))),
            np.zeros((sources, len(_SEMITONES), HARMONICS)),
        )

    def follow(self, stems: Stems) -> Stems:
        """The next chunk's stems, in the order of the first chunk's."""
        notes = _Notes(*map(np.asarray, _hear(stems.mean(1), self._sample_rate)))
        played = notes.weights[..., None] * (np.rint(notes.pitches)[..., None] == _SEMITONES)
        order, by_pitch = np.arange(len(stems)), played.sum(1)
        if self._tail is not None:
            known, new = _Register.of(self._played), _Register.of(by_pitch)
            nearness = np.exp(-(((known.heights[:, None] - new.heights) / 24) ** 2))
            likeness = self._likeness(notes)
            likeness -= known.presence @ likeness / (known.presence.sum() + 1e-30)
            order = _best(
                _correlation(self._tail, stems[..., : self._overlap], _faint(stems))
                + (nearness / 2 + likeness) * np.outer(known.presence, new.presence)
                + np.outer(known.ranks, new.ranks) / 4
            )
        self._played += by_pitch[order]
        self._levels += (played.swapaxes(1, 2) @ notes.levels)[order]
        self._tail = stems[order, :, stems.shape[-1] - self._overlap :]
        return stems[order]

    def _likeness(self, notes: _Notes) -> Float[np.ndarray, "known new"]:
        """Minus the log of the distance from each stem's timbre to each part's at the nearest pitches it has played."""
        near = np.exp(-np.abs(notes.pitches[..., None] - _SEMITONES) / 2)
        expected = near @ self._levels[:, None] / (near @ self._played[:, None, :, None] + 1e-100)
        distances = np.sqrt(np.square(expected - notes.levels).mean(-1))
        return -np.log((distances * notes.weights).sum(-1) / (notes.weights.sum(-1) + 1e-30) + 1e-3)

    def highest_first(self) -> Order:
        """The parts so far, from the highest to the lowest. Any that have stayed silent come last."""
        register = _Register.of(self._played)
        return np.argsort(-register.heights * (register.presence > 0.3), kind="stable")
