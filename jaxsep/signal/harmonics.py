"""Spectra on a pitch axis, where a harmonic series is a fixed pattern of shifts."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from jaxsep.signal.framing import fit_length, pad_axis


@dataclass(frozen=True)
class PitchAxis:
    """`steps` points a semitone from the MIDI pitch `low` up to Nyquist, beside the bins of an STFT."""

    low: int
    steps: int
    fft: int
    sample_rate: int

    @property
    def bins(self) -> Float[np.ndarray, " point"]:
        """Each point's frequency, in bins."""
        first = 440 * 2 ** ((self.low - 69) / 12) * self.fft / self.sample_rate
        return first * 2 ** (np.arange(int(self.shift(self.fft / 2 / first))) / (12 * self.steps))

    def shift(self, ratio: Any) -> Any:
        """How many points a frequency ratio spans."""
        return 12 * self.steps * np.log2(ratio)

    def peaks(self, width: float, spread: float) -> Float[np.ndarray, "point bin"]:
        """A Gaussian of height 1 at each point, `width` bins wide and widening by `spread` of its frequency."""
        distance = (np.arange(self.fft // 2 + 1) - self.bins[:, None]) / np.hypot(width, spread * self.bins[:, None])
        return np.where(np.abs(distance) < 6, np.exp(-(distance**2) / 2), 0).astype(np.float32)

    def reassign(
        self, power: Float[Array, "frame bin"], frequency: Float[Array, "frame bin"]
    ) -> Float[Array, "frame point"]:
        """Move each bin's power to its instantaneous frequency, which sharpens low partials."""
        points = len(self.bins)
        position = 12 * self.steps * jnp.log2(jnp.maximum(frequency, 1e-3) / self.bins[0])
        below, share = jnp.floor(position).astype(int), position % 1
        spread = (
            jnp.concatenate([below, below + 1], -1),
            jnp.concatenate([power * (1 - share), power * share], -1),
        )
        return jax.vmap(
            lambda at, value: jnp.zeros(points).at[at].add(value, mode="drop", wrap_negative_indices=False)
        )(*spread)

    def stack(
        self, x: Float[Array, "... point"], ratios: Sequence[float], first: int, semitones: int
    ) -> Float[Array, "... semitone feature"]:
        """For each semitone from the MIDI pitch `first`, the values at these ratios to its frequency."""
        starts = [(first - self.low) * self.steps + round(self.shift(ratio)) for ratio in ratios]
        views = [fit_length(pad_axis(x, -start, 0, -1), semitones * self.steps) for start in starts]
        return jnp.concatenate([view.reshape(*x.shape[:-1], semitones, self.steps) for view in views], -1)

    def series(
        self, fundamentals: Float[Array, "... fundamental"], amplitudes: Float[Array, "... harmonic"]
    ) -> Float[Array, "... point"]:
        """The harmonic series over a distribution of fundamentals that starts at `low`: a convolution."""
        shifts = self.shift(np.arange(1, amplitudes.shape[-1] + 1))
        size = 1 << int(fundamentals.shape[-1] + shifts[-1]).bit_length()
        pattern = np.maximum(1 - np.abs(np.arange(size) - shifts[:, None]), 0).astype(np.float32)
        comb = jnp.matmul(amplitudes, pattern, precision="highest")
        return fit_length(jnp.fft.irfft(jnp.fft.rfft(fundamentals, size) * jnp.fft.rfft(comb)), len(self.bins))
