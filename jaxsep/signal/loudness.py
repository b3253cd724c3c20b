"""Loudness and dynamic range of whole recordings, in NumPy."""

import numpy as np
import pyloudnorm
from jaxtyping import Float

from jaxsep.errors import UserError

Signal = Float[np.ndarray, "channel time"]


def loudness(signal: Signal, sample_rate: int) -> float:
    """Gated programme loudness in LUFS (ITU-R BS.1770). NaN for silence. Of six channels, the fourth is the LFE."""
    if len(signal) > 6:
        raise UserError(f"BS.1770 loudness is for up to six channels, not {len(signal)}")
    if signal.shape[-1] < 0.4 * sample_rate:
        return np.nan
    heard = np.delete(signal, 3, 0) if len(signal) == 6 else signal
    value = pyloudnorm.Meter(sample_rate).integrated_loudness(heard.T.astype(np.float64))
    return float(value) if np.isfinite(value) else np.nan


def dynamic_range(signal: Signal, sample_rate: int) -> float:
    """The DR14 measure in dB: the second highest peak of 3 s blocks over the RMS of their loudest fifth."""
    blocks = np.split(signal, range(3 * sample_rate, signal.shape[-1], 3 * sample_rate), -1)
    peaks = np.sort([np.abs(block).max(-1) for block in blocks], 0)[-2:][0]
    power = np.sort([2 * np.square(block).mean(-1) for block in blocks], 0)[-max(1, len(blocks) // 5) :].mean(0)
    heard = peaks > 0
    return float(np.mean(10 * np.log10(peaks[heard] ** 2 / power[heard]))) if heard.any() else np.nan
