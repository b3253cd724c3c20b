"""MP4 and other containers' audio through PyAV, behind the part of `soundfile.SoundFile` that jaxsep uses."""

import sys
from collections.abc import Iterator
from typing import Any

import numpy as np

_PREROLL = 4096
"""A frame of AAC depends on those before it, so decoding starts this many samples early."""


class CompressedSound:
    def __init__(self, av: Any, container: Any, stream: int) -> None:
        self._av, self._container, self._stream = av, container, container.streams.audio[stream]
        self.samplerate, self.channels = self._stream.codec_context.sample_rate, self._stream.codec_context.channels
        seconds = (self._stream.duration or 0) * self._stream.time_base or (container.duration or 0) / 1e6
        self.frames = round(seconds * self.samplerate)
        # Only MP4 states its length exactly, and so says where the encoder's padding starts.
        self._end = self.frames if self.frames and "mp4" in container.format.name else sys.maxsize
        self._decoded, self._pending = self._decode(0), np.zeros((0, self.channels), np.float32)

    def _decode(self, start: int) -> Iterator[np.ndarray]:
        planar, origin, position = self._av.AudioResampler(format="fltp"), self._stream.start_time or 0, None
        for packed in self._container.decode(self._stream):
            if position is None:
                position = round((packed.pts - origin) * self._stream.time_base * self.samplerate) if start else 0
            for frame in planar.resample(packed):
                yield frame.to_ndarray().T[max(start - position, 0) : max(self._end - position, 0)]
                position += frame.samples

    def seek(self, start: int) -> None:
        """Only before the first read."""
        if start > _PREROLL:
            self._container.seek(
                int((start - _PREROLL) / self.samplerate / self._stream.time_base), stream=self._stream
            )
        self._decoded = self._decode(start)

    def read(self, frames: int, dtype: str, always_2d: bool) -> np.ndarray:
        parts, count = [self._pending], len(self._pending)
        while count < frames and (part := next(self._decoded, None)) is not None:
            parts.append(part)
            count += len(part)
        block, self._pending = np.split(np.concatenate(parts), [frames])
        return block.astype(dtype, copy=False)
