"""From audio files to stem files. A stem gets its name only once it is whole."""

import logging
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from itertools import count
from pathlib import Path
from typing import Literal

import numpy as np
import soundfile

from jaxsep.data.audio import RECORDING_SUFFIXES, Audio, blocks, open_audio
from jaxsep.errors import UserError
from jaxsep.inference.separator import OVERLAP, Separator
from jaxsep.progress import Progress, quiet
from jaxsep.storage import scratch_file

Encoding = Literal["wav", "wav16", "wav24", "flac"]
_ENCODINGS = {
    "wav": ("WAV", "FLOAT"),
    "wav16": ("WAV", "PCM_16"),
    "wav24": ("WAV", "PCM_24"),
    "flac": ("FLAC", "PCM_24"),
}
log = logging.getLogger(__name__)


def destinations(inputs: Iterable[Path], output: Path) -> dict[Path, Path]:
    """Each input file's own folder under `output`. A folder stands for the audio files directly in it."""
    result: dict[Path, Path] = {}
    taken = set()
    for given in inputs:
        files = [given]
        if given.is_dir():
            files = [file for file in sorted(given.glob("[!.]*")) if file.suffix.lower() in RECORDING_SUFFIXES]
        if not files:
            raise UserError(f"{given} holds no audio files")
        for file in (file for file in files if file not in result):
            stem = file.stem.rstrip(". ") or "audio"
            names = (stem if number == 1 else f"{stem}-{number}" for number in count(1))
            name = next(name for name in names if name.casefold() not in taken)
            taken.add(name.casefold())
            result[file] = output / name
    return result


def separate_file(
    separator: Separator,
    file: Path,
    folder: Path,
    *,
    encoding: Encoding = "wav",
    overlap: float = OVERLAP,
    keep: Sequence[Path] = (),
    progress: Progress = quiet,
) -> list[Path]:
    """Write `folder/<stem>.wav` for each stem, and return those paths. Neither `file` nor `keep` is overwritten."""
    container, subtype = _ENCODINGS[encoding]
    targets = {name: folder / f"{name}.{container.lower()}" for name in separator.sources}
    if clashes := {path.resolve() for path in targets.values()} & {path.resolve() for path in (file, *keep)}:
        raise UserError(f"a stem of {file} would overwrite the input {clashes.pop()}; choose another folder with -o")
    with open_audio(file) as sound, ExitStack() as stack:
        stack.callback(_remove_if_empty, folder)
        rate, channels = sound.samplerate, sound.channels
        wav = "WAV" if 4 * sound.frames * channels < 2**32 - 2**20 else "RF64"
        stream = separator.stream(blocks(sound, file), rate, overlap=overlap)
        scratches = [stack.enter_context(scratch_file(folder)) for _ in targets]
        peak, done = 0.0, 0
        with ExitStack() as writing:
            writers = [writing.enter_context(_writer(path, rate, channels, wav, "FLOAT")) for path in scratches]
            for block in stream.blocks:
                for write, stem in zip(writers, block, strict=True):
                    write(stem.T)
                peak, done = max(peak, float(np.abs(block).max())), done + block.shape[-1]
                progress(file.name, done, max(done, sound.frames))
        if not done:
            raise UserError(f"{file} holds no samples")
        if subtype != "FLOAT":
            gain = 1 / max(peak, 1.0)
            if gain < 1:
                log.warning("%s: all stems are lowered by %.2f dB, so that none clips", file, 20 * np.log10(peak))
            for row, floats in enumerate(scratches):
                scratches[row] = stack.enter_context(scratch_file(folder))
                with _writer(scratches[row], rate, channels, container.replace("WAV", wav), subtype) as write:
                    for block in soundfile.blocks(floats, 2**17, dtype="float32"):
                        write(gain * block)
        if any(path.exists() for path in targets.values()):
            log.warning("Replacing the earlier stems in %s", folder)
        return [scratches[row].replace(targets[name]) for name, row in stream.rows().items()]


def _remove_if_empty(folder: Path) -> None:
    with suppress(OSError):
        folder.rmdir()


@contextmanager
def _writer(path: Path, rate: int, channels: int, container: str, subtype: str) -> Iterator[Callable[[Audio], None]]:
    """Gives a function that appends audio. Its failures are not mistaken for the input's."""

    @contextmanager
    def explained() -> Iterator[None]:
        try:
            yield
        except (soundfile.LibsndfileError, AssertionError) as error:  # soundfile asserts that all was written
            raise UserError(
                f"cannot write {channels}-channel {container} in {path.parent}; is the disk full?"
            ) from error

    with path.open("wb") as file:
        with explained():
            sound = soundfile.SoundFile(file.fileno(), "w", rate, channels, subtype, format=container, closefd=False)
        with sound:
            yield explained()(sound.write)
