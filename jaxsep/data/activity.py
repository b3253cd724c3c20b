"""When a part plays: the activity measure of Sarkar's thesis, and the segments that it selects."""

from collections.abc import Iterable, Sequence

import numpy as np
from jaxtyping import Float, UInt8

from jaxsep.data.audio import Audio

FRAME_RATE = 44_100 / 2048
Activity = UInt8[np.ndarray, " frame"]
"""Confidence that a part is playing, from 0 to 255, at `FRAME_RATE` frames a second."""


def hop_size(sample_rate: int) -> int:
    return round(sample_rate / FRAME_RATE)


def measure(blocks: Iterable[Audio], sample_rate: int) -> Activity:
    """The activity of a signal that comes in blocks, each but the last a multiple of `hop_size` long."""
    from scipy import signal, special  # slow to import, and not needed once a data set is indexed

    hop = hop_size(sample_rate)
    halves = (np.hanning(2 * hop + 1)[:-1] / hop).astype(np.float32).reshape(2, hop)
    sums = [np.zeros((1, 2))]
    for block in blocks:
        rectified = np.sqrt(np.maximum(block @ np.full(block.shape[1], 1 / block.shape[1], np.float32), 0))
        sums.append(np.pad(rectified, (0, -len(block) % hop)).reshape(-1, hop) @ halves.T)
    rising, falling = np.concatenate([*sums, sums[0]]).T
    envelope = rising[:-1] + falling[1:]
    envelope = np.where(envelope < 0.01, 0, envelope / max(envelope.max(), 0.01))
    smooth = signal.filtfilt(*signal.butter(2, 0.075), envelope, padlen=min(9, len(envelope) - 1))
    times = np.arange(len(smooth)) * (hop / sample_rate)
    on_grid = np.interp(np.arange(round(times[-1] * FRAME_RATE) + 1) / FRAME_RATE, times, smooth)
    return np.rint(255 * special.expit(20 * (on_grid - 0.15))).astype(np.uint8)


def together(activities: Sequence[Activity], starts: np.ndarray, seconds: float) -> Float[np.ndarray, " segment"]:
    """For the segment at each start, in seconds, the mean over time of the product of the activities."""
    shortest = min(map(len, activities))
    product = np.prod([activity[:shortest] / 255 for activity in activities], 0)
    running = np.concatenate([[0], product.cumsum()])
    first, frames = np.rint(starts * FRAME_RATE).astype(int), max(1, round(seconds * FRAME_RATE))
    return (running.take(first + frames, mode="clip") - running.take(first, mode="clip")) / frames


def default_threshold(sources: int) -> float:
    return 0.4 if sources <= 2 else 0.1
