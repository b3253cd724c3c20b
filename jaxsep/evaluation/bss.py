"""BSS Eval v4: SDR, ISR, SIR and SAR in frames, with one set of distortion filters for the whole signal.

`fast` gives museval's figures. It factorises the references' correlations once for all estimates, and
measures each frame's errors in the Fourier domain. `reference` is museval itself.
"""

import importlib.util
from contextlib import suppress
from functools import cache
from pathlib import Path
from types import ModuleType

import numpy as np
from jaxtyping import Float
from numpy.lib.stride_tricks import sliding_window_view
from scipy import fft, linalg

Stems = Float[np.ndarray, "source channel time"]
Frames = Float[np.ndarray, "metric source frame"]
"""A frame in which any reference or estimate is silent is NaN."""

METRICS = "sdr", "isr", "sir", "sar"
_TAPS = 512


@cache
def _museval_metrics() -> ModuleType:
    """`import museval` fails without ffmpeg. Its metrics module needs none of that, so it is loaded alone."""
    package = importlib.util.find_spec("museval")
    assert package and package.origin
    spec = importlib.util.spec_from_file_location("museval_metrics", Path(package.origin).with_name("metrics.py"))
    assert spec and spec.loader
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def reference(references: Stems, estimates: Stems, window: int) -> Frames:
    pair = [x.swapaxes(1, 2).astype(np.float64) for x in (references, estimates)]
    try:
        return np.array(_museval_metrics().bss_eval(*pair, window=window, hop=window)[:4])
    except AttributeError:
        # On a singular system, as from dual mono, museval names something that NumPy has removed.
        dither = np.random.default_rng(0).standard_normal(pair[0].shape)
        return np.array(
            _museval_metrics().bss_eval(pair[0] * (1 + 1e-7 * dither), pair[1], window=window, hop=window)[:4]
        )


def fast(references: Stems, estimates: Stems, window: int) -> Frames:
    sources, channels, time = references.shape
    window = min(window, time)
    size = fft.next_fast_len(window + _TAPS - 1, real=True)
    joint, own = (fft.rfft(filters, size, axis=-1, workers=-1) for filters in _filters(references, estimates))
    weights = np.full(size // 2 + 1, 2.0)  # Parseval's theorem, on half a spectrum
    weights[[0, -1]] = 1, 1 + size % 2

    def ratio(signal: np.ndarray, error: np.ndarray) -> np.ndarray:
        above, below = ((x.real**2 + x.imag**2).sum(1) @ weights for x in (signal, error))
        with np.errstate(divide="ignore", invalid="ignore"):
            return 10 * np.log10(above / below)

    scores = np.full((len(METRICS), sources, time // window), np.nan)
    for index in range(time // window):
        pair = np.stack([x[..., index * window :][..., :window] for x in (references, estimates)], dtype=np.float64)
        if pair.sum(2).any(-1).all():
            true, estimate = fft.rfft(pair, size, workers=-1)
            explained = np.einsum("kscf,kf->scf", joint, true.reshape(sources * channels, -1))
            image = np.einsum("skcf,skf->scf", own, true)
            scores[..., index] = [
                ratio(true, estimate - true),
                ratio(true, image - true),
                ratio(image, explained - image),
                ratio(explained, estimate - explained),
            ]
    return scores


def _filters(
    references: Stems, estimates: Stems
) -> tuple[Float[np.ndarray, "input source channel tap"], Float[np.ndarray, "source input channel tap"]]:
    """The least-squares filters that give each estimate from all references, and from its own alone."""
    sources, channels, time = references.shape
    inputs = sources * channels
    lags = _correlations(references.reshape(inputs, time), estimates.reshape(inputs, time))
    both_ways = np.concatenate([lags[:, :inputs, :0:-1], lags[:, :inputs].swapaxes(0, 1)], -1)
    gram = sliding_window_view(both_ways, _TAPS, -1)[:, :, ::-1].swapaxes(1, 2)  # Toeplitz blocks
    targets = lags[:, inputs:].swapaxes(1, 2)
    mine = [slice(source * channels, (source + 1) * channels) for source in range(sources)]
    own = np.stack([_solve(gram[rows, :, rows], targets[rows, :, rows]) for rows in mine])
    return _solve(gram, targets).reshape(inputs, sources, channels, _TAPS), own


def _correlations(references: np.ndarray, estimates: np.ndarray) -> Float[np.ndarray, "reference signal lag"]:
    """sum_t r[t] x[t + lag] for each reference r and each reference or estimate x, from short transforms."""
    size, span = 8 * _TAPS, 64 * 7 * _TAPS
    hop, spectrum = size - _TAPS, 0
    for start in range(0, references.shape[-1], span):
        signals = np.concatenate(
            [x[:, start : start + span + _TAPS] for x in (references, estimates)], dtype=np.float64
        )
        count = -(-min(span, signals.shape[-1]) // hop)
        signals = np.pad(signals, ((0, 0), (0, count * hop + _TAPS - signals.shape[-1])))
        blocks = sliding_window_view(signals, size, -1)[:, ::hop]
        left = fft.rfft(blocks[: len(references), :, :hop], size, workers=-1).conj()
        right = fft.rfft(blocks, workers=-1)
        spectrum += np.ascontiguousarray(left.transpose(2, 0, 1)) @ np.ascontiguousarray(right.T)
    return np.moveaxis(fft.irfft(spectrum, axis=0)[:_TAPS], 0, -1)


def _solve(
    gram: Float[np.ndarray, "input tap input tap"], targets: Float[np.ndarray, "input tap output"]
) -> Float[np.ndarray, "input output tap"]:
    """By Cholesky, with the least ridge that works: channels that are copies make the system singular."""
    size = targets.shape[0] * _TAPS
    for ridge in (0, 1e-13, 1e-10, 1e-7):
        matrix = gram.copy().reshape(size, size)
        matrix.flat[:: size + 1] += ridge * matrix.diagonal() + np.finfo(float).eps
        with suppress(linalg.LinAlgError):
            factor = linalg.cho_factor(matrix.T, overwrite_a=True, check_finite=False)
            solution = linalg.cho_solve(factor, targets.reshape(size, -1), check_finite=False)
            return solution.reshape(targets.shape).swapaxes(1, 2)
    raise FloatingPointError("the references' correlations are not finite")
