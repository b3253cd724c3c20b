"""From a data set to batches."""

from itertools import islice

import numpy as np
import pytest
from scipy import signal
from support import FIXTURES, RATE, assert_same, noise, relative_error, tone, write

import jaxsep
from jaxsep.data import activity
from jaxsep.data.config import DataConfig
from jaxsep.data.corpus import open_corpus
from jaxsep.data.dataset import open_dataset, pack_dataset
from jaxsep.data.pipeline import Feed

PLAIN = {"gain": 0, "pitch": 0, "shuffle": False, "jitter": False}


def examples(path, sources=2, augment=None, **settings):
    settings = {
        "path": path,
        "sample_rate": RATE,
        "segment": 2000,
        "split": {"validation_share": 0},
    } | settings
    config = DataConfig.parse(settings | ({} if augment is None else {"augment": PLAIN | augment}))
    return open_corpus(config, sources, channels=1, pit=not config.stems).training


def draws(made, count=60):
    return np.stack([made(n % len(made), np.random.default_rng(n))["sources"][:, 0] for n in range(count)])


def hertz(x):
    return np.abs(np.fft.rfft(x * np.hanning(x.shape[-1]), 8 * RATE)).argmax(-1) / 8


def test_activity_follows_the_thesis():
    x = tone(300, 4, 44_100) * np.repeat([1, 0, 0.2, 1e-4], 44_100).astype(np.float32)
    frames = np.lib.stride_tricks.sliding_window_view(np.pad(x, (2048, 4096)), 4096)[::2048]
    envelope = np.average(np.sqrt(frames.clip(0)), axis=1, weights=signal.get_window("hann", 4096))
    smooth = signal.filtfilt(*signal.butter(2, 0.075), np.where(envelope < 0.01, 0, envelope / envelope.max()))
    found = activity.measure(np.split(x[:, None], [2048 * 10, 2048 * 33]), 44_100)
    np.testing.assert_allclose(found / 255, 1 / (1 + np.exp(-20 * (smooth - 0.15))), atol=0.003)


def test_every_combination_is_used_where_it_plays_together(tmp_path):
    for part, playing in {"a": [1, 1, 1], "b": [1, 1, 0], "c": [0, 1, 1]}.items():
        write(tmp_path / "piece" / f"{part}.wav", tone(300, 9) * np.repeat(playing, 3 * RATE))
    segments = examples(tmp_path, segment=3 * RATE).pool.segments
    found = [("".join(part.name for part in ensemble.sources), start) for ensemble, start in segments]
    assert found == [("ab", 0), ("ab", 3), ("ac", 3), ("ac", 6), ("bc", 3)]


def test_parts_of_different_lengths_rates_and_channels_are_aligned(tmp_path):
    write(tmp_path / "piece/a.wav", tone(303, 1, 44_100), 44_100)
    write(tmp_path / "piece/b.flac", np.stack([tone(303, 1, 48_000)[:47_900]] * 2, 1), 48_000)
    a, b = examples(tmp_path, augment={})(1, np.random.default_rng(0))["sources"][:, 0, 100:-100]
    assert relative_error(a, tone(303, 1)[2100:3900]) < 1e-3
    assert relative_error(b, a) < 1e-3


def test_gain_and_shuffle(data):
    sources = draws(examples(data, augment={"gain": 0.5, "shuffle": True}), 200)
    decibels = 20 * np.log10(sources.std(-1) / (0.2 / np.sqrt(2)))
    assert -15.1 < decibels.min() < -13 < 3 < decibels.max() < 5.1
    assert 0.4 < np.mean(np.abs(decibels) < 0.05) < 0.6
    assert 0.4 < np.mean(np.diff(hertz(sources)) > 0) < 0.6


@pytest.mark.parametrize("per_source", [False, True])
def test_pitch_shifts_keep_parts_in_time(per_source, tmp_path):
    gate = np.repeat([0.0, 1, 1, 1, 0], 2 * RATE // 5)
    for part, frequency in (("a", 400), ("b", 600)):
        write(tmp_path / "piece" / f"{part}.wav", tone(frequency, 2) * gate)
    sources = draws(examples(tmp_path, augment={"pitch": 1, "pitch_per_source": per_source}, segment=2 * RATE), 12)
    semitones = 12 * np.log2(hertz(sources) / [400, 600])
    assert 1 < np.abs(semitones).max() < 2.05
    assert (np.abs(np.diff(semitones)).max() > 0.5) == per_source
    assert np.abs(np.diff((np.abs(sources) > 0.1).argmax(-1))).max() < 0.04 * RATE


def test_each_source_draws_its_own_microphone(tmp_path):
    for microphone, level in (("Close", 0.1), ("Tree", 0.2)):
        for part in ("Flute", "Oboe"):
            write(tmp_path / "piece" / microphone / f"{part}.wav", tone(500, 1, level=level))
    for wanted, count in ((True, 4), (False, 1)):
        assert (
            len(np.unique(draws(examples(tmp_path, augment={"microphones": wanted})).max(-1).round(2), axis=0)) == count
        )


@pytest.mark.parametrize("share", [0, 0.5])
def test_a_share_of_mixtures_crosses_pieces_and_keeps_its_voicing(share, data):
    piece = 20 * (hertz(draws(examples(data, 3, {"random_mix": share}), 100)) / [1800, 700, 150] - 1)
    assert piece.min() > -0.2 and piece.max() < 3.2
    assert np.mean(np.ptp(piece, axis=1) > 0.5) == pytest.approx(share * 15 / 16, abs=0.12 * bool(share))


def test_solos_take_their_share_and_absent_sources_are_silent(data, tmp_path):
    write(tmp_path / "solo.wav", tone(3000, 1))
    found = (
        hertz(draws(examples(data, augment={}, also=[{"path": tmp_path, "solos": True, "weight": 0.3}]), 200)) == 3000
    )
    assert found.sum(1).max() == 1 and 0.2 < found.any(1).mean() < 0.4
    assert draws(examples(data, 3, {"absent": 1})).any(-1).sum(-1).tolist() == [1] * 60


def test_named_stems_keep_their_order_and_the_rest_stays_in_the_mixture(data):
    example = examples(data, augment={"shuffle": True}, stems=["tuba", "flute"])(0, np.random.default_rng(3))
    assert hertz(example["sources"][:, 0]).tolist() == [150, 1800]
    assert hertz(example["mixture"] - example["sources"].sum(0)) == 700


def batches(made, first=0, **feed):
    with Feed(4, **feed).training(made, seed=7, first_step=first, last_step=5) as stream:
        return np.stack([batch["sources"] for batch in stream])


def test_batches_depend_only_on_seed_and_step(data):
    made = examples(data)
    whole = batches(made)
    assert len(np.unique(whole.reshape(20, -1), axis=0)) == 20
    assert_same(batches(made, first=3), whole[3:])
    assert_same(batches(made, process=1, processes=2), whole[:, 1::2])
    assert_same(batches(made, first=1, workers=2), whole[1:])


def test_validation_counts_each_example_once(data):
    made, weights = examples(data, 3, {}), []
    for process in range(2):
        with Feed(6, process, 2).validation(made) as stream:
            weights += [weight for _, weight in islice(stream, 100)]
    assert np.shape(weights) == (6, 3) and np.sum(weights) == len(made) == 16


def test_a_packed_set_gives_the_same_examples(tmp_path):
    write(tmp_path / "set/piece/a.flac", noise(70_000, 2), 16_000, subtype="PCM_24")
    write(tmp_path / "set/piece/b.wav", 20 * noise(33_000), subtype="FLOAT")
    pack_dataset(tmp_path / "set", tmp_path / "packed")
    assert_same(*(draws(examples(tmp_path / name)) for name in ("set", "packed")))
    assert_same(*(batches(examples(tmp_path / name), workers=name == "packed") for name in ("set", "packed")))
    assert open_dataset(tmp_path / "set").fingerprint() == open_dataset(tmp_path / "packed").fingerprint()
    with pytest.raises(jaxsep.UserError, match="not empty"):
        pack_dataset(tmp_path / "set", tmp_path / "packed")


def test_pack_format_1_opens():
    assert hertz(draws(examples(FIXTURES / "pack-v1", augment={}), 1)).tolist() == [[1800, 700]]
