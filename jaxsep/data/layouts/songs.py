"""The layouts of data sets of songs, with named stems or with tags."""

import json
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from functools import cache
from importlib import metadata
from pathlib import PurePosixPath

import yaml

from jaxsep.data.layouts.base import MIXTURE, Listing, Split, Track, make_track, plain
from jaxsep.data.tags import read_tags
from jaxsep.errors import UserError

_MUSDB_STREAMS = MIXTURE, "drums", "bass", "other", "vocals"


@cache
def _musdb_validation_songs() -> set[str]:
    """The usual 14. They are listed in the musdb package, which comes with museval but needs ffmpeg to import."""
    listed = metadata.distribution("musdb").locate_file("musdb/configs/mus.yaml").read_text()
    return set(yaml.safe_load(listed)["validation_tracks"])


def musdb18(listing: Listing) -> Iterator[Track]:
    """{train,test}/<song>.stem.mp4, or as MUSDB18-HQ, {train,test}/<song>/<stem>.wav"""
    streams = [
        make_track(
            listing, PurePosixPath(f"{file}#{number}"), file.with_name(file.name.removesuffix(".stem.mp4")), stem
        )
        for file in listing.audio
        if file.name.endswith(".stem.mp4")
        for number, stem in enumerate(_MUSDB_STREAMS)
    ]
    for track in streams or plain(listing):
        song = PurePosixPath(track.piece).name
        yield replace(track, piece=song, split="validation" if song in _musdb_validation_songs() else track.split)


def is_musdb18(listing: Listing) -> bool:
    decoded = listing.mostly(lambda file: file.parts[0] in ("train", "test") and " - " in file.parent.name)
    decoded = decoded and {file.stem for file in listing.audio} == set(_MUSDB_STREAMS)
    return decoded or listing.mostly(lambda file: file.name.endswith(".stem.mp4"))


def dsd100(listing: Listing) -> Iterator[Track]:
    """{Mixtures,Sources}/{Dev,Test}/<song>/<stem>.wav"""
    for file in filter(_is_dsd100_file, listing.audio):
        split: Split = "train" if file.parts[-3] == "Dev" else "test"
        yield replace(make_track(listing, file, file.parent), piece=file.parent.name, split=split)


def _is_dsd100_file(file: PurePosixPath) -> bool:
    return file.match("Sources/[DT]e*/*/*") or file.match("Mixtures/[DT]e*/*/*")


def is_dsd100(listing: Listing) -> bool:
    return listing.mostly(_is_dsd100_file)


def moisesdb(listing: Listing) -> Iterator[Track]:
    """<song>/data.json and <song>/<stem>/<track>.<extension>. A stem is the sum of its tracks."""
    for index in (file for file in listing.files if file.name == "data.json"):
        try:
            for stem in json.loads((listing.root / index).read_bytes())["stems"]:
                for track in stem["tracks"]:
                    file = index.parent / stem["stemName"] / f"{track['id']}.{track['extension']}"
                    yield Track(file, listing.name(index.parent), stem["stemName"], track["trackType"], layered=True)
        except (ValueError, KeyError, TypeError):
            raise UserError(f"{listing.root / index} does not list stems and tracks as MoisesDB does") from None


def is_moisesdb(listing: Listing) -> bool:
    songs = {file.parent for file in listing.files if file.name == "data.json"}
    return listing.mostly(lambda file: file.parent.name and file.parent.parent in songs)


def _is_mir1k_file(file: PurePosixPath) -> bool:
    return file.parent.name == "Wavfile" and bool(re.fullmatch(r"[^_]+_\d+_\d+", file.stem))


def mir1k(listing: Listing) -> Iterator[Track]:
    """Wavfile/<singer>_<song>_<clip>.wav, with the accompaniment left and the voice right. Splits are by singer."""
    for file in filter(_is_mir1k_file, listing.audio):
        for channel, stem in enumerate(("accompaniment", "vocals")):
            yield Track(PurePosixPath(f"{file}#{channel}"), file.stem, stem, stem, file.stem.split("_")[0])


def is_mir1k(listing: Listing) -> bool:
    return listing.mostly(_is_mir1k_file)


def tagged(listing: Listing) -> Iterator[Track]:
    """Clips anywhere in the folder, beside tags.csv"""
    spellings = [
        (name, file) for file in listing.audio for name in {str(file), str(file.with_suffix("")), file.name, file.stem}
    ]
    uses = Counter(name.casefold() for name, _ in spellings)
    clips = {name.casefold(): str(file) for name, file in spellings if uses[name.casefold()] == 1}
    for file, tags in read_tags(listing.root / "tags.csv", clips).items():
        yield Track(PurePosixPath(file), file, "clip", tags=tags)


def is_tagged(listing: Listing) -> bool:
    return PurePosixPath("tags.csv") in listing.files
