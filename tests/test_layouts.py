"""Data sets as they lie on disk."""

import shutil

import numpy as np
import pytest
from support import SHARED, needs_recordings, noise, tone, write

import jaxsep
from jaxsep.data.dataset import open_dataset
from jaxsep.data.layouts import Track
from jaxsep.data.selection import Selection

CASES = {
    "plain": (
        [
            "one/violin 2.wav",
            "one/violin 10.FLAC",
            "one/Mixture.wav",
            "one/._violin 2.wav",
            ".trash/x/a.wav",
            "preview.wav",
        ],
        {"one": ["violin 2:violin", "violin 10:violin"]},
    ),
    "urmp": (
        [f"15_Surprise_tpt_tbn/{name}_15_Surprise.wav" for name in ("AuSep_1_tpt", "AuSep_2_tpt", "AuMix")]
        + ["Supplementary_Files/AuSep_1_vn_01_Jupiter.wav"],
        {"15_Surprise_tpt_tbn": ["1_tpt:tpt", "2_tbn:tbn"]},
    ),
    "ensembleset": (
        [
            f"BBCSO_Ensembles/RM-C021/{mic}/{name}.flac"
            for mic in ("Close", "CloseW", "Mix_1")
            for name in ("Bass", "Bassoon_1", "Timpani", "mix_RM-C021")
        ],
        {"RM-C021": ["Bass:bass", "Bassoon_1:bassoon"]},
    ),
    "trios": (
        [
            f"mozart/{name}"
            for name in ("clarinet.wav", "viola.wav", "piano.wav", "mix.wav", "viola_syn.wav", "viola.mid")
        ],
        {"mozart": ["clarinet:clarinet", "viola:viola"]},
    ),
    "bach10": (
        [f"01-Ach/01-Ach{name}.wav" for name in ("", "-violin", "-bassoon")],
        {"01-Ach": ["bassoon:bassoon", "violin:violin"]},
    ),
    "jacappella": (
        [f"jazz/song/{name}.wav" for name in ("lead_vocal", "alto", "vocal_percussion", "mixture")],
        {"song": ["alto:alto", "lead_vocal:lead_vocal"]},
    ),
    "medleyvox": (
        ["duet/song/seg_1/mix/song - seg_1.wav", "duet/song/seg_1/gt/a.wav", "duet/song/seg_1/gt/b.wav"],
        {"duet/song/seg_1": ["a:voice", "b:voice"]},
    ),
    "cocochorales": (
        [
            "train/brass_track1/mix.wav",
            "train/brass_track1/stems_audio/0_trumpet.wav",
            "train/brass_track1/stems_audio/1_horn.wav",
        ],
        {"brass_track1": ["0_trumpet:trumpet", "1_horn:horn"]},
    ),
}


def lay_out(root, files):
    for name in files:
        (path := root / name).parent.mkdir(parents=True, exist_ok=True)
        write(path, tone(440, 0.3)) if path.suffix.lower() in (".wav", ".flac") else path.write_text(
            "song\r\n", "utf-8-sig"
        )
    return root


def names(dataset, split=None):
    return [piece.name for piece in (dataset.split(split) if split else dataset.pieces)]


@pytest.mark.parametrize("layout", CASES)
def test_layouts_are_recognised_and_mixtures_are_not_parts(layout, tmp_path):
    files, expected = CASES[layout]
    dataset = open_dataset(lay_out(tmp_path, files))
    assert dataset.layout == layout
    assert {
        piece.name: [f"{part.name}:{part.instrument}" for part in piece.parts] for piece in dataset.pieces
    } == expected
    assert (dataset.pieces[0].mixture is None) == (
        layout in ("ensembleset", "trios", "jacappella")
    )  # or it holds more parts


def test_a_silent_render_is_left_out_and_the_close_one_is_first(tmp_path):
    lay_out(tmp_path, [f"piece/{mic}/Horn.flac" for mic in ("Amb", "Close")])
    write(tmp_path / "piece/Leader/Horn.flac", np.zeros(2400))
    assert [render.file for render in open_dataset(tmp_path).pieces[0].parts[0].renders] == [
        "piece/Close/Horn.flac",
        "piece/Amb/Horn.flac",
    ]


def test_a_prescribed_test_list_is_followed(tmp_path):
    files = [f"{song}/{part}.wav" for song in ("song", "other") for part in ("lead_vocal", "vocal_percussion")]
    dataset = open_dataset(lay_out(tmp_path, [*files, "test_song_list_for_vocal_ensemble_separation.txt"]))
    assert (names(dataset, "test"), names(dataset, "train")) == (["song"], ["other"])


def test_takes_of_one_composition_stay_together(tmp_path):
    folders = [(f"{2 * n + k:02}", f"Title{n}") for n in range(10) for k in (0, 1)]
    lay_out(tmp_path, [f"{number}_{title}_vn/AuSep_1_vn_{number}_{title}.wav" for number, title in folders])
    dataset = open_dataset(tmp_path)
    assert [len(dataset.split(split)) for split in ("train", "validation", "test")] == [16, 2, 2]
    assert len({(piece.composition, piece.split) for piece in dataset.pieces}) == 10
    listed = open_dataset(tmp_path, Selection.parse({"split": {"test": ["00_Title0_vn"], "validation": []}}))
    assert (names(listed, "test"), names(listed, "validation")) == (["00_Title0_vn", "01_Title0_vn"], [])
    with pytest.raises(jaxsep.UserError, match="both train and test"):
        open_dataset(tmp_path, Selection.parse({"split": {"test": ["00_*"], "train": ["01_*"]}}))


def test_filters(data):
    dataset = open_dataset(data, Selection.parse({"exclude": ["piece[01]"], "instruments": ["Flute", "tuba"]}))
    assert names(dataset) == ["piece2", "piece3"]
    assert [part.name for part in dataset.pieces[0].parts] == ["flute", "tuba"]
    with pytest.raises(jaxsep.UserError, match="did you mean 'horn'"):
        open_dataset(data, Selection(instruments="hron"))


def test_a_users_own_layout(tmp_path):
    jaxsep.register_layout("flat", lambda listing: (Track(f, *f.stem.split("~")) for f in listing.audio))
    dataset = open_dataset(lay_out(tmp_path, ["a~x.wav", "a~y.wav", "b~x.wav"]), Selection(layout="flat"))
    assert [len(piece.parts) for piece in dataset.pieces] == [2, 1]


def test_linked_pieces_are_found_and_loops_are_not_followed(data, tmp_path):
    (tmp_path / "linked").symlink_to(data / "piece0")
    (tmp_path / "loop").symlink_to(tmp_path)
    assert names(open_dataset(tmp_path)) == ["linked"]


@pytest.mark.parametrize("damage", ["not audio", "truncated", "nan", "twice"])
def test_a_bad_file_is_named_when_indexing(damage, data, tmp_path):
    bad = shutil.copytree(data, tmp_path / "set") / "piece2" / ("horn.flac" if damage == "twice" else "oboe.flac")
    whole = write(bad, noise(40_000)).read_bytes()
    if damage == "nan":
        bad.unlink()
        bad = write(bad.with_suffix(".wav"), np.full(100, np.nan), subtype="FLOAT")
    elif damage != "twice":
        bad.write_bytes(whole[: len(whole) // 2] if damage == "truncated" else b"hello")
    with pytest.raises(jaxsep.UserError, match=f"piece2/{bad.name}"):
        open_dataset(tmp_path / "set")


def test_only_changed_files_are_read_again_and_a_copy_has_the_same_fingerprint(data, tmp_path):
    def opened(folder):
        read = []
        return open_dataset(folder, progress=lambda *_: read.append(1)).fingerprint(), len(read)

    copy, original = shutil.copytree(data, tmp_path / "copy"), opened(data)[0]
    assert [opened(copy), opened(copy)] == [(original, 12), (original, 0)]
    write(copy / "piece1/horn.wav", tone(500, 1.0))
    fingerprint, read = opened(copy)
    assert (fingerprint != original, read) == (True, 1)


@needs_recordings
def test_real_urmp():
    dataset = open_dataset(SHARED / "urmp")
    assert [part.instrument for part in dataset.pieces[2].parts] == ["vn", "vn", "va", "db"]
