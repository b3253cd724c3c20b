"""The one data set class: pieces, their parts, and windows of their audio."""

import hashlib
import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import groupby, pairwise
from os.path import realpath
from pathlib import PurePath, PurePosixPath

import numpy as np
from etils import epath

from jaxsep.data import audio, packed
from jaxsep.data.audio import Audio
from jaxsep.data.index import Recording, index
from jaxsep.data.layouts import LAYOUTS, MIXTURE, Listing, Split, Track, recognise
from jaxsep.data.selection import Selection, select
from jaxsep.errors import UserError
from jaxsep.progress import Progress, quiet
from jaxsep.storage import PathLike, locate

BUILTIN = "builtin:duets"
"""The `data.path` of a small synthetic ensemble that needs no download."""


@dataclass(frozen=True, eq=False)
class Part:
    name: str
    instrument: str
    renders: tuple[Recording, ...]
    """The same performance through different microphones, the closest first."""

    @property
    def main(self) -> Recording:
        return self.renders[0]


@dataclass(frozen=True, eq=False)
class Piece:
    name: str
    composition: str
    split: Split | None
    parts: tuple[Part, ...]
    mixture: Recording | None
    """The mixture of exactly these parts, if the data set has one."""
    tags: tuple[str, ...] | None = None

    @property
    def seconds(self) -> float:
        return max(part.main.seconds for part in self.parts)


@dataclass(frozen=True, eq=False)
class Dataset:
    root: epath.Path
    layout: str
    pieces: Sequence[Piece]
    read_window: Callable[[Recording, int, int], Audio]
    """Called with a recording, a first sample and a length. What lies outside the recording is silence."""

    def read(self, recording: Recording, start: float, rate: float, length: int, channels: int) -> Audio:
        """`length` samples at `rate`, from `start` seconds on, whatever the file's own format."""
        if recording.layers:
            return np.sum([self.read(layer, start, rate, length, channels) for layer in recording.layers], 0)
        step = recording.sample_rate / rate
        window = self.read_window(recording, round(start * recording.sample_rate), round(length * step) + (step != 1))
        return audio.resample(audio.with_channels(window, channels), recording.sample_rate, rate, length)

    def split(self, split: Split) -> list[Piece]:
        return [piece for piece in self.pieces if piece.split == split]

    def fingerprint(self) -> str:
        """A digest of the audio and its arrangement, which moving, copying or packing the folder keeps."""
        content = [
            [
                piece.name,
                piece.split,
                *(piece.tags or ()),
                [[part.name, *(r.digest for r in part.renders)] for part in piece.parts],
            ]
            for piece in self.pieces
        ]
        return hashlib.sha256(json.dumps(content).encode()).hexdigest()[:32]


def open_dataset(path: PathLike, selection: Selection | None = None, progress: Progress = quiet) -> Dataset:
    """Find a folder's pieces, and index the files of those that are selected."""
    root, selection = _root(path, progress), selection or Selection()
    if packed.is_packed(root):
        pack = packed.Pack(root)
        return Dataset(root, "packed", _pieces(select(pack.tracks, selection), pack.recordings), pack.read_window)
    layout, found = _tracks(root, selection.layout)
    tracks = select(found, selection)
    recordings = index(root, [str(track.file) for track in tracks], progress)
    return Dataset(root, layout, _pieces(tracks, recordings), partial(_read_file, root))


def pack_dataset(path: PathLike, output: PathLike, layout: str | None = None, progress: Progress = quiet) -> None:
    """Pack every track of a folder, so that any selection gives the same examples from either."""
    root = _root(path, progress)
    _, tracks = _tracks(root, layout)
    recordings = index(root, [str(track.file) for track in tracks], progress)
    packed.write(locate(output), tracks, list(recordings.values()), partial(_read_file, root), progress)


def _root(path: PathLike, progress: Progress) -> epath.Path:
    if path == BUILTIN:
        from jaxsep.data.synthesis.builtin import builtin_folder

        return locate(builtin_folder(progress))
    if not (root := locate(path)).is_dir():
        raise UserError(f"there is no data folder {path}; check the path")
    return root


def _tracks(root: epath.Path, layout: str | None) -> tuple[str, list[Track]]:
    listing = Listing(root, tuple(sorted(_files(root))))
    layout = layout or (recognise(listing) if listing.audio else "plain")
    tracks = list(LAYOUTS[layout].tracks(listing))
    if all(track.part == MIXTURE for track in tracks):
        raise UserError(f"{root} holds no parts in the {layout} layout; the plain one is <piece>/<part>.wav")
    return layout, tracks


def _files(folder: epath.Path, within: PurePosixPath = PurePosixPath()) -> Iterator[PurePosixPath]:  # noqa: B008
    """Linked folders are followed, since people assemble data sets from links."""
    for child in folder.iterdir():
        if child.name.startswith(".") or child.name == "__MACOSX":
            continue
        if child.suffix.lower() in audio.SUFFIXES or not child.is_dir():
            yield within / child.name
        elif not PurePath(realpath(folder)).is_relative_to(realpath(child)):
            yield from _files(child, within / child.name)


def _read_file(root: epath.Path, recording: Recording, start: int, length: int) -> Audio:
    return audio.read_window(root / recording.file, start, length)


def _pieces(tracks: Sequence[Track], recordings: Mapping[str, Recording]) -> list[Piece]:
    pieces = []
    for name, of_piece in groupby(tracks, lambda track: track.piece):
        by_part = {part: list(takes) for part, takes in groupby(of_piece, lambda track: track.part)}
        mixtures = [recordings[str(track.file)] for track in by_part.pop(MIXTURE, [])]
        if by_part:
            first = next(iter(by_part.values()))[0]
            parts = tuple(_part(takes, recordings) for takes in by_part.values())
            mixture = mixtures[0] if len(mixtures) == 1 else None
            pieces.append(Piece(name, first.composition, first.split, parts, mixture, first.tags))
    return pieces


def _part(takes: Sequence[Track], recordings: Mapping[str, Recording]) -> Part:
    if takes[0].layered:
        layers = [[recordings[str(take.file)] for take in same] for _, same in groupby(takes, lambda take: take.render)]
        return Part(takes[0].part, takes[0].part, tuple(map(Recording.sum_of, layers)))
    for one, other in pairwise(takes):
        if one.render == other.render:
            raise UserError(f"{one.file} and {other.file} are the same part; remove or rename one")
    renders = [recordings[str(take.file)] for take in sorted(takes, key=lambda take: take.render != "Close")]
    audible = [render for render in renders if render.activity.max() > 127]
    return Part(takes[0].part, takes[0].instrument, tuple(audible or renders[:1]))
