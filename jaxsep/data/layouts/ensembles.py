"""The layouts of the public ensemble and choir data sets."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import PurePosixPath

from jaxsep.data.layouts.base import MIXTURE, Listing, Track, make_track, plain

_CHORDAL = re.compile(r"piano|harp|organ|timpani|percussion|drum|kick|snare|ride|cymbal|hi_?hat|^toms?$|finger_snap")


def _without_chords(tracks: Iterable[Track]) -> Iterator[Track]:
    return (replace(track, single_line=not _CHORDAL.search(track.instrument)) for track in tracks)


_URMP_FILE = re.compile(r"Au(?:Sep_(?P<number>\d+)_(?P<instrument>[a-z]+)|Mix)_\d+_(?P<title>[^_]+)")


def urmp(listing: Listing) -> Iterator[Track]:
    """<NN>_<Title>_<instruments>/AuSep_<k>_<instrument>_<NN>_<Title>.wav"""
    for file in listing.audio:
        if (match := _URMP_FILE.match(file.stem)) and not any(x.startswith("Supplementary") for x in file.parts):
            piece = listing.name(file.parent)
            number, instrument = match["number"], match["instrument"] or ""
            if number and re.fullmatch(r"\d+_[^_]+(_[a-z]+)+", piece):  # one file name has the wrong instrument
                instrument = dict(enumerate(piece.split("_")[2:], 1)).get(int(number), instrument)
            yield Track(file, piece, f"{number}_{instrument}" if number else MIXTURE, instrument, match["title"])


_RENDERS = {
    *("Amb", "AtmosF", "AtmosR", "Balcony", "Close", "CloseW", "Leader", "Mids", "Mix_1", "Mix_2"),
    *("Mono", "Out", "Sides", "SpBr", "SpFl", "SpPer", "SpStr", "SpWW", "Stereo", "Tree"),
}


def ensembleset(listing: Listing) -> Iterator[Track]:
    """<piece>/<render>/<Instrument>[_<n>].flac"""
    for file in listing.audio:
        if file.parent.name in _RENDERS and (track := make_track(listing, file, file.parent.parent)).part != MIXTURE:
            yield from _without_chords(
                [replace(track, piece=listing.name(file.parent.parent), render=file.parent.name)]
            )


def trios(listing: Listing) -> Iterator[Track]:
    """<piece>/<instrument>.wav, beside MIDI files and their synthesised versions"""
    return _without_chords(track for track in plain(listing) if not track.file.stem.endswith("_syn"))


def is_trios(listing: Listing) -> bool:
    mixes = {file.parent for file in listing.audio if file.stem == "mix"}
    scores = {file.with_suffix("") for file in listing.files if file.suffix == ".mid"}
    scored = listing.mostly(lambda file: file.with_suffix("") in scores)
    return bool(mixes) and (scored or any(file.stem.endswith("_syn") for file in listing.audio))


def bach10(listing: Listing) -> Iterator[Track]:
    """<piece>/<piece>-<instrument>.wav"""
    for track in plain(listing):
        part = track.file.stem.removeprefix(f"{listing.name(track.file.parent)}-")
        yield make_track(listing, track.file, track.file.parent, part)


def jacappella(listing: Listing) -> Iterator[Track]:
    """[<subset>/]<song>/<part>.wav, with a list of test songs"""
    lists = [file for file in listing.files if file.name == "test_song_list_for_vocal_ensemble_separation.txt"]
    lines = [line for file in lists for line in (listing.root / file).read_bytes().decode("utf-8-sig").split()]
    test_songs = {PurePosixPath(line).name for line in lines}
    for track in _without_chords(plain(listing)):
        song = listing.name(track.file.parent)
        yield replace(track, piece=song, split="test" if song in test_songs else track.split)


def _is_medleyvox_file(file: PurePosixPath) -> bool:
    return file.parent.name in ("mix", "gt") and file.parent.parent.name.startswith("seg_")


def medleyvox(listing: Listing) -> Iterator[Track]:
    """<kind>/<song>/seg_<n>/{mix,gt}/*.wav, for evaluation only"""
    for file in filter(_is_medleyvox_file, listing.audio):
        segment = file.parent.parent
        part = MIXTURE if file.parent.name == "mix" else file.stem
        yield Track(file, segment.as_posix(), part, "voice", listing.name(segment.parent), split="test")


def cocochorales(listing: Listing) -> Iterator[Track]:
    """<ensemble>_track<id>/{mix.wav,stems_audio/<v>_<instrument>.wav}"""
    for file in listing.audio:
        if file.parent.name == "stems_audio" or file.stem == "mix":
            folder = file.parent if file.stem == "mix" else file.parent.parent
            yield replace(make_track(listing, file, folder), piece=listing.name(folder))


def is_urmp(listing: Listing) -> bool:
    return listing.mostly(lambda file: _URMP_FILE.match(file.stem))


def is_ensembleset(listing: Listing) -> bool:
    return listing.mostly(lambda file: file.parent.name in _RENDERS)


def is_bach10(listing: Listing) -> bool:
    return listing.mostly(lambda file: file.stem.startswith(f"{listing.name(file.parent)}-"))


def is_jacappella(listing: Listing) -> bool:
    return {"lead_vocal", "vocal_percussion"} <= {file.stem for file in listing.audio}


def is_medleyvox(listing: Listing) -> bool:
    return listing.mostly(_is_medleyvox_file)


def is_cocochorales(listing: Listing) -> bool:
    return listing.mostly(lambda file: file.parent.name == "stems_audio")
