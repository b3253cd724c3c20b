"""Making stems add up to their mixture, at the level and sign that SI-SDR training leaves free."""

from functools import partial

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Float

from jaxsep.signal import wiener
from jaxsep.signal.stft import istft, stft

Stems = Float[Array, "source channel time"]
Mixture = Float[Array, "channel time"]


def fit_gains(estimates: Stems, mixture: Mixture) -> Stems:
    """Scale each estimate so that their sum is nearest the mixture, by least squares.

    A faint pull towards one common gain keeps a resting part, which is mostly leakage, from being amplified.
    """
    estimates -= estimates.mean(-1, keepdims=True)
    estimates /= jnp.abs(estimates).max() + 1e-30
    gram = jnp.einsum("sct,rct->sr", estimates, estimates, precision="highest")
    overlap = jnp.einsum("sct,ct->s", estimates, mixture, precision="highest")
    pull = 1e-4 * jnp.trace(gram) + 1e-30
    common = overlap.sum() / (gram.sum() + pull)
    gains = jnp.linalg.solve(gram + pull * jnp.eye(len(gram)), overlap + pull * common)
    return gains[:, None, None] * estimates


def _window(sample_rate: int) -> int:
    """2048 samples at 44.1 kHz."""
    return 1 << round(0.03 * sample_rate).bit_length()


@partial(jax.jit, static_argnames=("kind", "sample_rate"))
def wiener_filter(stems: Stems, mixture: Mixture, kind: str, sample_rate: int) -> Stems:
    """Filter the mixture by the stems' statistics in this chunk. The multichannel filter takes channels in pairs."""
    size, scale = _window(sample_rate), jnp.abs(mixture).max() + 1e-30
    estimates, spectra = stft(stems / scale, size, size // 2), stft(mixture / scale, size, size // 2)
    apply = wiener.multichannel if kind == "multi" else wiener.single_channel
    pairs = [apply(estimates[:, first : first + 2], spectra[first : first + 2]) for first in range(0, len(mixture), 2)]
    return scale * istft(jnp.concatenate(pairs, 1), size // 2, mixture.shape[-1])


@partial(jax.jit, static_argnames=("sample_rate", "model_rate"))
def share_remainder(stems: Stems, mixture: Mixture, sample_rate: int, model_rate: int) -> Stems:
    """Give what the stems lack of the mixture to whichever is loudest at each time and frequency.

    Above the model's band they are all silent, so there the top octave that it hears decides.
    """
    size = _window(sample_rate)
    top = size // 2 * min(model_rate, sample_rate) // sample_rate
    spectra = stft(stems, size, size // 2)
    power = wiener.power(spectra)
    power /= power.max() + 1e-30
    power += 1e-3 * power[..., top // 2 : top + 1].mean(-1, keepdims=True) + 1e-20
    remainder = stft(mixture - stems.sum(0), size, size // 2)
    return stems + istft(power / power.sum(0) * remainder, size // 2, mixture.shape[-1])


@jax.jit
def keep_silence(stems: Stems, mixture: Mixture) -> Stems:
    """Where the mixture is digitally silent for a while, so are the stems, which might merely cancel."""
    nearby = lax.reduce_window(jnp.abs(mixture), 0.0, lax.max, (1, 33), (1, 1), "SAME")
    return jnp.where(nearby > 0, stems, 0)
