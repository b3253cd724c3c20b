"""A data set as ArrayRecord shards and an index, for random access from a bucket.

Each record is one block of one file. Its samples are stored exactly: as 24-bit FLAC where they fit
that, and as float32 otherwise.
"""

import io
import json
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import accumulate, chain, islice
from pathlib import PurePosixPath
from typing import Any

import numpy as np
import soundfile
from etils import epath

from jaxsep.data.audio import Audio
from jaxsep.data.index import Recording
from jaxsep.data.layouts import Track
from jaxsep.errors import UserError
from jaxsep.progress import Progress
from jaxsep.storage import cache_folder, check_version, scratch_file, write_whole

FORMAT_VERSION = 1
_INDEX = "jaxsep-pack.json"
_BLOCK = 2**15


def is_packed(root: epath.Path) -> bool:
    return (root / _INDEX).exists()


def _block_count(recording: Recording) -> int:
    return -(-recording.frames // _BLOCK)


def _encode(block: Audio) -> bytes:
    steps, stream = block * 2**23, io.BytesIO()
    if block.shape[1] <= 8 and np.array_equal(steps, np.rint(steps).clip(-(2**23), 2**23 - 1)):
        soundfile.write(stream, steps.astype(np.int32) << 8, 48_000, "PCM_24", format="FLAC")
    else:
        soundfile.write(stream, block, 48_000, "FLOAT", format="WAV")
    return stream.getvalue()


def write(
    root: epath.Path,
    tracks: Sequence[Track],
    recordings: Sequence[Recording],
    read_window: Callable[[Recording, int, int], Audio],
    progress: Progress,
    records_per_shard: int = 8192,
) -> None:
    """Write the shards, then the index, so that an interrupted pack is not taken for a whole one."""
    from array_record.python.array_record_module import ArrayRecordWriter

    if root.exists() and any(file.suffix != ".arrayrecord" for file in root.iterdir()):
        raise UserError(f"{root} is not empty; pack into a new folder")
    root.mkdir(parents=True, exist_ok=True)

    def records() -> Iterator[bytes]:
        for done, recording in enumerate(recordings, 1):
            for start in range(0, recording.frames, _BLOCK):
                yield _encode(read_window(recording, start, _BLOCK))
            progress("Packing", done, len(recordings))

    stream, shards = records(), list[str]()
    for first in stream:
        shards.append(f"shard-{len(shards):05}.arrayrecord")
        with scratch_file(cache_folder("packing")) as scratch:  # ArrayRecord writes only to local files
            writer = ArrayRecordWriter(str(scratch), "group_size:1,uncompressed")
            for record in chain([first], islice(stream, records_per_shard - 1)):
                writer.write(record)
            writer.close()
            epath.Path(scratch).copy(root / shards[-1], overwrite=True)
    contents = {
        "format_version": FORMAT_VERSION,
        "shards": shards,
        "tracks": [vars(track) | {"file": str(track.file)} for track in tracks],
        "recordings": [recording.to_json() for recording in recordings],
    }
    write_whole(root / _INDEX, json.dumps(contents))


class Pack:
    """A packed data set, opened for reading."""

    def __init__(self, root: epath.Path) -> None:
        contents = json.loads((root / _INDEX).read_bytes())
        check_version(root, contents["format_version"], FORMAT_VERSION)
        recordings = [Recording.from_json(fields) for fields in contents["recordings"]]
        self.tracks = [replace(Track(**track), file=PurePosixPath(track["file"])) for track in contents["tracks"]]
        self.recordings = {recording.file: recording for recording in recordings}
        self._first = dict(zip(self.recordings, accumulate(map(_block_count, recordings), initial=0), strict=False))
        self._shards = [root / name for name in contents["shards"]]
        if missing := [shard for shard in self._shards if not shard.exists()]:
            raise UserError(f"{missing[0]} is missing; copy or pack the data set again")

    @cached_property
    def _source(self) -> Any:
        import grain

        return grain.sources.ArrayRecordDataSource([str(shard) for shard in self._shards])

    def read_window(self, recording: Recording, start: int, length: int) -> Audio:
        first, last = start // _BLOCK, (start + length - 1) // _BLOCK
        window = np.zeros((last + 1 - first, _BLOCK, recording.channels), np.float32)
        for block in range(max(first, 0), min(last + 1, _block_count(recording))):
            soundfile.read(io.BytesIO(self._source[self._first[recording.file] + block]), out=window[block - first])
        return window.reshape(-1, recording.channels)[start % _BLOCK :][:length]
