import base64
import io
import re
import shutil

import numpy as np
import pandas as pd
import pytest
import soundfile
from support import FIXTURES, noise, tone, write

import jaxsep
from jaxsep.evaluation import context, tables
from jaxsep.evaluation.report import statistics

pytest.importorskip("librosa")

RATE = 16_000
ODD = "<img src=x onerror=alert(1)> $a_^$"
DUETS = {
    "apart": ([72, 74, 76, 74], [60, 62, 64, 62]),
    "unison": ([67, 69, 71, 69], [67, 69, 71, 69]),
    "meeting": ([72, 69, 67, 72], [60, 64, 67, 60]),
    ODD: ([72, 69, 62, 60], [60, 64, 69, 72]),
}


def line(pitches, harmonics):
    return tone(np.repeat(440 * 2 ** ((np.array(pitches) - 69) / 12), RATE // 2), 2, RATE, harmonics=harmonics)


@pytest.fixture(scope="module")
def evaluation(tmp_path_factory):
    """Estimates that follow pitch, as the thesis' models do, so they swap where parts cross."""
    root = tmp_path_factory.mktemp("report")
    for name, (upper, lower) in DUETS.items():
        parts, crossed = np.stack([line(upper, 3), line(lower, 6)]), np.repeat(np.less(upper, lower), RATE // 2)
        estimates = np.where(crossed, parts[::-1], parts) + noise(2, 2 * RATE) / 10
        for part, reference, stem, estimate in zip(
            ("violin 1", "violin 2" if name == "unison" else "$x_^$"), parts, "ab", estimates, strict=True
        ):
            write(root / "data" / name / f"{part}.wav", reference, RATE)
            write(root / "estimates" / name / f"{stem}.wav", estimate, RATE)
    jaxsep.evaluate(root / "data", root / "pitch", estimates=root / "estimates", seconds=2)
    jaxsep.evaluate(root / "data", root / "mixture", oracle="mixture", seconds=2, bss="none")
    return root / "pitch"


def test_figure_10():
    intervals = np.array([0, 1, 5, 6, 7, 12, 13])
    assert context.harmonic_overlap(np.full(7, 48.0), 48.0 + intervals).tolist() == [16, 0, 4, 0, 5, 8, 0]
    assert context.pitch_proximity(np.full(3, 48.0), np.array([48, 55, 80])).tolist() == [24, 17, 0]


def test_constructed_duets_are_classified_and_shown(evaluation, cli):
    code, out, _ = cli("report", evaluation, evaluation.with_name("mixture"))
    assert (code, out.strip()) == (0, str(evaluation / "report.html"))
    found = tables.read_scores(evaluation).query("scope == 'segment'").groupby("piece").first().loc[list(DUETS)]
    assert found[["pitch_overlap", "unison", "crossover", "same_instrument", "swaps"]].to_numpy(int).tolist() == [
        [0, 0, 0, 0, 0],
        [1, 1, 0, 1, 0],
        [1, 0, 0, 0, 0],
        [0, 0, 1, 0, 1],
    ]
    np.testing.assert_allclose(found.harmonic_overlap[:2], [8, 16], rtol=0.1)  # 4 of 50 frames straddle two notes
    assert (found.confusion_cost > 10).tolist() == [False, False, False, True]

    page = (evaluation / "report.html").read_text()
    assert ODD not in page and "&lt;img src=x onerror=alert(1)&gt;" in page and "Paired differences" in page
    assert all(source.startswith("data:") for source in re.findall(r'(?:src|href)="([^"]*)', page))
    clips = [
        soundfile.read(io.BytesIO(base64.b64decode(clip))) for clip in re.findall(r'audio/mpeg;base64,([^"]*)', page)
    ]
    assert len(clips) == 2 * 3 * 5 and all(len(samples) == 2 * rate and samples.std() > 0.05 for samples, rate in clips)


def test_ten_times_the_examples_make_no_larger_page(evaluation, cli, tmp_path):
    cli("report", small := shutil.copytree(evaluation, tmp_path / "small"))
    scores = tables.read_scores(large := shutil.copytree(small, tmp_path / "large"))
    tables.write_scores(pd.concat([scores.assign(ensemble=scores.ensemble + " " * copy) for copy in range(10)]), large)
    cli("report", large)
    assert (large / "report.html").stat().st_size == pytest.approx((small / "report.html").stat().st_size, rel=0.1)


def test_changed_estimates_are_not_passed_off_as_the_scored_ones(evaluation, cli, tmp_path):
    estimates = shutil.copytree(evaluation.with_name("estimates"), tmp_path / "estimates")
    jaxsep.evaluate(evaluation.with_name("data"), tmp_path, estimates=estimates, seconds=2, bss="none")
    for file in estimates.glob("*/a.wav"):
        write(file, noise(2 * RATE), RATE)
    code, _, messages = cli("report", tmp_path)
    assert code == 0 and "has changed" in messages and "<audio" not in (tmp_path / "report.html").read_text()


def test_evaluation_format_1_is_reported_without_its_data(cli, tmp_path):
    folder = shutil.copytree(FIXTURES / "eval-v1", tmp_path / "eval")
    assert cli("report", folder)[0] == 0
    score = tables.read_summary(folder)["piece"]["si_sdr"]
    assert f"<td>{score:.1f}" in (folder / "report.html").read_text()


def test_stems_get_box_plots(cli, tmp_path):
    for index, stem in enumerate(("vocals", "drums")):
        write(tmp_path / "song" / f"{stem}.wav", noise(8000, seed=index))
    jaxsep.evaluate(tmp_path / "song", tmp_path / "out", oracle="irm")
    assert cli("report", tmp_path / "out")[0] == 0
    assert "Box plots" in (tmp_path / "out/report.html").read_text()


def test_the_interval_resamples_pieces():
    means = noise(100).astype(float)
    rows = pd.DataFrame({"piece": np.repeat(np.arange(100), 9), "si_sdr": np.repeat(means, 9)})
    value, low, high = statistics.mean_with_interval(rows, "si_sdr")
    assert value == pytest.approx(means.mean()) and (high - low) / 2 == pytest.approx(1.96 * means.std() / 10, rel=0.1)
