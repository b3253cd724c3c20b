"""Quick estimates of how high a single line lies, and of its timbre."""

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from jaxsep.signal.framing import fit_length, frame
from jaxsep.signal.stft import hann
from jaxsep.signal.wiener import power

_LOWEST, _HIGHEST = 35.0, 2500.0
HARMONICS = 8


def _frames(x: Float[Array, "*batch time"], sample_rate: float) -> Float[Array, "*batch frame sample"]:
    size = 2 ** int(np.ceil(np.log2(2.5 * sample_rate / _LOWEST)))
    frames = frame(fit_length(x, max(size, x.shape[-1])), size, size)
    return frames - frames.mean(-1, keepdims=True)


def frame_pitches(
    x: Float[Array, "*batch time"], sample_rate: float
) -> tuple[Float[Array, "*batch frame"], Float[Array, "*batch frame"]]:
    """Each frame's MIDI pitch, from its autocorrelation (Boersma, 1993), and its periodic amplitude."""
    size = (frames := _frames(x, sample_rate)).shape[-1]
    lags = np.arange(max(2, int(sample_rate / _HIGHEST)), int(sample_rate / _LOWEST))

    def autocorrelation(frames: Array) -> Array:
        spectrum = jnp.fft.rfft(frames * hann(size), 2 * size)
        return jnp.fft.irfft(power(spectrum))[..., : lags[-1] + 2]

    r = autocorrelation(frames) / autocorrelation(jnp.ones(size))
    before, here, after = (r[..., lags[0] + offset : lags[-1] + 1 + offset] for offset in (-1, 0, 1))
    peaks = jnp.where((here > before) & (here >= after), here, 0)
    strongest = peaks.max(-1, keepdims=True)
    period = lags[0] + jnp.argmax(peaks >= 0.85 * strongest, -1)  # the first, since multiples peak as well
    return 69 + 12 * jnp.log2(sample_rate / period / 440), jnp.sqrt(strongest[..., 0].clip(0))


def harmonic_levels(
    x: Float[Array, "*batch time"], pitches: Float[Array, "*batch frame"], sample_rate: float
) -> Float[Array, "*batch frame harmonic"]:
    """Each low harmonic's share of their power, in bels, down to -3."""
    size = (frames := _frames(x, sample_rate)).shape[-1]
    nearest = jnp.rint(np.fft.rfftfreq(size, 1 / sample_rate) / (440 * 2 ** ((pitches[..., None] - 69) / 12)))
    energy = power(jnp.fft.rfft(frames * hann(size)))
    bands = jnp.where(nearest[..., None, :] == np.arange(1, HARMONICS + 1)[:, None], energy[..., None, :], 0).sum(-1)
    return jnp.log10(bands / (bands.sum(-1, keepdims=True) + 1e-30) + 1e-3)
