"""The short-time Fourier transform."""

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Complex, Float

from jaxsep.signal.framing import fit_length, frame, overlap_add, pad_axis


def hann(size: int) -> Float[np.ndarray, " size"]:
    """The periodic Hann window."""
    return np.hanning(size + 1)[:-1].astype(np.float32)


def stft(x: Float[Array, "*batch time"], size: int, hop: int) -> Complex[Array, "*batch frame bin"]:
    """Hann-windowed spectra centred on samples 0, hop, 2 hop, ..., up to the signal's end or just beyond."""
    padded = pad_axis(x, size // 2, size // 2 + -x.shape[-1] % hop, -1)
    return jnp.fft.rfft(frame(padded, size, hop) * hann(size))


def istft(spectra: Complex[Array, "*batch frame bin"], hop: int, length: int) -> Float[Array, "*batch time"]:
    """The least-squares inverse of `stft`."""
    frames, size = spectra.shape[-2], 2 * (spectra.shape[-1] - 1)

    def join(segments: Array) -> Array:
        return fit_length(overlap_add(segments * hann(size), hop)[..., size // 2 :], length)

    return join(jnp.fft.irfft(spectra)) / join(jnp.broadcast_to(hann(size), (frames, size)))


def _tight_scale(size: int, window: int, hop: int) -> Float[np.ndarray, " bin"]:
    scale = np.full(size // 2 + 1, 2 * np.sqrt(hop / (window * size)), np.float32)
    scale[[0, -1]] /= np.sqrt(2)
    return scale


def tight_stft(x: Float[Array, "*batch time"], size: int, window: int, hop: int) -> Complex[Array, "*batch frame bin"]:
    """Asteroid's STFT: uncentred, under a root-Hann window, and scaled so that its adjoint inverts it."""
    margin = (size - window) // 2
    segments = pad_axis(frame(x, window, hop) * np.sqrt(hann(window)), margin, size - window - margin, -1)
    return jnp.fft.rfft(segments) * _tight_scale(size, window, hop)


def tight_istft(spectra: Complex[Array, "*batch frame bin"], window: int, hop: int) -> Float[Array, "*batch time"]:
    """The adjoint of `tight_stft`: its inverse, except within a window of the ends."""
    size = 2 * (spectra.shape[-1] - 1)
    margin = (size - window) // 2
    segments = jnp.fft.irfft(spectra / _tight_scale(size, window, hop))[..., margin : margin + window]
    return overlap_add(segments * (np.sqrt(hann(window)) * 2 * hop / window), hop)
