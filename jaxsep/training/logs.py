"""TensorBoard logs: scalars, audio and spectrograms."""

import uuid
from collections.abc import Mapping

import numpy as np
from etils import epath
from jaxtyping import Float
from tensorboardX import SummaryWriter

from jaxsep.signal.stft import hann


class Logs:
    def __init__(self, folder: epath.Path, first_step: int, sample_rate: int) -> None:
        # Steps after the checkpoint that a run resumes from are run again, so their old values are hidden.
        self._writer = SummaryWriter(
            str(folder), purge_step=first_step + 1, flush_secs=10, filename_suffix=f".{uuid.uuid4().hex[:6]}"
        )
        self._sample_rate = sample_rate

    def scalars(self, step: int, group: str, values: Mapping[str, float]) -> None:
        for name, value in values.items():
            if np.isfinite(value):
                self._writer.add_scalar(f"{group}/{name}", value, step)

    def sounds(self, step: int, signals: Mapping[str, Float[np.ndarray, "channel time"]]) -> None:
        for name, signal in signals.items():
            mono = np.nan_to_num(signal.mean(0))
            mono = 0.9 * mono / max(np.abs(mono).max(), 1e-9)
            self._writer.add_audio(f"audio/{name}", mono, step, self._sample_rate)
            self._writer.add_image(f"spectrogram/{name}", _spectrogram(mono), step, dataformats="HW")

    def close(self) -> None:
        self._writer.close()


def _spectrogram(mono: Float[np.ndarray, " time"], size: int = 1024) -> Float[np.ndarray, "bin frame"]:
    """The top 80 dB, from 0 to 1, with low frequencies at the bottom. In NumPy, so that nothing compiles."""
    frames = np.lib.stride_tricks.sliding_window_view(np.pad(mono, size // 2), size)[:: size // 4]
    decibels = 20 * np.log10(np.abs(np.fft.rfft(frames * hann(size))) + 1e-6)
    return np.clip(1 + (decibels - decibels.max()) / 80, 0, 1).T[::-1]
