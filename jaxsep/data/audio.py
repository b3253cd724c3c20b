"""Reading audio files, in windows or blocks, as float32 [time, channel]."""

import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO

import numpy as np
import soundfile
import soxr
from etils import epath
from jaxtyping import Float

from jaxsep.data.limits import check_format
from jaxsep.errors import UserError, import_extra
from jaxsep.storage import is_remote

Audio = Float[np.ndarray, "time channel"]

_NEED_PYAV = {".m4a", ".mp4", ".aac"}
SUFFIXES = _NEED_PYAV | {
    f".{name}"
    for name in (
        "wav",
        "wave",
        "w64",
        "rf64",
        "aif",
        "aiff",
        "aifc",
        "caf",
        "flac",
        "mp3",
        "ogg",
        "oga",
        "opus",
    )
}


@contextmanager
def open_audio(path: Path | epath.Path) -> Iterator[soundfile.SoundFile]:
    """A seekable reader. Failures to decode, then or later, become errors that name the file."""
    with ExitStack() as stack:
        file: IO[bytes] = stack.enter_context(path.open("rb"))
        if path.suffix.lower() in _NEED_PYAV:
            file = _transcode(path, file, stack.enter_context(tempfile.TemporaryFile(buffering=0)))
        try:
            with soundfile.SoundFile(file if is_remote(path) else file.fileno(), closefd=False) as sound:
                check_format(path, sound.samplerate, sound.channels)
                yield sound
        except soundfile.LibsndfileError as error:
            raise UserError(f"{path} is damaged or is not audio ({error.error_string.strip()})") from None


def _transcode(path: Path | epath.Path, source: IO[bytes], scratch: IO[bytes]) -> IO[bytes]:
    av = import_extra("av", "m4a", f"Reading {path.name}")
    try:
        with av.open(source) as container:
            stream, planar = container.streams.audio[0], av.AudioResampler(format="fltp")
            with soundfile.SoundFile(
                scratch, "w", stream.rate, stream.channels, "FLOAT", format="W64"
            ) as sound:
                for frame in container.decode(stream):
                    for converted in planar.resample(frame):
                        sound.write(converted.to_ndarray().T)
    except (av.FFmpegError, IndexError):
        raise UserError(f"{path} is damaged or holds no audio") from None
    scratch.seek(0)
    return scratch


def blocks(sound: soundfile.SoundFile, name: object, size: int = 2**17) -> Iterator[Audio]:
    """The rest of a file, a few seconds at a time."""
    while len(block := sound.read(size, "float32", always_2d=True)):
        check_finite(name, block)
        yield block


def check_finite(name: object, audio: np.ndarray) -> None:
    if not np.isfinite(audio).all():
        raise UserError(f"{name} holds samples that are NaN or infinite")


def read(path: Path | epath.Path) -> tuple[Audio, int]:
    """A whole file and its sample rate."""
    with open_audio(path) as sound:
        return np.concatenate(
            [np.zeros((0, sound.channels), np.float32), *blocks(sound, path)]
        ), sound.samplerate


def read_window(path: Path | epath.Path, start: int, length: int) -> Audio:
    """`length` samples from `start`, found by seeking. What lies outside the file is silence."""
    with open_audio(path) as sound:
        window = np.zeros((length, sound.channels), np.float32)
        if -length < start < sound.frames:
            sound.seek(max(start, 0))
            sound.read(out=window[max(-start, 0) :])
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
