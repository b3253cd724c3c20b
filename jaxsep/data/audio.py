"""Reading audio files, in windows or blocks, as float32 [time, channel]."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any, TypeAlias

import numpy as np
import soundfile
import soxr
from etils import epath
from jaxtyping import Float

from jaxsep.data.compressed import CompressedSound
from jaxsep.data.limits import check_format
from jaxsep.errors import UserError, import_extra
from jaxsep.storage import PathLike, is_remote

Audio = Float[np.ndarray, "time channel"]

AnyPath: TypeAlias = Path | epath.Path

_CONTAINERS = dict.fromkeys((".m4a", ".mp4", ".mov", ".3gp"), "mp4") | {
    ".aac": "aac",
    ".amr": "amr",
    ".mkv": "matroska",
    ".webm": "matroska",
    ".wma": "asf",
}
"""What PyAV reads, with FFmpeg's name for each."""
SUFFIXES = {f".{name}" for name in "wav wave w64 rf64 aif aiff aifc caf flac mp3 ogg oga opus m4a mp4".split()}  # noqa: SIM905
"""The files of a data set, in which one can seek exactly."""
RECORDING_SUFFIXES = SUFFIXES | set(_CONTAINERS)


def split_selector(path: AnyPath) -> tuple[AnyPath, int | None]:
    """ "song.mp4#2" stands for the third stream of an MP4 file, and "song.wav#0" for the first channel of another."""
    name, _, number = path.name.rpartition("#")
    return (path.with_name(name), int(number)) if name and number.isdecimal() else (path, None)


class _Channel:
    """One channel of a sound."""

    def __init__(self, sound: soundfile.SoundFile, index: int) -> None:
        self.samplerate, self.frames, self.seek, self.channels = sound.samplerate, sound.frames, sound.seek, 1
        self.read = lambda *args, **kwargs: sound.read(*args, **kwargs)[:, index, None]


@contextmanager
def open_audio(source: AnyPath) -> Iterator[soundfile.SoundFile]:
    """A seekable reader. Failures to decode, then or later, become errors that name the file."""
    path, selector = split_selector(source)
    reader = _open_container if path.suffix.lower() in _CONTAINERS else _open
    with path.open("rb") as file, reader(path, file, selector) as sound:
        check_format(path, sound.samplerate, sound.channels)
        yield sound


@contextmanager
def _open(path: PathLike, file: IO[bytes], channel: int | None) -> Iterator[Any]:
    try:
        with soundfile.SoundFile(file if is_remote(path) else file.fileno(), closefd=False) as sound:
            if sound.frames > 2**60:
                raise UserError(f"{path} does not state its length, as when written to a pipe; encode it again")
            if channel is not None and channel >= sound.channels:
                raise UserError(f"{path} has no channel {channel + 1}, which its layout calls for")
            yield sound if channel is None else _Channel(sound, channel)
    except soundfile.LibsndfileError as error:
        raise UserError(
            f"{path} is damaged or is not audio of the type that its name says ({error.error_string.strip()})"
        ) from None


@contextmanager
def _open_container(path: AnyPath, file: IO[bytes], stream: int | None) -> Iterator[Any]:
    av = import_extra("av", "m4a", f"Reading {path}")
    try:
        with av.open(file, format=_CONTAINERS[path.suffix.lower()]) as container:
            if (stream or 0) >= len(container.streams.audio):
                raise UserError(f"{path} has {len(container.streams.audio)} audio streams, which is too few")
            yield CompressedSound(av, container, stream or 0)
    except av.FFmpegError:
        raise UserError(f"{path} is damaged or is not {path.suffix} audio") from None


def blocks(sound: soundfile.SoundFile, name: object, size: int = 2**17) -> Iterator[Audio]:
    """The rest of a file, a few seconds at a time."""
    while len(block := sound.read(size, "float32", always_2d=True)):
        check_finite(name, block)
        yield block


def check_finite(name: object, audio: np.ndarray) -> None:
    if not np.isfinite(audio).all():
        raise UserError(f"{name} holds samples that are NaN or infinite")


def read(path: AnyPath) -> tuple[Audio, int]:
    """A whole file and its sample rate."""
    with open_audio(path) as sound:
        return np.concatenate([np.zeros((0, sound.channels), np.float32), *blocks(sound, path)]), sound.samplerate


def read_window(path: AnyPath, start: int, length: int) -> Audio:
    """`length` samples from `start`, found by seeking. What lies outside the file is silence."""
    with open_audio(path) as sound:
        window = np.zeros((length, sound.channels), np.float32)
        if -length < start < sound.frames:
            sound.seek(max(start, 0))
            block = sound.read(length + min(start, 0), "float32", always_2d=True)
            window[max(-start, 0) :][: len(block)] = block
        return window


def with_length(audio: np.ndarray, length: int) -> np.ndarray:
    """Crop or zero-fill the first axis."""
    return np.pad(audio[:length], [(0, max(0, length - len(audio)))] + [(0, 0)] * (audio.ndim - 1))


def with_channels(audio: Audio, channels: int) -> Audio:
    """The audio as it is if it has that many channels, or else its downmix in each."""
    if audio.shape[1] == channels:
        return audio
    return audio @ np.full((audio.shape[1], channels), 1 / audio.shape[1], np.float32)


def resample(audio: Audio, rate: float, new_rate: float, length: int) -> Audio:
    """`length` samples at the new rate, aligned with the old ones at the start."""
    return with_length(audio if rate == new_rate else soxr.resample(audio, rate, new_rate), length)
