"""Parity with Asteroid, and weights that move in and out of it."""

import copy
import json
import subprocess
import sys
from dataclasses import replace
from functools import partial

import jax
import numpy as np
import pytest
from support import noise, relative_error

import jaxsep
from jaxsep.models import build
from jaxsep.nn.plan import PLANS
from jaxsep.weights import asteroid as convert
from jaxsep.weights.asteroid_tensors import views

torch = pytest.importorskip("torch")
models = pytest.importorskip("asteroid.models")
pytestmark = pytest.mark.filterwarnings("ignore:DPTransformer input dim")

ACTIVATIONS = ["linear", "relu", "prelu", "leaky_relu", "sigmoid", "tanh", "gelu", "swish"]
MASKS = ["softmax", "relu", "prelu", "sigmoid", "gelu"]
NORMS = ["gLN", "bN", "cLN", "fgLN", "cgLN"]


def draw(name, seed):
    """A random model with perturbed weights and statistics. Seeds 0 to 4 cover every norm."""
    rng = np.random.default_rng([seed, len(name)])
    torch.manual_seed(seed)

    def between(low, high):
        return int(rng.integers(low, high + 1))

    kernel, chunk = between(2, 24), between(6, 20)
    options = {
        "n_src": between(2, 4),
        "n_filters": between(6, 20),
        "kernel_size": kernel,
        "stride": between(1, kernel),
    }
    options |= {"n_repeats": between(1, 2), "encoder_activation": str(rng.choice(ACTIVATIONS))}
    options |= {"mask_act": MASKS[seed], "norm_type": NORMS[seed]}
    dual_path = options | {"chunk_size": chunk, "hop_size": between(3, chunk), "bidirectional": seed != 2}
    if name == "DPTNet":
        options = dual_path | {
            "n_heads": between(1, 4),
            "ff_hid": between(4, 12),
            "ff_activation": ACTIVATIONS[seed + 1],
        }
    elif name == "DPRNNTasNet":
        options = dual_path | {
            "bn_chan": between(4, 12),
            "hid_size": between(4, 12),
            "norm_type": NORMS[seed % 4],
        }
    elif name == "ConvTasNet":
        options |= {
            "n_blocks": between(2, 9),
            "bn_chan": between(4, 12),
            "hid_chan": between(4, 12),
            "causal": seed == 4,
        }
        options |= {
            "skip_chan": 0 if seed == 2 else between(4, 12),
            "conv_kernel_size": [3, 5, 3, 1, 2][seed],
        }
    else:
        architecture, fft = [
            ("Large-DCUNet-20", 512),
            ("DCUNet-10", 64),
            ("DCUNet-16", 512),
            ("DCUNet-20", 512),
            ("mini", 48),
        ][seed]
        options = {"architecture": architecture, "n_src": between(1, 3), "stft_n_filters": fft}
        options |= {"stft_kernel_size": fft - 5 * (seed % 2), "stft_stride": fft // between(2, 5)}
        options |= {
            "fix_length_mode": "trim" if seed == 4 else "pad",
            "mask_bound": ["tanh", "tanh", "sigmoid", None, "tanh"][seed],
        }
    model = getattr(models, name)(**options).eval()
    with torch.no_grad():
        for key, tensor in model.state_dict().items():
            if tensor.is_floating_point() and ("filterbank" not in key or name != "DCUNet"):
                tensor.mul_(1 + 0.2 * torch.rand_like(tensor)).add_(
                    0.05 * torch.randn_like(tensor) * (tensor.ndim == 1)
                )
    return model, noise(2, 1, between(1300, 1600) if name == "DCUNet" else between(300, 500), seed=seed)


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("name", ["DPTNet", "DPRNNTasNet", "ConvTasNet", "DCUNet"])
def test_outputs_gradients_and_round_trip(name, seed):
    theirs, mixture = draw(name, seed)
    ours = convert.from_asteroid(theirs.serialize())
    exported = convert.to_asteroid(ours)
    back, original = models.BaseModel.from_pretrained(exported).state_dict(), theirs.state_dict()
    for key, tensor in original.items():
        if "bias_ih" in key:
            tensor = tensor + original[key.replace("bias_ih", "bias_hh")]
        torch.testing.assert_close(
            back[key], tensor * ("bias_hh" not in key), rtol=0, atol=1e-6 * ("filterbank" in key)
        )

    training = seed == 1  # batch norms then use, and update, their statistics
    config, plan = ours.description.model, replace(PLANS["cpu"], tile=7, working_set=4000)

    @jax.jit
    @partial(jax.grad, has_aux=True)
    def differentiate(params, mixture, direction):
        variables = ours.variables | {"params": params}
        sources, statistics = build(config, plan).apply(variables, mixture, mutable=["batch_stats"] * training)
        return (sources[:, :, 0] * direction).sum(), (sources[:, :, 0], statistics)

    def gradient_error(mixture):
        reference = copy.deepcopy(theirs).train(training)
        expected = reference(torch.tensor(mixture))
        direction = noise(*expected.shape, seed=1)
        (expected * torch.tensor(direction)).sum().backward()
        gradients, (sources, statistics) = differentiate(ours.variables["params"], mixture, direction)
        assert relative_error(sources, expected.detach().numpy()) < 1e-4
        found = views(config, jax.tree.map(np.asarray, ours.variables | statistics | {"params": gradients}))
        for key in (key for key in found if "running_" in key):
            np.testing.assert_allclose(found[key], reference.state_dict()[key], rtol=1e-3, atol=1e-5)
        wanted = {key: p.grad.numpy() for key, p in reference.named_parameters() if p.grad is not None}
        return relative_error({key: found[key] for key in wanted}, wanted)

    # An input that lands within rounding of a ReLU's kink has two right gradients, so one of three may differ.
    assert np.median([gradient_error(np.roll(mixture, shift, -1)) for shift in (0, 37, 101)]) < 1e-3


@pytest.mark.parametrize("legacy", [False, True])
def test_import_without_pytorch_then_export(legacy, tmp_path, cli):
    theirs, mixture = draw("DPTNet", 0)
    contents = theirs.serialize()
    contents["infos"] |= {"si_sdr": np.float64(11.5), "epochs": np.int64(3)}
    torch.save(contents, tmp_path / "best_model.pth", _use_new_zipfile_serialization=not legacy)
    without_torch = "import sys; sys.modules['torch'] = None; from jaxsep.cli import main; main()"
    subprocess.run(
        [sys.executable, "-c", without_torch, "import", "best_model.pth", "-o", "m.safetensors"],
        cwd=tmp_path,
        check=True,
    )
    assert cli("export", tmp_path / "m.safetensors", "-o", tmp_path / "out.bin", "--format", "asteroid")[0] == 0
    served = models.BaseModel.from_pretrained(str(tmp_path / "out.bin"))
    torch.testing.assert_close(served(torch.tensor(mixture)), theirs(torch.tensor(mixture)))
    assert served.sample_rate == jaxsep.load(tmp_path / "m.safetensors").sample_rate == 8000


class Payload:
    def __init__(self, marker):
        self.marker = marker

    def __reduce__(self):
        return open, (str(self.marker), "w")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda file, folder: file["infos"].update(x=Payload(folder / "ran")), "refusing to load .*open"),
        (lambda file, _: file["model_args"].update(rnn_type="GRU"), "rnn_type='GRU'"),
        (lambda file, _: file["model_args"].update(fb_name="STFTFB"), "fb_name"),
        (lambda file, _: file["model_args"].update(novelty=1), "novelty"),
        (lambda file, _: file["model_args"].update(hid_size=3), "call for a tensor"),
        (lambda file, _: file["model_args"].update(hid_size=10**5), "far larger"),
        (lambda file, _: file["model_args"].pop("sample_rate"), "--sample-rate"),
        (lambda file, _: file["state_dict"].update(extra=torch.ones(1)), "tensor extra"),
        (lambda file, _: file.update(model_name="SuDORMRFNet"), "SuDORMRFNet is not supported"),
        (lambda file, _: file.pop("model_args"), "not an Asteroid model"),
    ],
)
def test_import_refuses(change, message, tmp_path):
    contents = draw("DPRNNTasNet", 0)[0].serialize()
    change(contents, tmp_path)
    torch.save(contents, tmp_path / "model.bin")
    with pytest.raises(jaxsep.UserError, match=message):
        convert.import_file(tmp_path / "model.bin")
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("legacy", [False, True])
def test_truncated_files_are_named(legacy, tmp_path):
    torch.save(
        draw("ConvTasNet", 0)[0].serialize(),
        path := tmp_path / "model.bin",
        _use_new_zipfile_serialization=not legacy,
    )
    whole = path.read_bytes()
    for length in (0, 10, len(whole) // 2, len(whole) - 30):
        path.write_bytes(whole[:length])
        with pytest.raises(jaxsep.UserError, match=r"model\.bin is truncated"):
            convert.import_file(path)


def test_step_benchmark_runs_beside_asteroid(cli):
    code, out, _ = cli(
        "bench", "step", "quickstart", "data.segment=2000", "--against", "asteroid", "--runs", "1", "--json"
    )
    result = json.loads(out)
    assert code == 0
    assert result["ratios"]["training"] == result["asteroid"]["training_seconds"] / result["jaxsep"]["training_seconds"]
    assert result["asteroid"]["parameters"] >= result["jaxsep"]["parameters"]
