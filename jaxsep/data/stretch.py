"""Changing the duration of a single line without changing its pitch."""

import numpy as np

from jaxsep.data.audio import Audio


def stretch(audio: Audio, length: int, sample_rate: int) -> Audio:
    """Overlap-add of grains, each moved a little to continue the last in phase (Verhelst and Roelands, 1993)."""
    hop = max(2, round(0.025 * sample_rate))
    slack = hop // 2  # a grain may move across one period of 40 Hz
    padded = np.pad(audio, ((hop + slack, 6 * hop), (0, 0)))
    mono, window = padded.sum(1), np.hanning(2 * hop + 1)[:-1, None].astype(np.float32)
    result = np.zeros((length + 3 * hop, audio.shape[1]), np.float32)
    start = slack - hop
    for position in range(0, length + hop, hop):
        earliest = round(position * len(audio) / length)
        sequel, region = mono[start + hop :][: 2 * hop], mono[earliest:][: 2 * (hop + slack)]
        size = 1 << len(region).bit_length()
        fit = np.fft.irfft(np.fft.rfft(region, size) * np.fft.rfft(sequel, size).conj())
        start = earliest + int(fit[: 2 * slack + 1].argmax())
        result[position : position + 2 * hop] += window * padded[start : start + 2 * hop]
    return result[hop : hop + length]
