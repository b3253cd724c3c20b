"""TensorBoard logs: scalars, audio and spectrograms."""

import time
import uuid
from collections.abc import Iterator, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager

import numpy as np
from etils import epath
from jaxtyping import Float
from tensorboardX import summary
from tensorboardX.event_file_writer import EventsWriter
from tensorboardX.proto.event_pb2 import Event, SessionLog

from jaxsep.errors import UserError
from jaxsep.signal.stft import hann

_FLUSH_SECONDS = 10


class Logs:
    """Events are written in the background. tensorboardX's own thread would hang the trainer on a full disk."""

    def __init__(self, folder: epath.Path, first_step: int, sample_rate: int) -> None:
        folder.mkdir(exist_ok=True)
        self._folder, self._sample_rate, self._flushed = folder, sample_rate, -np.inf
        self._file = EventsWriter(str(folder / "events"), f".{uuid.uuid4().hex[:6]}")
        self._thread = ThreadPoolExecutor(1)
        # Steps after the checkpoint that a run resumes from are run again, so their old values are hidden.
        start = Event(step=first_step + 1, session_log=SessionLog(status=SessionLog.START))
        self._writing: Future[None] = self._thread.submit(self._write, [start])

    def scalars(self, step: int, group: str, values: Mapping[str, float]) -> None:
        self._add(step, [summary.scalar(f"{group}/{name}", x) for name, x in values.items() if np.isfinite(x)])

    def sounds(self, step: int, signals: Mapping[str, Float[np.ndarray, "channel time"]]) -> None:
        summaries = []
        for name, signal in signals.items():
            mono = np.nan_to_num(signal.mean(0))
            mono = 0.9 * mono / max(np.abs(mono).max(), 1e-9)
            summaries.append(summary.audio(f"audio/{name}", mono, self._sample_rate))
            summaries.append(summary.image(f"spectrogram/{name}", _spectrogram(mono), dataformats="HW"))
        self._add(step, summaries)

    def close(self) -> None:
        self._thread.shutdown()
        with self._explained():
            self._file.close()

    def _add(self, step: int, summaries: list[object]) -> None:
        with self._explained():
            self._writing.result()
        events = [Event(step=step, wall_time=time.time(), summary=one) for one in summaries]
        self._writing = self._thread.submit(self._write, events)

    def _write(self, events: list[Event]) -> None:
        for event in events:
            self._file.write_event(event)
        if time.monotonic() - self._flushed > _FLUSH_SECONDS:
            self._file.flush()
            self._flushed = time.monotonic()

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise UserError(
                f"could not write the logs in {self._folder}; the checkpoints are whole, so "
                f"if the disk is full, free some space and repeat the command ({error.strerror or error})"
            ) from error


def _spectrogram(mono: Float[np.ndarray, " time"], size: int = 1024) -> Float[np.ndarray, "bin frame"]:
    """The top 80 dB, from 0 to 1, with low frequencies at the bottom. In NumPy, so that nothing compiles."""
    frames = np.lib.stride_tricks.sliding_window_view(np.pad(mono, size // 2), size)[:: size // 4]
    decibels = 20 * np.log10(np.abs(np.fft.rfft(frames * hann(size))) + 1e-6)
    return np.clip(1 + (decibels - decibels.max()) / 80, 0, 1).T[::-1]
