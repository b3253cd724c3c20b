"""What `separate` promises, shown with a model that splits at 1 kHz and has every bad habit."""

import sys
import tracemalloc

import jax.numpy as jnp
import numpy as np
import pytest
import soundfile
from hypothesis import given
from hypothesis import strategies as st
from support import RATE, SMALL, file_size_limit, noise, random_model, relative_error, tone, write

import jaxsep
from jaxsep.inference import chunks
from jaxsep.inference.files import destinations, separate_file
from jaxsep.inference.tracking import Tracker
from jaxsep.models.base import Model, ModelConfig
from jaxsep.weights import file
from jaxsep.weights.trained import Description, TrainedModel


class CrossoverConfig(ModelConfig):
    name: str = "crossover"


@jaxsep.register_model
class Crossover(Model):
    """Its outputs are loud, offset and of opposite signs, and their order is as good as random."""

    config: CrossoverConfig

    def __call__(self, mixture):
        spectrum = jnp.fft.rfft(mixture)
        low = jnp.fft.irfft(spectrum * (jnp.arange(spectrum.shape[-1]) < spectrum.shape[-1] / 4))
        bands = jnp.stack([-1000 * low + 7, 300 * (mixture - low)], 1)
        swapped = jnp.sin(1e4 * mixture[:, None, :, 100:101]) > 0
        return jnp.where(swapped & (self.config.sources > 1), bands[:, ::-1], bands)[:, : self.config.sources]


def crossover(sources=2, **fields):
    settings = {"model": CrossoverConfig(sources=sources), "sample_rate": RATE, "segment": 4000}
    return TrainedModel(Description.parse(settings | fields), {})


@pytest.fixture(scope="module")
def separator():
    return jaxsep.Separator(crossover())


@pytest.fixture(scope="module")
def model_file(tmp_path_factory):
    file.save(crossover(), path := tmp_path_factory.mktemp("model") / "crossover.safetensors")
    return path


def duet(seconds, rate=RATE):
    return np.stack([tone(1511.3, seconds, rate, 0.1), tone(223.7, seconds, rate, 0.3)])


def stems_of(separator, audio, rate=RATE, **options):
    return np.stack(list(separator.separate(audio, rate, **options).values()))


@pytest.mark.parametrize("overlap", [0, 0.25, 0.5, 0.75])
@pytest.mark.parametrize("level", [1, 0.01])
def test_parts_keep_their_level_sign_and_stem_with_the_highest_first(separator, overlap, level):
    parts = level * duet(6)
    assert relative_error(stems_of(separator, parts.sum(0), overlap=overlap), parts) < 0.02


@pytest.mark.parametrize("length", [0, 1, 31, 807, 4000, 4001, 131_071])
def test_any_length(separator, length):
    stems = stems_of(separator, audio := noise(length))
    assert stems.shape == (2, length)
    np.testing.assert_allclose(stems.sum(0), audio, atol=1e-6)


@pytest.mark.parametrize("rate", [4000, 22_050, 48_000, 96_000])
def test_any_rate_keeps_the_whole_band(separator, rate):
    parts = duet(1 + 1 / rate, rate)
    parts[0] += tone(0.45 * rate, 1 + 1 / rate, rate, 0.05)
    if rate > RATE:
        parts[0] += tone(3022.6, 1 + 1 / rate, rate, 0.05)  # shows whose the band above the model's is
    stems = stems_of(separator, parts.sum(0), rate)
    np.testing.assert_allclose(stems.sum(0), parts.sum(0), atol=1e-5)
    assert relative_error(stems, parts) < 0.05


@pytest.mark.parametrize(
    "image",
    [
        [[1], [1]],
        [[1, 0.3], [0.4, 1]],
        [[1, 0], [0, 1]],
        [[1, -1], [1, -1]],
        [[1, 0, 0.5, 0, 1, 0.2], [0.3, 1, 0.5, 0, 1, 0]],
    ],
    ids=["mono", "stereo", "hard-panned", "out of phase", "six"],
)
def test_channels_keep_their_image(separator, image):
    parts = duet(2)[:, :, None] * np.float32(image)[:, None]
    assert relative_error(stems_of(separator, parts.sum(0)), parts) < 0.02


def test_silence_stays_silent_and_parts_keep_their_stems_across_it(separator):
    assert not stems_of(separator, np.zeros(9000)).any()
    parts = np.concatenate([duet(1.1), np.zeros((2, 60 * RATE), np.float32)] * 2 + [duet(1.1)], 1)
    stems = stems_of(separator, parts.sum(0))
    assert not stems[:, round(1.11 * RATE) : 61 * RATE].any()
    assert relative_error(stems, parts) < 0.05


def test_a_partial_model_gives_a_residual():
    parts = duet(2)
    stems = jaxsep.Separator(crossover(1, stems=["bass"], residual=True)).separate(parts.sum(0), RATE)
    assert list(stems) == ["bass", "residual"]
    assert relative_error(list(stems.values()), list(parts[::-1])) < 0.02


@pytest.mark.parametrize("name", ["dptnet", "dcunet"])
def test_real_architectures_are_blind_to_level(name):
    separator, audio = jaxsep.Separator(random_model(SMALL[name])), noise(5000)
    stems = stems_of(separator, audio)
    np.testing.assert_allclose(stems.sum(0), audio, atol=1e-5)
    assert relative_error(100 * stems_of(separator, audio / 100), stems) < 1e-3


@pytest.mark.parametrize(
    ("audio", "rate", "message"),
    [
        (noise(2, 1000), RATE, "1000 channels"),
        (np.full(9, np.nan), RATE, "NaN"),
        (noise(9), 44.1, "44.1 Hz"),
        (noise(2, 2, 2), RATE, "time"),
    ],
)
def test_bad_arrays_are_refused(separator, audio, rate, message):
    with pytest.raises(jaxsep.UserError, match=message):
        separator.separate(audio, rate)


@given(
    size=st.integers(1, 40),
    hop=st.integers(1, 40),
    cuts=st.lists(st.integers(0, 200), max_size=5),
    length=st.integers(1, 200),
)
def test_splitting_then_joining_changes_nothing(size, hop, cuts, length):
    x, hop = noise(2, length), min(hop, size)
    joined = chunks.join(chunks.split(np.split(x, sorted(cuts), 1), size, hop), size, hop)
    np.testing.assert_allclose(np.concatenate(list(joined), 1), x, atol=1e-6)


def test_memory_does_not_grow_with_duration(separator, tmp_path):
    peaks = []
    for seconds in (1, 40, 160):
        source = write(tmp_path / f"{seconds}.wav", duet(seconds).sum(0))
        tracemalloc.start()
        separate_file(separator, source, tmp_path / str(seconds))
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[2] < 1.3 * peaks[1]


def test_every_format_is_read_and_a_bad_file_does_not_stop_the_rest(cli, model_file, tmp_path):
    formats = {"a.wav": {"subtype": "PCM_24"}, "a.aiff": {}, "b.flac": {}, "c.mp3": {}, "d é.ogg": {}}
    formats |= {"e.opus": {"format": "OGG", "subtype": "OPUS"}}
    files = [write(tmp_path / name, duet(1).sum(0), **options) for name, options in formats.items()]
    (tmp_path / "notes.wav").write_text("not audio")
    code, _, messages = cli(
        "separate",
        tmp_path / "notes.wav",
        tmp_path / "absent.wav",
        *files,
        "-m",
        model_file,
        "-o",
        tmp_path / "out",
    )
    assert (code, len(messages.splitlines())) == (1, 2)
    assert "notes.wav" in messages and "absent.wav" in messages
    for source, folder in zip(files, ["a", "a-2", "b", "c", "d é", "e"], strict=True):
        stems = sorted((tmp_path / "out" / folder).iterdir())
        assert [(stem.name, soundfile.info(stem).subtype) for stem in stems] == [
            ("source1.wav", "FLOAT"),
            ("source2.wav", "FLOAT"),
        ]
        np.testing.assert_allclose(sum(soundfile.read(stem)[0] for stem in stems), soundfile.read(source)[0], atol=1e-5)


def test_m4a_is_read_or_names_its_extra(separator, tmp_path, monkeypatch):
    av = pytest.importorskip("av")
    with av.open(str(path := tmp_path / "phone.m4a"), "w") as container:
        stream = container.add_stream("aac", rate=RATE, layout="mono")
        frame = av.AudioFrame.from_ndarray(duet(1.024).sum(0)[None], format="fltp", layout="mono")
        frame.sample_rate, frame.pts = RATE, 0
        container.mux([*stream.encode(frame), *stream.encode()])
    low = soundfile.read(separate_file(separator, path, tmp_path)[1])[0]
    assert relative_error(low, duet(1.024)[1]) < 0.1
    monkeypatch.setitem(sys.modules, "av", None)
    with pytest.raises(jaxsep.UserError, match="m4a extra"):
        separate_file(separator, path, tmp_path)


@pytest.mark.parametrize(("name", "codec"), [("a.aac", "aac"), ("a.mov", "aac"), ("a.webm", "libopus")])
def test_other_phone_formats_are_found_in_a_folder_and_read_to_their_end(name, codec, separator, tmp_path):
    av = pytest.importorskip("av")
    with av.open(str(tmp_path / name), "w") as container:
        stream = container.add_stream(codec, rate=48_000, layout="mono")
        frame = av.AudioFrame.from_ndarray(duet(2, 48_000).sum(0)[None], format="fltp", layout="mono")
        frame.sample_rate, frame.pts = 48_000, 0
        container.mux([*stream.encode(frame), *stream.encode()])
    ((path, folder),) = destinations([tmp_path], tmp_path / "stems").items()
    low = soundfile.read(separate_file(separator, path, folder)[1])[0]
    assert 96_000 <= len(low) < 99_000 and low.std() == pytest.approx(duet(1)[1].std(), rel=0.05)


def test_a_dc_offset_is_shared_and_changes_nothing_else(separator):
    mixture = duet(2).sum(0)
    assert relative_error(stems_of(separator, mixture + 0.4) - 0.2, stems_of(separator, mixture)) < 1e-3


def test_integer_formats_share_one_gain_and_say_so(separator, tmp_path, caplog):
    square = np.sign(tone(223.7, 1))  # its low band overshoots full scale
    source = write(tmp_path / "loud.wav", square, subtype="FLOAT")
    floats, integers = (
        np.stack([soundfile.read(stem)[0] for stem in separate_file(separator, source, tmp_path / kind, encoding=kind)])
        for kind in ("wav", "wav16")
    )
    assert np.abs(floats).max() > 1.1 and "lowered by" in caplog.text
    np.testing.assert_allclose(integers, floats / np.abs(floats).max(), atol=1e-4)


def test_an_interruption_leaves_earlier_stems_and_nothing_else(separator, tmp_path):
    earlier = write(tmp_path / "out/source1.wav", noise(10)).read_bytes()

    def interrupt(*_):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        separate_file(separator, write(tmp_path / "a.wav", noise(9000)), tmp_path / "out", progress=interrupt)
    assert [path.read_bytes() for path in (tmp_path / "out").iterdir()] == [earlier]


def test_a_full_disk_is_named_and_leaves_nothing(separator, tmp_path):
    source = write(tmp_path / "a.wav", noise(90_000))
    separate_file(separator, source, tmp_path / "warm")
    with file_size_limit(100_000), pytest.raises(jaxsep.UserError, match="disk full"):
        separate_file(separator, source, tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_an_input_is_never_overwritten(separator, tmp_path):
    with pytest.raises(jaxsep.UserError, match="overwrite the input"):
        separate_file(separator, write(tmp_path / "source1.wav", noise(10)), tmp_path)


def test_parts_that_trade_registers_in_a_rest_are_followed_by_timbre():
    def chunk(bright, dull):
        return np.stack([tone(bright, 1, harmonics=6), tone(dull, 1)])[:, None]

    tracker = Tracker(2, 0, RATE)
    tracker.follow(chunk(440, 330))
    np.testing.assert_array_equal(tracker.follow(chunk(330, 440)[::-1]), chunk(330, 440))
