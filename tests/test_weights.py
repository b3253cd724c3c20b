import json
import subprocess
import sys

import jax
import numpy as np
import pytest
import safetensors.numpy
from hypothesis import given
from hypothesis import strategies as st
from support import FIXTURES, SMALL, assert_same, noise, random_model, relative_error

import jaxsep
from jaxsep.models import build
from jaxsep.weights import file, stablehlo
from jaxsep.weights.loading import load_model


def output(model, mixture):
    return jax.jit(build(model.description.model).apply)(model.variables, mixture)


@pytest.mark.parametrize(("dtype", "error"), [("float32", 0), ("float16", 1e-3), ("bfloat16", 1e-2)])
def test_round_trip(dtype, error, tmp_path):
    model = random_model(SMALL["dcunet"], stems=["alto", "tenor"])
    file.save(model, tmp_path / "m.safetensors", dtype)
    loaded = load_model(tmp_path / "m.safetensors")
    assert loaded.description == model.description
    assert relative_error(loaded.variables, model.variables) <= error
    assert_same(loaded.variables["batch_stats"], model.variables["batch_stats"])


def rewritten(path, **changes):
    with safetensors.safe_open(FIXTURES / "dptnet-v1.safetensors", "numpy") as original:
        metadata = original.metadata() | changes
    safetensors.numpy.save_file(safetensors.numpy.load_file(FIXTURES / "dptnet-v1.safetensors"), path, metadata)
    return path


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"format_version": "2"}, "upgrade jaxsep"),
        ({"format": "pt"}, "not written by jaxsep"),
        ({"model": json.dumps(SMALL["dptnet"] | {"hidden": 10**6})}, "should be"),
        ({"model": json.dumps({"name": "mine"})}, "unknown model 'mine'"),
        ({"stems": json.dumps(["../x", "y"])}, "stems"),
        ({"segment": "{"}, "damaged"),
    ],
)
def test_a_wrong_file_gets_one_line(changes, message, tmp_path, cli):
    code, _, messages = cli("separate", "a.wav", "-m", rewritten(tmp_path / "m.safetensors", **changes))
    assert (code, len(messages.splitlines())) == (1, 1)
    assert message in messages and "m.safetensors" in messages


@given(share=st.floats(0, 0.9999))
def test_any_truncation_is_refused(share, tmp_path_factory):
    whole = (FIXTURES / "dptnet-v1.safetensors").read_bytes()
    (path := tmp_path_factory.mktemp("cut") / "m.safetensors").write_bytes(whole[: int(share * len(whole))])
    with pytest.raises(jaxsep.UserError, match="truncated"):
        load_model(path)


@pytest.mark.parametrize("path", sorted(FIXTURES.glob("*-v1.safetensors")), ids=lambda path: path.stem)
def test_weight_format_1_gives_the_output_it_gave(path):
    expected, model = np.load(FIXTURES / "outputs-v1.npz"), load_model(path)
    stereo, config = np.concatenate([expected["mixture"], expected["mixture"][..., ::-1]], 1), model.description.model
    assert relative_error(output(model, stereo[:, : config.channels]), expected[config.name]) < 1e-4


def test_a_weight_file_loads_without_orbax():
    script = "import sys, jaxsep; sys.modules['orbax'] = None; print(jaxsep.load(sys.argv[1]).sources)"
    result = subprocess.run(
        [sys.executable, "-c", script, FIXTURES / "dptnet-v1.safetensors"], capture_output=True, text=True
    )
    assert result.stdout == "('source1', 'source2')\n"


def test_a_chosen_checkpoint_is_exported(cli, tmp_path):
    path = tmp_path / "m.safetensors"
    assert cli("export", FIXTURES / "run-v1", "--step", 1, "-o", path)[0] == 0
    assert_same(load_model(path).variables, load_model(FIXTURES / "run-v1/checkpoints/1").variables)
    assert relative_error(load_model(path).variables, load_model(FIXTURES / "run-v1").variables) > 0
    assert "only at [1, 2]" in cli("export", FIXTURES / "run-v1", "--step", 5, "-o", path)[2]


def test_stablehlo_runs_at_any_batch_size_without_jaxsep(tmp_path):
    mixture = noise(3, 1, 500)
    models = {name: random_model(SMALL[name]) for name in ("convtasnet", "dcunet", "dptnet", "harmonic")}
    for name, model in models.items():
        stablehlo.export_file(model, tmp_path / name, samples=500)
    np.save(tmp_path / "mixture.npy", mixture)
    script = """if True:
        import sys, pathlib, jax, numpy as np
        sys.modules["jaxsep"] = sys.modules["flax"] = None
        for name in sys.argv[1:]:
            exported = jax.export.deserialize(bytearray(pathlib.Path(name).read_bytes()))
            assert exported.platforms == ("cpu", "cuda", "tpu")
            assert jax.eval_shape(exported.call, np.zeros((17, 1, 500), "float32")).shape == (17, 2, 1, 500)
            np.save(name, exported.call(np.load("mixture.npy")))
    """
    subprocess.run([sys.executable, "-c", script, *models], cwd=tmp_path, check=True)
    for name, model in models.items():
        assert relative_error(np.load(tmp_path / f"{name}.npy"), output(model, mixture)) < 1e-4
