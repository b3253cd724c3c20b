"""What a layout reads and gives, and the plain layout."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import PurePosixPath
from typing import Literal

from etils import epath

from jaxsep.data.audio import SUFFIXES

Split = Literal["train", "validation", "test"]
MIXTURE = "mixture"
"""The `part` of a track that holds a piece's given mixture."""


@dataclass(frozen=True)
class Listing:
    root: epath.Path
    files: tuple[PurePosixPath, ...]
    """Every file that is not hidden, relative to the root."""

    @cached_property
    def audio(self) -> list[PurePosixPath]:
        return [file for file in self.files if file.suffix.lower() in SUFFIXES]

    def name(self, folder: PurePosixPath) -> str:
        """A folder's own name, even if it is the root."""
        return folder.name or self.root.name

    def mostly(self, test: Callable[[PurePosixPath], object]) -> bool:
        return 2 * sum(1 for file in self.audio if test(file)) >= len(self.audio)


@dataclass(frozen=True)
class Track:
    """One audio file, or with "#n" after its name one stream or channel of it: a part of a piece, or its mixture."""

    file: PurePosixPath
    piece: str
    part: str
    instrument: str = ""
    composition: str = ""
    """Pieces that may share takes have the same one. By default, the piece's name."""
    render: str = ""
    """The microphone or mix, where a part has several."""
    split: Split | None = None
    """The split that the data set itself prescribes."""
    single_line: bool = True
    """Other parts, such as piano or drums, are used only when asked for by instrument."""
    layered: bool = False
    """Whether it is summed with the other tracks of its part."""
    tags: tuple[str, ...] | None = None
    """For a clip without stems, what can be heard in it."""


_SPLIT_FOLDERS: dict[str, Split] = {
    "train": "train",
    "valid": "validation",
    "validation": "validation",
    "test": "test",
}
_MIXTURE_NAME = re.compile(r"(^|[\W_])(au|full[\W_]?)?mix(ture|down)?($|[\W_\d])", re.I)


def make_track(listing: Listing, file: PurePosixPath, folder: PurePosixPath, part: str | None = None) -> Track:
    """A file of the piece in `folder`, with what most layouts have in common filled in."""
    part, name = part or file.stem, listing.name(folder)
    mixture = _MIXTURE_NAME.search(part.replace(name, "")) or part.casefold() == name.casefold()
    return Track(
        file,
        piece=folder.as_posix() if folder.name else name,
        part=MIXTURE if mixture else part,
        instrument=re.sub(r"^\d+[\W_]+|[\W_]*\d+$", "", part).lower(),
        split=next((_SPLIT_FOLDERS[x.lower()] for x in folder.parts[:-1] if x.lower() in _SPLIT_FOLDERS), None),
    )


def plain(listing: Listing) -> Iterator[Track]:
    """<piece>/<part>.<any audio type>"""
    nested = any(file.parent.name for file in listing.audio)
    return (make_track(listing, file, file.parent) for file in listing.audio if file.parent.name or not nested)
