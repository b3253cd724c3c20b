"""What is known of each audio file, found by reading it once and then cached."""

import base64
import hashlib
import json
import os
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from etils import epath

from jaxsep.data import activity
from jaxsep.data.audio import Audio, blocks, open_audio, split_selector, with_length
from jaxsep.progress import Progress
from jaxsep.storage import atomic, cache_folder, is_remote


@dataclass(frozen=True, eq=False)
class Recording:
    file: str
    """Relative to the data set's root."""
    frames: int
    sample_rate: int
    channels: int
    digest: str
    activity: activity.Activity
    layers: tuple["Recording", ...] = ()
    """If there are any, this recording is their sum, and not a file."""

    @classmethod
    def sum_of(cls, layers: Sequence["Recording"]) -> "Recording":
        if len(layers) == 1:
            return layers[0]
        rate, longest = max(layer.sample_rate for layer in layers), max(layers, key=lambda layer: layer.seconds)
        digest = hashlib.sha256("".join(layer.digest for layer in layers).encode()).hexdigest()[:16]
        playing = np.max([with_length(layer.activity, len(longest.activity)) for layer in layers], 0)
        channels = max(layer.channels for layer in layers)
        return cls(layers[0].file, round(longest.seconds * rate), rate, channels, digest, playing, tuple(layers))

    @property
    def seconds(self) -> float:
        return self.frames / self.sample_rate

    def to_json(self) -> dict[str, Any]:
        fields = {name: value for name, value in vars(self).items() if name != "layers"}
        return fields | {"activity": base64.b64encode(self.activity.tobytes()).decode()}

    @classmethod
    def from_json(cls, fields: dict[str, Any]) -> Self:
        playing = np.frombuffer(base64.b64decode(fields["activity"]), np.uint8)
        return replace(cls(**fields), activity=playing)


def _scan(root: epath.Path, file: str) -> Recording:
    """Decode a whole file, so that a damaged one is found now and not hours into a run."""
    path, frames = root / file, 0

    def counted(stream: Iterable[Audio]) -> Iterator[Audio]:
        nonlocal frames
        for block in stream:
            frames += len(block)
            yield block

    with open_audio(path) as sound:
        rate, channels = sound.samplerate, sound.channels
        playing = activity.measure(counted(blocks(sound, path, 64 * activity.hop_size(rate))), rate)
    whole, selector = split_selector(path)
    digest = hashlib.sha256(b"" if selector is None else str(selector).encode())
    with whole.open("rb") as raw:
        while data := raw.read(2**20):
            digest.update(data)
    return Recording(file, frames, rate, channels, digest.hexdigest()[:16], playing)


def _stamp(path: epath.Path) -> list[int]:
    if is_remote(path):
        return [(remote := path.stat()).length, remote.mtime]
    return [(local := os.stat(path)).st_size, local.st_mtime_ns]  # noqa: PTH116 - epath rounds to seconds


def index(root: epath.Path, files: Sequence[str], progress: Progress) -> dict[str, Recording]:
    """A `Recording` of each file. Only new and changed files are read, in parallel."""
    cache = cache_folder("index") / f"{hashlib.sha256(os.fsencode(root)).hexdigest()[:24]}.v1.json"
    known: dict[str, Any] = {}
    with suppress(FileNotFoundError, ValueError):
        known = json.loads(cache.read_bytes())
    stamps = {file: _stamp(split_selector(root / file)[0]) for file in files}
    if stale := [file for file in files if known.get(file, [None])[0] != stamps[file]]:
        pool = ThreadPoolExecutor(min(32, os.cpu_count() or 1))
        try:
            for done, recording in enumerate(pool.map(lambda file: _scan(root, file), stale), 1):
                known[recording.file] = [stamps[recording.file], recording.to_json()]
                progress("Indexing", done, len(stale))
        finally:  # one bad file, or Ctrl-C, does not waste the work so far
            pool.shutdown(cancel_futures=True)
            with atomic(cache) as scratch:
                scratch.write_text(json.dumps(known))
    return {file: Recording.from_json(known[file][1]) for file in files}
