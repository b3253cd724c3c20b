"""Which pieces and parts of a folder to use, and how they are split."""

import hashlib
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from fnmatch import fnmatchcase
from functools import cache
from typing import get_args

from pydantic import Field

from jaxsep.data.layouts import MIXTURE, Split, Track
from jaxsep.errors import UserError, suggest
from jaxsep.schema import Names, Section, Share


class Splits(Section):
    """Pieces that are listed go where they are listed, with every other take of their composition."""

    train: Names | None = None
    validation: Names | None = None
    test: Names | None = None
    validation_share: Share = 0.1
    test_share: Share = 0.1
    """The shares of compositions drawn for a split that is neither listed nor prescribed by the data set."""


class Selection(Section):
    """Pieces are named in full, by composition, or with shell wildcards."""

    layout: str | None = None
    pieces: Names = ()
    exclude: Names = ()
    instruments: Names = ()
    renders: Names = ()
    groups: dict[str, Names] = Field(default_factory=dict)
    """Stems of your own, each the sum of the parts or instruments that it lists."""
    split: Splits = Splits()


@cache
def _matches(name: str, pattern: str) -> bool:
    return name == pattern or fnmatchcase(name.casefold(), pattern.casefold())


def _matching(kind: str, patterns: Sequence[str], names: Iterable[str]) -> set[str]:
    """The names that any pattern matches. A pattern that matches nothing is a mistake."""
    known, found = set(names), set()
    for pattern in patterns:
        if not (matches := {pattern} & known or {name for name in known if _matches(name, pattern)}):
            raise UserError(f"no {kind} matches '{pattern}'; {suggest(pattern, known)}")
        found |= matches
    return found


def _pieces(patterns: Sequence[str], tracks: Sequence[Track]) -> set[str]:
    names = _matching("piece", patterns, (name for track in tracks for name in (track.piece, track.composition)))
    return {track.piece for track in tracks if track.piece in names or track.composition in names}


def select(tracks: Sequence[Track], selection: Selection) -> list[Track]:
    """The wanted tracks, each with its composition and split filled in, in a natural order."""
    tracks = [replace(track, composition=track.composition or track.piece) for track in tracks]
    parts = [track for track in tracks if track.part != MIXTURE]
    pieces = _pieces(selection.pieces or ["*"], parts) - _pieces(selection.exclude, parts)
    instruments = _matching("instrument", selection.instruments, (track.instrument for track in parts))
    renders = _matching("render", selection.renders or ["*"], (track.render for track in parts))

    def wanted(track: Track) -> bool:
        return track.instrument in instruments if instruments else track.single_line

    reduced = {track.piece for track in parts if not wanted(track)}  # their given mixtures hold other parts too
    kept = [
        track
        for track in tracks
        if track.piece in pieces
        and (track.piece not in reduced if track.part == MIXTURE else wanted(track) and track.render in renders)
    ]
    if not kept:
        raise UserError("the filters on pieces and instruments leave no parts")
    kept = _grouped(kept, selection.groups)
    splits = _split(kept, parts, selection.split)
    return sorted((replace(track, split=splits[track.composition]) for track in kept), key=_natural_order)


def _grouped(tracks: Sequence[Track], groups: Mapping[str, Sequence[str]]) -> list[Track]:
    """An instrument's group goes before its part's."""
    names = {name for track in tracks if track.part != MIXTURE for name in (track.part, track.instrument)}
    group_of = {name: group for group, patterns in groups.items() for name in _matching("part", patterns, names)}
    stems = [group_of.get(track.instrument) or group_of.get(track.part, track.part) for track in tracks]
    return [replace(t, part=stem, layered=True) if stem in groups else t for t, stem in zip(tracks, stems, strict=True)]


def _natural_order(track: Track) -> tuple[str, str, str]:
    return track.piece, re.sub(r"\d+", lambda digits: digits[0].zfill(12), track.part), track.render


def _split(tracks: Sequence[Track], everything: Sequence[Track], splits: Splits) -> dict[str, Split | None]:
    """The split of each composition. It does not depend on the seed, nor on the order of the files."""
    listed: dict[str, Split] = {}
    for split in get_args(Split):
        pieces = _pieces(getattr(splits, split) or (), everything)
        for composition in sorted({track.composition for track in everything if track.piece in pieces}):
            if listed.setdefault(composition, split) != split:
                raise UserError(f"'{composition}' is listed for both {listed[composition]} and {split}; choose one")
    prescribed = {t.composition: t.split for t in tracks if t.split and getattr(splits, t.split) is None}
    held_out = {name: split for name, split in prescribed.items() if split != "train"} | listed
    compositions = {track.composition for track in tracks}
    free = sorted(
        compositions - held_out.keys(),
        key=lambda name: hashlib.sha256(name.encode(errors="replace")).digest(),
    )

    counts: dict[Split, int] = {
        "test": round(splits.test_share * len(compositions)),
        "validation": max(
            round(splits.validation_share * len(compositions)), len(free) > 2 and splits.validation_share > 0
        ),
    }
    result: dict[str, Split | None] = dict(held_out)
    for split, count in counts.items():
        if getattr(splits, split) is None and split not in prescribed.values():
            result |= {free.pop(): split for _ in range(min(count, len(free) - (splits.train is None)))}
    rest: Split | None = "train" if splits.train is None else None
    return result | dict.fromkeys(free, rest)
