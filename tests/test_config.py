import numpy as np
import pytest

import jaxsep
from jaxsep.training.config_files import load_config
from jaxsep.training.optimizer import OptimizerConfig

TEXT = "base: dptnet\noptimizer:\n  lr: 1e-3\ntrain: {steps: 2e4}\ndata:\n  path: C:\\Müsik\n  pieces: [01, no, 1e3]\n"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_config_as_windows_saves_it(encoding, tmp_path):
    (path := tmp_path / "dptnet.yaml").write_text(TEXT, encoding, newline="\r\n")
    config = load_config(path, ["model.repeats=2", "train.patience=null", "data.exclude=[a, b c]"])
    assert (config.optimizer.lr, config.train.steps, config.train.patience) == (0.001, 20_000, None)
    assert (config.data.path, config.data.pieces, config.data.exclude) == (
        "C:\\Müsik",
        ("01", "no", "1e3"),
        ("a", "b c"),
    )
    assert (config.model.repeats, config.model.hidden) == (2, 256)


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("train.step=3", "train: unknown key 'step'; did you mean 'steps'"),
        ("model.strid=3", "did you mean 'stride'"),
        ("sed=3", "did you mean 'seed'"),
        ("model.name=dptnt", "did you mean 'dptnet'"),
        ("loss.name=sisdr", "did you mean 'si_sdr'"),
        ("loss.options.floor=1", "floor"),
        ("train.steps=-1", "train.steps: .*greater than 0"),
        ("optimizer.lr=nan", "optimizer.lr"),
        ("model.stride=64", "set kernel to 64"),
        ("model={name: blstm, stride: 1024}", "set stride to 512 or less"),
        ("data.stems=[vocals]", "set model.sources"),
        ("steps", "KEY=VALUE"),
    ],
)
def test_mistakes_are_named(override, message):
    with pytest.raises(jaxsep.UserError, match=message):
        load_config("dptnet", [override])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("seed: 1\nseed: 2", "line 2.*twice"),
        ("train:\n\tsteps: 1", "line 2"),
        ("", "keys and values"),
        ("base: mine", "own base"),
    ],
)
def test_bad_files_are_named(text, message, tmp_path):
    (tmp_path / "mine.yaml").write_text(text)
    with pytest.raises(jaxsep.UserError, match=message):
        load_config(tmp_path / "mine.yaml")


def test_another_model_drops_the_bases_settings():
    model = load_config("dprnn", ["model.name=dcunet"]).model
    assert (model.stride, model.sources) == (256, 4)


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        (
            {"schedule": "exponential", "warmup": 4, "decay": 0.5, "decay_steps": 10},
            {0: 0.25, 3: 1, 13: 1, 14: 0.5, 24: 0.25},
        ),
        ({"schedule": "cosine"}, {0: 1, 50: 0.505, 100: 0.01}),
        ({"schedule": "plateau"}, {0: 1, 100: 1}),
    ],
)
def test_schedules(settings, expected):
    rate = OptimizerConfig(lr=1, **settings).rate(steps=100)
    np.testing.assert_allclose([rate(step) for step in expected], list(expected.values()), rtol=1e-5)
