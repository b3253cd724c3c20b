import csv
import json
import shutil

import numpy as np
import pytest
import soundfile
from scipy import signal
from support import RATE, SHARED, needs_recordings, noise, random_model, tone, write

import jaxsep
from jaxsep.evaluation import bss, metrics, tables
from jaxsep.weights.trained import digest


def distorted(references, seed=1):
    leaked = references + 0.2 * np.roll(references, 1, 0) + 0.3 * np.roll(references, 5, -1)
    return leaked + references.std() * noise(*references.shape, seed=seed)


@pytest.mark.parametrize("kind", ["mono", "stereo", "dual mono", "partly silent"])
def test_fast_bss_eval_equals_museval(kind):
    references = signal.lfilter([1], [1, -0.95], noise(2, 1 if kind == "mono" else 2, 3 * RATE + 100)).astype(
        np.float32
    )
    if kind == "dual mono":
        references[0, 1] = references[0, 0]
    if kind == "partly silent":
        references[1, :, RATE // 2 : 2 * RATE] = 0
    estimates = distorted(references)
    expected = bss.reference(references, estimates, RATE)
    assert np.isnan(expected).mean() == pytest.approx((kind == "partly silent") / 3)
    np.testing.assert_allclose(bss.fast(references, estimates, RATE), expected, atol=0.01)


@needs_recordings
def test_fast_bss_eval_equals_museval_on_band_limited_music():
    files = sorted((SHARED / "musdb18-hq/train").glob("*/[bv]*.flac"))
    references = np.stack([soundfile.read(file, dtype="float32")[0].T for file in files])
    found, expected = (method(references, distorted(references), 44_100) for method in (bss.fast, bss.reference))
    np.testing.assert_allclose(found, expected, atol=0.01)


def test_si_sdr_is_the_ratio_to_an_orthogonal_error():
    a, b = tone(200, 1)[None, None], tone(300, 1)[None, None]
    scores = metrics.pairwise_si_sdr(np.concatenate([a, 0 * a]), np.concatenate([-3 * (a + 0.1 * b) + 1, 0 * a, a]))
    np.testing.assert_allclose(scores, [[20, -100, 100], [np.nan] * 3], atol=1e-3)


def scored(tmp_path, parts, estimates, piece="piece", **options):
    for folder, stems in (("data", parts), ("estimates", estimates)):
        for name, samples in stems.items():
            write(tmp_path / folder / piece / f"{name}.wav", samples, subtype="FLOAT")
    summary = jaxsep.evaluate(
        tmp_path / "data", tmp_path / "out", estimates=tmp_path / "estimates", seconds=1, **options
    )
    return summary, tables.read_scores(tmp_path / "out")


def test_the_table_holds_musevals_own_scores(tmp_path):
    references = noise(2, 1, 2 * RATE)
    estimates = distorted(references)
    _, scores = scored(
        tmp_path, dict(zip("ab", references[:, 0], strict=True)), {"x": estimates[1, 0], "y": estimates[0, 0]}
    )
    if shutil.which("ffmpeg") and shutil.which("ffprobe"):
        import museval

        expected = np.array(museval.evaluate(references.swapaxes(1, 2), estimates.swapaxes(1, 2), win=RATE, hop=RATE))
    else:
        expected = bss.reference(references, estimates, RATE)
    whole = scores[scores.scope == "piece"]
    assert whole.estimate.tolist() == ["y", "x"]
    np.testing.assert_allclose(whole[["sdr", "isr", "sir", "sar"]].T, np.median(expected, -1), atol=1e-3)


def test_only_the_whole_piece_score_sees_parts_change_files(tmp_path):
    parts = np.stack([tone(300, 4), tone(470, 4)])
    swapped = np.concatenate([parts[:, : 3 * RATE], parts[::-1, 3 * RATE :]], 1) + noise(2, 4 * RATE) / 7.07
    summary, scores = scored(
        tmp_path, dict(zip("ab", parts, strict=True)), dict(zip("xy", swapped, strict=True)), bss="none"
    )
    assert summary["segment"]["si_sdr_improvement"] == pytest.approx(20, abs=0.2)
    assert summary["piece"]["si_sdr"] < 2
    assert scores.swaps.tolist() == [1, 1] + [0] * 8
    np.testing.assert_allclose((scores.si_sdr + scores.confusion_cost)[:2], 20, atol=0.2)


def test_a_silent_reference_is_left_out_and_counted(tmp_path):
    a, b = noise(2, RATE)
    summary, scores = scored(tmp_path, {"a": a, "b": b, "c": 0 * a}, {"a": a + b / 10, "b": 0 * b, "c": b})
    assert summary["piece"]["silent_references"] == 1
    np.testing.assert_allclose(scores.si_sdr, [20, -100, np.nan], atol=0.3)
    assert scores.sir[0] == pytest.approx(20, abs=0.6)


def test_a_part_that_is_the_whole_mixture_has_no_improvement(tmp_path):
    a, b = noise(2, RATE)
    _, scores = scored(tmp_path, {"a": a, "b": 0 * b}, {"a": a + b / 10, "b": b}, bss="none")
    assert scores.si_sdr[0] == pytest.approx(20, abs=0.3) and scores.si_sdr_improvement.isna().all()


def test_a_given_mixture_and_estimates_of_slightly_other_lengths(tmp_path):
    a, b, hiss = noise(3, RATE)
    _, scores = scored(
        tmp_path, {"a": a, "b": b, "mix": a + b + hiss}, {"a": a[:-3], "b": np.pad(b, (0, 5))}, bss="none"
    )
    np.testing.assert_allclose(scores.si_sdr_mixture, -3, atol=0.3)
    assert (scores.si_sdr > 25).all()


@pytest.mark.parametrize("piece", ["=1+1", "<b>x", "NA", "'@x", "007"])
def test_names_stay_text(piece, tmp_path):
    stems = dict(zip(["-a", "b"], noise(2, 500), strict=True))
    _, scores = scored(tmp_path, stems, stems, piece, bss="none")
    assert (scores.piece[0], scores.source[0]) == (piece, "-a")
    with (tmp_path / "out/scores.csv").open() as file:
        assert not any(
            row[column][0] in "=+-@" for row in csv.DictReader(file) for column in ("piece", "source", "ensemble")
        )


def test_missing_estimates_are_named(data, tmp_path):
    with pytest.raises(jaxsep.UserError, match="piece0 holds no estimates"):
        jaxsep.evaluate(data, estimates=tmp_path)


def test_every_combination_is_scored_and_training_pieces_are_pointed_out(data, caplog):
    seen = {"train": [digest("piece1")], "test": [digest("piece3")]}
    separator = jaxsep.Separator(random_model({"name": "filters"}, compositions=seen))
    summary = jaxsep.evaluate(data, model=separator, seconds=0.5, bss="none")
    assert (summary["piece"]["examples"], summary["segment"]["examples"], summary["trained_on"]) == (
        12,
        24,
        ["piece1"],
    )
    assert "trained on 1 of these pieces (piece1)" in caplog.text
    summary = jaxsep.evaluate(data, model=separator, split="test", bss="none")
    assert (summary["piece"]["examples"], summary["trained_on"]) == (3, [])


@pytest.mark.parametrize(
    ("oracle", "least", "most"), [("mixture", -0.01, 0.01), ("ibm", 0.3, 6), ("irm", 3, 7), ("mwf", 30, 100)]
)
def test_oracles_on_noises_that_only_their_direction_tells_apart(oracle, least, most, tmp_path, cli):
    for name, source, pan in zip(("vocals", "drums"), noise(2, 2 * RATE), ([1, 0.8], [0.8, 1]), strict=True):
        write(tmp_path / "song" / f"{name}.wav", np.outer(source, pan), subtype="FLOAT")
    assert cli("eval", tmp_path / "song", "--oracle", oracle, "-o", tmp_path / "out")[0] == 0
    assert least < tables.read_summary(tmp_path / "out")["piece"]["si_sdr_improvement"] < most
    targets = json.loads((tmp_path / "out/museval/song.json").read_text())["targets"]
    assert [(target["name"], len(target["frames"])) for target in targets] == [("drums", 2), ("vocals", 2)]
