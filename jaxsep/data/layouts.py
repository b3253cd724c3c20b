"""How data sets lie on disk. A layout turns a listing of files into tracks; the rest is common to all."""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import PurePosixPath
from typing import Literal

from etils import epath

from jaxsep.data.audio import SUFFIXES
from jaxsep.registry import Registry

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
    """One audio file: a part of a piece, or its mixture."""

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


@dataclass(frozen=True)
class Layout:
    tracks: Callable[[Listing], Iterable[Track]]
    recognise: Callable[[Listing], bool]


LAYOUTS: Registry[Layout] = Registry("layout", {})


def register_layout(
    name: str,
    tracks: Callable[[Listing], Iterable[Track]],
    recognise: Callable[[Listing], bool] = lambda _: False,
) -> None:
    """Add a layout. It is used where `data.layout` names it or it recognises a folder; later ones go first."""
    LAYOUTS[name] = Layout(tracks, recognise)


def recognise(listing: Listing) -> str:
    return next(name for name, layout in reversed(LAYOUTS.items()) if layout.recognise(listing))


_SPLIT_FOLDERS: dict[str, Split] = {
    "train": "train",
    "valid": "validation",
    "validation": "validation",
    "test": "test",
}
_MIXTURE_NAME = re.compile(r"(^|[\W_])(au|full[\W_]?)?mix(ture|down)?($|[\W_\d])", re.I)
_CHORDAL = re.compile(
    r"piano|harp|organ|timpani|percussion|drum|kick|snare|ride|cymbal|hi_?hat|^toms?$|finger_snap"
)


def _track(listing: Listing, file: PurePosixPath, folder: PurePosixPath, part: str | None = None) -> Track:
    """A file of the piece in `folder`, with what most layouts have in common filled in."""
    part, name = part or file.stem, listing.name(folder)
    mixture = _MIXTURE_NAME.search(part.replace(name, "")) or part.casefold() == name.casefold()
    return Track(
        file,
        piece=folder.as_posix() if folder.name else name,
        part=MIXTURE if mixture else part,
        instrument=re.sub(r"^\d+[\W_]+|[\W_]*\d+$", "", part).lower(),
        split=next(
            (_SPLIT_FOLDERS[x.lower()] for x in folder.parts[:-1] if x.lower() in _SPLIT_FOLDERS), None
        ),
    )


def _without_chords(tracks: Iterable[Track]) -> Iterator[Track]:
    return (replace(track, single_line=not _CHORDAL.search(track.instrument)) for track in tracks)


def _plain(listing: Listing) -> Iterator[Track]:
    """<piece>/<part>.<any audio type>"""
    nested = any(file.parent.name for file in listing.audio)
    return (_track(listing, file, file.parent) for file in listing.audio if file.parent.name or not nested)


_URMP_FILE = re.compile(r"Au(?:Sep_(?P<number>\d+)_(?P<instrument>[a-z]+)|Mix)_\d+_(?P<title>[^_]+)")


def _urmp(listing: Listing) -> Iterator[Track]:
    """<NN>_<Title>_<instruments>/AuSep_<k>_<instrument>_<NN>_<Title>.wav"""
    for file in listing.audio:
        if (match := _URMP_FILE.match(file.stem)) and not any(
            x.startswith("Supplementary") for x in file.parts
        ):
            piece = listing.name(file.parent)
            number, instrument = match["number"], match["instrument"] or ""
            if number and re.fullmatch(
                r"\d+_[^_]+(_[a-z]+)+", piece
            ):  # one file name has the wrong instrument
                instrument = dict(enumerate(piece.split("_")[2:], 1)).get(int(number), instrument)
            yield Track(
                file, piece, f"{number}_{instrument}" if number else MIXTURE, instrument, match["title"]
            )


_RENDERS = {
    *("Amb", "AtmosF", "AtmosR", "Balcony", "Close", "CloseW", "Leader", "Mids", "Mix_1", "Mix_2"),
    *("Mono", "Out", "Sides", "SpBr", "SpFl", "SpPer", "SpStr", "SpWW", "Stereo", "Tree"),
}


def _ensembleset(listing: Listing) -> Iterator[Track]:
    """<piece>/<render>/<Instrument>[_<n>].flac"""
    for file in listing.audio:
        if (
            file.parent.name in _RENDERS
            and (track := _track(listing, file, file.parent.parent)).part != MIXTURE
        ):
            yield from _without_chords(
                [replace(track, piece=listing.name(file.parent.parent), render=file.parent.name)]
            )


def _trios(listing: Listing) -> Iterator[Track]:
    """<piece>/<instrument>.wav, beside MIDI files and their synthesised versions"""
    return _without_chords(track for track in _plain(listing) if not track.file.stem.endswith("_syn"))


def _is_trios(listing: Listing) -> bool:
    mixes = {file.parent for file in listing.audio if file.stem == "mix"}
    scores = {file.with_suffix("") for file in listing.files if file.suffix == ".mid"}
    scored = listing.mostly(lambda file: file.with_suffix("") in scores)
    return bool(mixes) and (scored or any(file.stem.endswith("_syn") for file in listing.audio))


def _bach10(listing: Listing) -> Iterator[Track]:
    """<piece>/<piece>-<instrument>.wav"""
    for track in _plain(listing):
        part = track.file.stem.removeprefix(f"{listing.name(track.file.parent)}-")
        yield _track(listing, track.file, track.file.parent, part)


def _jacappella(listing: Listing) -> Iterator[Track]:
    """[<subset>/]<song>/<part>.wav, with a list of test songs"""
    lists = [
        file for file in listing.files if file.name == "test_song_list_for_vocal_ensemble_separation.txt"
    ]
    lines = [
        line for file in lists for line in (listing.root / file).read_bytes().decode("utf-8-sig").split()
    ]
    test_songs = {PurePosixPath(line).name for line in lines}
    for track in _without_chords(_plain(listing)):
        song = listing.name(track.file.parent)
        yield replace(track, piece=song, split="test" if song in test_songs else track.split)


def _is_medleyvox_file(file: PurePosixPath) -> bool:
    return file.parent.name in ("mix", "gt") and file.parent.parent.name.startswith("seg_")


def _medleyvox(listing: Listing) -> Iterator[Track]:
    """<kind>/<song>/seg_<n>/{mix,gt}/*.wav, for evaluation only"""
    for file in filter(_is_medleyvox_file, listing.audio):
        segment = file.parent.parent
        part = MIXTURE if file.parent.name == "mix" else file.stem
        yield Track(file, segment.as_posix(), part, "voice", listing.name(segment.parent), split="test")


def _cocochorales(listing: Listing) -> Iterator[Track]:
    """<ensemble>_track<id>/{mix.wav,stems_audio/<v>_<instrument>.wav}"""
    for file in listing.audio:
        if file.parent.name == "stems_audio" or file.stem == "mix":
            folder = file.parent if file.stem == "mix" else file.parent.parent
            yield replace(_track(listing, file, folder), piece=listing.name(folder))


register_layout("plain", _plain, lambda _: True)
register_layout("trios", _trios, _is_trios)
register_layout("bach10", _bach10, lambda ls: ls.mostly(lambda f: f.stem.startswith(f"{ls.name(f.parent)}-")))
register_layout(
    "jacappella", _jacappella, lambda ls: {"lead_vocal", "vocal_percussion"} <= {f.stem for f in ls.audio}
)
register_layout("ensembleset", _ensembleset, lambda ls: ls.mostly(lambda f: f.parent.name in _RENDERS))
register_layout("urmp", _urmp, lambda ls: ls.mostly(lambda f: _URMP_FILE.match(f.stem)))
register_layout("medleyvox", _medleyvox, lambda ls: ls.mostly(_is_medleyvox_file))
register_layout("cocochorales", _cocochorales, lambda ls: ls.mostly(lambda f: f.parent.name == "stems_audio"))
