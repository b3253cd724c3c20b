"""Distances between one estimate and one target. Lower is better.

A ratio to the target's energy means nothing when the target is silent. There, the decibel losses measure
what is left in the estimate against the mixture (after Wisdom et al., 2021), which pushes it to silence.
"""

from collections.abc import Callable

import jax.numpy as jnp
from jaxtyping import Array, Float

from jaxsep.signal.stft import stft
from jaxsep.signal.wiener import power

Signal = Float[Array, "channel time"]
Scalar = Float[Array, ""]
Distance = Callable[..., Scalar]
"""Takes an estimate, a target and their mixture."""

_TINY = 1e-12
_SILENT = 1e-6
"""A target this far below its mixture, 60 dB, counts as silent."""
_QUIET_ENOUGH = 1e-3
"""An estimate of silence gains little from being more than 30 dB below the mixture."""


def _power(x: Signal) -> Scalar:
    return jnp.square(x).mean()


def _decibels(error: Scalar, signal: Scalar, ceiling: float) -> Scalar:
    return 10 * jnp.log10((error + _TINY) / (signal + _TINY) + 10 ** (-ceiling / 10))


def _unless_silent(loss: Scalar, estimate: Signal, target: Signal, mixture: Signal) -> Scalar:
    reference = _power(mixture) + 1e-8
    leftover = 10 * jnp.log10(_power(estimate) / reference + _QUIET_ENOUGH)
    return jnp.where(_power(target) > _SILENT * reference, loss, leftover)


def negative_si_sdr(estimate: Signal, target: Signal, mixture: Signal, ceiling: float = 80.0) -> Scalar:
    """-10 log10(|a s|^2 / |a s - e|^2) with a = <e, s> / |s|^2, on zero-mean signals (Le Roux et al., 2019).

    >>> s, noise = jnp.array([[1.0, -1.0, 1.0, -1.0]]), jnp.array([[0.1, 0.1, -0.1, -0.1]])
    >>> round(float(negative_si_sdr(3 * (s + noise), s, s)), 2)
    -20.0
    """
    e, s = (x - x.mean(-1, keepdims=True) for x in (estimate, target))
    projection = s * (e * s).mean() / (_power(s) + _TINY)
    # The error's floor makes an all-zero estimate score badly, where 0 / 0 would score 0 dB.
    loss = _decibels(_power(e - projection) + 1e-10, _power(projection), ceiling)
    return _unless_silent(loss, estimate, s, mixture)


def negative_snr(estimate: Signal, target: Signal, mixture: Signal, ceiling: float = 30.0) -> Scalar:
    """10 log10(|s - e|^2 / |s|^2 + 10^(-ceiling / 10)), the thresholded SNR of Wisdom et al. (2020)."""
    return _unless_silent(_decibels(_power(target - estimate), _power(target), ceiling), estimate, target, mixture)


def mean_absolute_error(estimate: Signal, target: Signal, mixture: Signal) -> Scalar:
    return jnp.abs(target - estimate).mean()


def mean_squared_error(estimate: Signal, target: Signal, mixture: Signal) -> Scalar:
    return _power(target - estimate)


def magnitude_error(estimate: Signal, target: Signal, mixture: Signal, fft: float = 1024) -> Scalar:
    """The mean squared difference of magnitude spectrograms (Uhlich et al., 2017)."""
    e, s = (jnp.sqrt(power(stft(x, int(fft), int(fft) // 2)) + _TINY) for x in (estimate, target))
    return _power(s - e)
