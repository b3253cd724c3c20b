"""Named stems: their data sets, the Wiener filter, blending, tags and loudness."""

import json

import jax
import numpy as np
import pandas as pd
import pytest
import soundfile
from support import RATE, SHARED, SMALL, needs_recordings, noise, random_model, relative_error, tone, write

import jaxsep
from jaxsep.data.dataset import open_dataset
from jaxsep.data.segments import ensembles
from jaxsep.data.selection import Selection
from jaxsep.evaluation.balance import error_statistics
from jaxsep.evaluation.takes import read_take
from jaxsep.models.fnn import principal_components
from jaxsep.signal import wiener
from jaxsep.signal.loudness import dynamic_range, loudness
from jaxsep.training.config_files import load_config
from jaxsep.weights import file
from jaxsep.weights.loading import load_model

STEMS = ["vocals", "drums", "bass", "other"]


def test_wiener_filters_equal_norberts():
    norbert = pytest.importorskip("norbert")
    estimates, mixture = (
        noise(*shape, 2, seed=len(shape)).view(np.complex64)[..., 0] for shape in ((3, 2, 40, 9), (2, 40, 9))
    )
    y, x = estimates.transpose(2, 3, 1, 0).astype(complex), mixture.transpose(1, 2, 0).astype(complex)
    expected = norbert.expectation_maximization(y.copy(), x, iterations=1)[0].transpose(3, 2, 0, 1)
    assert relative_error(jax.jit(wiener.multichannel)(estimates, mixture), expected) < 1e-4
    expected = norbert.softmask(np.abs(y) ** 2, x).transpose(3, 2, 0, 1)
    assert relative_error(jax.jit(wiener.single_channel)(estimates, mixture), expected) < 1e-4


@pytest.mark.parametrize("image", [[1], [1, 1], [1, 0], [0.3, -1, 0.5]], ids=["mono", "dual mono", "one side", "three"])
def test_filtered_stems_sum_to_any_mixture_and_the_accompaniment_is_the_rest(image):
    separator = jaxsep.Separator(random_model(SMALL["blstm"], stems=["vocals", "drums"]), accompaniment=True)
    stems = separator.separate(audio := np.outer(noise(3000), image), RATE)
    np.testing.assert_allclose(stems["vocals"] + stems["drums"], audio, atol=1e-5)
    np.testing.assert_allclose(stems["accompaniment"], stems["drums"], atol=1e-5)
    assert np.abs(stems["vocals"]).max() < 2 * np.abs(audio).max()


def test_a_blend_is_of_raw_estimates_and_can_be_swept(cli, tmp_path):
    paths = [tmp_path / f"{name}.safetensors" for name in ("fnn", "blstm")]
    for path in paths:
        file.save(random_model(SMALL[path.stem], stems=["vocals", "drums"]), path)
    for stem, samples in zip(("vocals", "drums"), sources := noise(2, RATE, 2), strict=True):
        write(tmp_path / "song" / f"{stem}.wav", samples)
    fnn, blstm, blend = (
        jaxsep.load(*paths, weights=weights, wiener="none").separate(sources.sum(0), RATE)["vocals"]
        for weights in ([1, 0], [0, 1], [1, 3])
    )
    assert relative_error(blend, 0.25 * fnn + 0.75 * blstm) < 0.2 * relative_error(fnn, blstm)
    code, out, _ = cli(
        "eval", tmp_path / "song", "-m", paths[0], "-m", paths[1], "--sweep", "0,0.25", "--bss", "none", "-o", tmp_path
    )
    assert (code, len(out.splitlines())) == (0, 3) and (tmp_path / "weight-0.25/scores.csv").exists()
    with pytest.raises(jaxsep.UserError, match="same stems"):
        jaxsep.Separator(load_model(paths[0]), random_model(SMALL["blstm"]))


def test_principal_components_equal_the_svds():
    rows = (noise(300, 60) * 0.7 ** np.arange(60)) @ np.linalg.qr(noise(60, 60, seed=1))[0]
    overlap = np.linalg.svd(rows)[2][:5] @ jax.jit(principal_components, static_argnums=1)(rows, 5)
    np.testing.assert_allclose(np.abs(overlap), np.eye(5), atol=1e-3)


def test_training_fits_the_pca_once(data, tmp_path):
    config = {
        "model": SMALL["fnn"],
        "data": {"path": str(data), "sample_rate": RATE, "segment": 500, "stems": ["flute", "tuba"]},
    }
    jaxsep.train(config | {"train": {"steps": 2, "checkpoint_every": 1}, "loss": {"name": "magnitude_mse"}}, tmp_path)
    first, second = (load_model(tmp_path, step) for step in (1, 2))
    assert first.variables["calibration"]["mean"].any() and first.description.outputs == ("flute", "tuba", "residual")
    assert relative_error(first.variables["calibration"], second.variables["calibration"]) == 0


def test_stereo_augmentations(tmp_path):
    for stem in STEMS:
        write(tmp_path / "song" / f"{stem}.wav", np.outer(np.ones(RATE), [0.2, 0.1]))
    examples = (
        load_config("blstm", [f"data.path={tmp_path}", f"data.sample_rate={RATE}", "data.segment=100"])
        .corpus()
        .training
    )
    levels = np.concatenate([examples(0, np.random.default_rng(n))["sources"][..., 50] for n in range(50)])
    assert 0.4 < np.mean(levels[:, 0] > levels[:, 1]) < 0.6
    np.testing.assert_allclose(np.percentile(levels.max(1) / 0.2, [0, 50, 100]), [0.25, 0.75, 1.25], atol=0.08)


def test_dsd100_and_musdb18_hq(tmp_path):
    for split in ("Dev", "Test"):
        for folder, stem in [("Mixtures", "mixture"), *(("Sources", stem) for stem in STEMS)]:
            write(tmp_path / "dsd" / folder / split / f"{split} song" / f"{stem}.wav", noise(100))
            write(
                tmp_path / "hq/train" / {"Dev": "A - B", "Test": "Actions - One Minute Smile"}[split] / f"{stem}.wav",
                noise(100),
            )
    found = [
        [(p.split, len(p.parts), p.mixture is not None) for p in open_dataset(tmp_path / name).pieces]
        for name in ("dsd", "hq")
    ]
    assert found == [[("train", 4, True), ("test", 4, True)], [("train", 4, True), ("validation", 4, True)]]


@needs_recordings
def test_stem_mp4_equals_its_decoded_copy_at_any_position():
    pytest.importorskip("av")
    packed, decoded = open_dataset(SHARED / "musdb18"), open_dataset(SHARED / "musdb18-hq")
    assert [(p.name, p.split) for p in packed.pieces] == [(p.name, p.split) for p in decoded.pieces]
    for start in (0, 0.05, 2.3456):
        windows = [
            [d.read(part.main, start, 44_100, 30_000, 2) for part in d.pieces[0].parts] for d in (packed, decoded)
        ]
        assert relative_error(*windows) < 0.02


def test_moisesdb_sums_tracks_into_any_grouping(tmp_path):
    tracks = [
        ("vocals", "lead"),
        ("vocals", "choir"),
        ("bass", "bass guitar"),
        ("drums", "kick"),
        ("piano", "grand"),
        ("other_keys", "organ"),
    ]
    stems = [
        {"stemName": stem, "tracks": [{"id": f"t{n}", "extension": "wav", "trackType": kind}]}
        for n, (stem, kind) in enumerate(tracks)
    ]
    for n, (stem, _) in enumerate(tracks):
        write(tmp_path / "song" / stem / f"t{n}.wav", np.full(1000 - n, 2**n / 128))
    (tmp_path / "song/data.json").write_text(json.dumps({"stems": stems}))

    def levels(names, **groups):
        dataset = open_dataset(tmp_path, Selection.parse({"groups": groups}))
        return [
            (128 * read_take(dataset, one, False).references[:, 0, 0]).tolist()
            for one in ensembles(dataset.pieces, None, names)
        ]

    assert levels(STEMS) == [[1 + 2, 8, 4, 16 + 32]]
    assert levels([*STEMS, "piano"]) == [[3, 8, 4, 32, 16]]
    assert levels([*STEMS, "piano", "guitar"]) == []
    assert levels(["keys", "lead", "other"], keys=["piano", "other_keys"], lead="lead") == [[48, 1, 2 + 4 + 8]]


def test_mir1k_is_split_by_singer_and_remixed_into_tags_without_stems(tmp_path):
    for singer in "abcde":
        for clip in (1, 2):
            write(tmp_path / f"Wavfile/{singer}_1_0{clip}.wav", np.stack([tone(100, 1), tone(1000, 1)], 1))
    corpus = load_config("tagger", [f"data.path={tmp_path}", "data.segment=8000"]).corpus()
    assert len({(piece.composition, piece.split) for piece in corpus.datasets[0].pieces}) == 5
    examples = [corpus.training(0, np.random.default_rng(n)) for n in range(30)]
    assert {tuple(example["tags"]) for example in examples} == {(0, 1), (1, 0), (1, 1)}
    for example in examples:
        assert set(example) == {"mixture", "tags"}
        np.testing.assert_array_equal(np.abs(np.fft.rfft(example["mixture"][0]))[[500, 50]] > 100, example["tags"])


@pytest.mark.parametrize(
    "table",
    [
        'file,tags\na.wav,vocals\nb.wav,"vocals, accompaniment"\nc.wav,\n',
        "\ufeffMy clips;;\r\n;;\r\nFile;Vocals;Accompaniment\r\nclips\\a.wav;1;0\r\nB ;x;TRUE\r\nc.wav;;no\r\n;;\r\n",
        "file\tlabels\na\tVocals\nb\tvocals;accompaniment\nc",
    ],
)
def test_tags_as_spreadsheets_save_them(table, tmp_path):
    for name in "abc":
        write(tmp_path / f"clips/{name}.wav", noise(100))
    (tmp_path / "tags.csv").write_bytes(table.encode())
    assert [piece.tags for piece in open_dataset(tmp_path).pieces] == [("vocals",), ("vocals", "accompaniment"), ()]
    (tmp_path / "clips/c.wav").unlink()
    with pytest.raises(jaxsep.UserError, match=r"line \d: 'c"):
        open_dataset(tmp_path)


def test_tags_alone_teach_separation(tmp_path):
    rows, rng = ["file,tags"], np.random.default_rng(0)
    for n in range(30):
        heard = [["vocals"], ["accompaniment"], ["vocals", "accompaniment"]][n % 3]
        parts = {"vocals": tone(rng.uniform(1800, 3000), 0.25), "accompaniment": tone(rng.uniform(200, 700), 0.25)}
        write(tmp_path / f"clips/{n}.wav", sum(parts[name] for name in heard) + noise(2000, seed=n) / 100)
        rows.append(f"{n}.wav,{'|'.join(heard)}")
    (tmp_path / "clips/tags.csv").write_text("\n".join(rows))
    config = {
        "base": "tagger",
        "model": SMALL["tagger"],
        "data": {"path": str(tmp_path / "clips"), "sample_rate": RATE, "segment": 2000},
    }
    jaxsep.train(config, tmp_path / "run", ["train.steps=150", "optimizer.lr=0.01"])
    for name, hertz in (("vocals", 2222), ("accompaniment", 333)):
        write(tmp_path / f"unseen/{name}.wav", tone(hertz, 1) + noise(RATE, seed=hertz) / 100)
    assert jaxsep.evaluate(tmp_path / "unseen", model=tmp_path / "run")["piece"]["sir"] > 6


def test_loudness_and_dynamic_range_of_known_signals():
    sine = tone(997, 9, 48_000, level=1)[None]
    assert loudness(sine, 48_000) == pytest.approx(-3.01, abs=0.05)  # the calibration in BS.1770
    assert np.isnan(loudness(0 * sine, 48_000))
    assert dynamic_range(sine, 48_000) == pytest.approx(0, abs=0.01)
    assert dynamic_range(np.sign(sine), 48_000) == pytest.approx(-3.01, abs=0.01)


def test_loudness_is_measured_estimated_and_compared(cli, tmp_path):
    for song in range(3):
        for stem, samples in zip(("vocals", "drums"), noise(2, RATE, 2, seed=song) * [[[1e-3]], [[5e-4]]], strict=True):
            write(tmp_path / f"data/{song}/{stem}.wav", samples, subtype="FLOAT")
    measured = json.loads(cli("loudness", tmp_path / "data", "--json")[1])["sources"]
    np.testing.assert_allclose([row["measured"] for row in measured], 10 * np.log10([0.2, 0.8] * 3), atol=0.15)
    file.save(random_model(SMALL["blstm"], stems=["vocals", "drums"]), model := tmp_path / "m.safetensors")
    assert len(cli("loudness", tmp_path / "data/0/drums.wav", "-m", model)[1].splitlines()) == 3
    both = json.loads(cli("loudness", tmp_path / "data", "-m", model, "--json", "--plot", tmp_path / "violins.png")[1])
    assert both["errors"]["mean_error"] == pytest.approx(
        np.mean([row["estimated"] - row["measured"] for row in both["sources"]])
    )
    assert (tmp_path / "violins.png").read_bytes()[1:4] == b"PNG"


def test_cross_validation_removes_a_bias_and_leaves_the_noise():
    table = pd.DataFrame(
        {
            "song": np.repeat(range(200), 4),
            "instrument": STEMS * 200,
            "measured": -6.0,
            "estimated": -7.5 + 5 * noise(800),
        }
    )
    found = error_statistics(table, repeats=20)
    expected = {
        "mean_error": -1.5,
        "song_rmse": np.hypot(1.5, 0.5),
        "sd_song": 0.5,
        "sd_source": 0.46,
        "corrected_song_rmse": 0.47,
    }
    assert {name: found[name] for name in expected} == pytest.approx(expected, abs=0.05)


def test_the_survey_of_a_data_set(cli, tmp_path):
    write(tmp_path / "piece/flute.wav", tone(997, 20))
    write(tmp_path / "piece/horn.wav", tone(300, 5))
    found = json.loads(cli("data", tmp_path, "--json")[1])
    assert (found["pieces"], found["seconds"]) == (1, 20)
    assert (
        found["instruments"]["horn"]["active_share"]
        == pytest.approx(found["polyphony"]["2"])
        == pytest.approx(0.25, abs=0.02)
    )
    mixture = soundfile.read(tmp_path / "piece/flute.wav")[0] + np.pad(tone(300, 5), (0, 15 * RATE))
    assert found["loudness_lufs"]["median"] == pytest.approx(loudness(mixture[None], RATE), abs=0.01)
    assert "horn" in cli("data", tmp_path)[1]
