"""Models to and from Asteroid 0.7.0's files."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import jax
import numpy as np

from jaxsep.errors import UserError, import_extra
from jaxsep.models.base import ModelConfig
from jaxsep.models.dcunet import DCUNetConfig
from jaxsep.signal.stft import hann, tight_stft
from jaxsep.storage import PathLike, atomic
from jaxsep.weights.asteroid_tensors import views
from jaxsep.weights.torch_file import read_torch_file
from jaxsep.weights.trained import Description, TrainedModel


@dataclass(frozen=True)
class _Architecture:
    name: str
    """Asteroid's class."""
    options: dict[str, tuple[str, Any]]
    """For each of its options, our setting and Asteroid's default."""
    fixed: dict[str, tuple[Any, ...]] = field(default_factory=dict)
    """Options of which only these values, all meaning the same, are supported."""


def _tasnet(filters: int, encoder_activation: str | None, mask: str, repeats: int) -> dict[str, tuple[str, Any]]:
    return {
        "n_src": ("sources", None),
        "n_filters": ("filters", filters),
        "kernel_size": ("kernel", 16),
        "stride": ("stride", 8),
        "encoder_activation": ("encoder_activation", encoder_activation),
        "norm_type": ("norm", "gLN"),
        "mask_act": ("mask", mask),
        "n_repeats": ("repeats", repeats),
    }


_FREE = {"fb_name": ("free", "FreeFB")}
_DUAL_PATH = {
    "chunk_size": ("chunk", 100),
    "hop_size": ("hop", None),
    "bidirectional": ("bidirectional", True),
}
_ARCHITECTURES = {
    "convtasnet": _Architecture(
        "ConvTasNet",
        _tasnet(512, None, "sigmoid", 3)
        | {
            "n_blocks": ("blocks", 8),
            "bn_chan": ("bottleneck", 128),
            "hid_chan": ("hidden", 512),
            "skip_chan": ("skip", 128),
            "conv_kernel_size": ("taps", 3),
            "causal": ("causal", False),
        },
        dict(_FREE),
    ),
    "dprnn": _Architecture(
        "DPRNNTasNet",
        _tasnet(64, None, "sigmoid", 6) | _DUAL_PATH | {"bn_chan": ("bottleneck", 128), "hid_size": ("hidden", 128)},
        {**_FREE, "rnn_type": ("LSTM", "lstm"), "num_layers": (1,), "dropout": (0,), "use_mulcat": (False,)},
    ),
    "dptnet": _Architecture(
        "DPTNet",
        _tasnet(64, "relu", "relu", 6)
        | _DUAL_PATH
        | {"n_heads": ("heads", 4), "ff_hid": ("hidden", 256), "ff_activation": ("activation", "relu")},
        {**_FREE, "dropout": (0,)},
    ),
    "dcunet": _Architecture(
        "DCUNet",
        {
            "n_src": ("sources", 1),
            "architecture": ("architecture", None),
            "stft_n_filters": ("fft", 1024),
            "stft_kernel_size": ("kernel", 1024),
            "stft_stride": ("stride", 256),
            "mask_bound": ("mask", "tanh"),
            "fix_length_mode": ("fit_frames", "pad"),
        },
    ),
}

# Asteroid's other spellings of our settings' values.
_SPELLINGS: dict[str, dict[Any, Any]] = {
    "encoder_activation": {None: "linear"},
    "mask": {None: "linear", "UBD": "linear", "BDT": "tanh", "BDSS": "sigmoid"},
    "norm": {"GlobLN": "gLN", "ChanLN": "cLN", "CumLN": "cgLN", "FeatsGlobLN": "fgLN", "BatchNorm": "bN"},
    "skip": {None: 0},
    "fit_frames": {None: "pad"},
}


def import_file(path: PathLike, sample_rate: int | None = None, seconds: float = 3.0) -> TrainedModel:
    """Read a `pytorch_model.bin` or `best_model.pth`, without PyTorch and without running code from it.

    `sample_rate` is for old files, which lack it. `seconds` is the length of a chunk when separating.
    """
    contents = read_torch_file(Path(path))
    try:
        return from_asteroid(contents, sample_rate, seconds)
    except UserError as error:
        raise UserError(f"{path}: {error}") from None


def from_asteroid(contents: Any, sample_rate: int | None = None, seconds: float = 3.0) -> TrainedModel:
    """Convert what an Asteroid model's `serialize()` returns."""
    if not (
        isinstance(contents, Mapping)
        and isinstance(contents.get("model_name"), str)
        and all(isinstance(contents.get(key), Mapping) for key in ("model_args", "state_dict"))
    ):
        raise UserError("not an Asteroid model; save one with torch.save(model.serialize(), path)")
    options, tensors = dict(contents["model_args"]), dict(contents["state_dict"])
    stored_rate = options.pop("sample_rate", None)
    if not (rate := sample_rate or stored_rate) or not isinstance(rate, int | float):
        raise UserError("the file does not record its sample rate; give it with --sample-rate")
    settings = _settings(contents["model_name"], options)
    description = Description.parse(
        {
            "model": settings,
            "sample_rate": rate,
            "segment": round(seconds * rate),
            "residual": settings["sources"] == 1,
        }
    )
    return TrainedModel(description, _variables(description, tensors))


def _settings(class_name: str, options: dict[str, Any]) -> dict[str, Any]:
    known = {architecture.name: name for name, architecture in _ARCHITECTURES.items()}
    if class_name not in known:
        raise UserError(f"Asteroid's {class_name} is not supported, only {', '.join(known)}")
    architecture = _ARCHITECTURES[known[class_name]]
    settings: dict[str, Any] = {"name": known[class_name]}
    for option, (setting, default) in architecture.options.items():
        value = options.pop(option, default)
        settings[setting] = _SPELLINGS.get(setting, {}).get(value, value) if isinstance(value, str | None) else value
    if settings.get("causal") and settings["norm"] != "cgLN":
        settings["norm"] = "cLN"  # as Asteroid does
    as_filters = dict.fromkeys(("in_chan", "out_chan"), (None, settings.get("filters")))
    for option, value in options.items():
        if isinstance(value, np.ndarray) or value not in (architecture.fixed | as_filters).get(option, ()):
            raise UserError(f"the option {option}={value!r:.60} of {class_name} is not supported")
    return settings


def _variables(description: Description, tensors: dict[str, Any]) -> dict[str, Any]:
    config, shapes = description.model, description.variable_shapes()
    if sum(leaf.size for leaf in jax.tree.leaves(shapes)) > 2 * sum(math.prod(np.shape(x)) for x in tensors.values()):
        raise UserError("its model_args describe a far larger model than its tensors do")
    variables = jax.tree.map(lambda leaf: np.zeros(leaf.shape, np.float32), shapes)
    for name, view in views(config, variables).items():
        if name not in tensors or np.shape(tensors[name]) != view.shape:
            raise UserError(f"its model_args call for a tensor {name} of shape {view.shape}, which it lacks")
        view += np.asarray(tensors.pop(name), np.float32)
    buffers = _stft_buffers(config)
    for name, tensor in tensors.items():
        expected = buffers.get(name)
        standard = (
            expected is not None and np.shape(tensor) == expected.shape and np.allclose(tensor, expected, atol=1e-4)
        )
        if not (standard or str(name).endswith("num_batches_tracked")):
            raise UserError(f"the tensor {name} is not part of the standard model, so it is not supported")
    return variables


def _stft_buffers(config: ModelConfig) -> dict[str, np.ndarray]:
    """Asteroid stores its STFT as filters, which are the transform's impulse responses."""
    if not isinstance(config, DCUNetConfig):
        return {}
    responses = np.asarray(tight_stft(jax.numpy.eye(config.kernel), config.fft, config.kernel, config.stride)).T
    buffers = {
        "_filters": np.concatenate([responses.real, responses.imag]),
        "torch_window": np.sqrt(hann(config.kernel)),
    }
    return {f"{side}.filterbank.{name}": buffers[name] for side in ("encoder", "decoder") for name in buffers}


def asteroid_model(config: ModelConfig) -> tuple[str, dict[str, Any]]:
    """The name of Asteroid's class for a config, and its arguments."""
    if config.name not in _ARCHITECTURES:
        raise UserError(f"Asteroid has no {config.name} model, only {', '.join(_ARCHITECTURES)}")
    architecture = _ARCHITECTURES[config.name]
    options = {option: getattr(config, setting) for option, (setting, _) in architecture.options.items()}
    return architecture.name, options | ({"mask_bound": None} if options.get("mask_bound") == "linear" else {})


def to_asteroid(model: TrainedModel) -> dict[str, Any]:
    """What Asteroid's `from_pretrained` takes. Needs PyTorch."""
    name, options = asteroid_model(config := model.description.model)
    torch = import_extra("torch", "torch", "Exporting to Asteroid")
    tensors = views(config, jax.tree.map(np.asarray, model.variables)) | _stft_buffers(config)
    state = {name: torch.tensor(x * (".bias_hh_" not in name)).contiguous() for name, x in tensors.items()}
    counters = [name.replace("running_mean", "num_batches_tracked") for name in state if "running_mean" in name]
    return {
        "model_name": name,
        "model_args": options | {"sample_rate": model.description.sample_rate},
        "state_dict": state | {name: torch.tensor(0) for name in counters},
        "infos": {"exported_by": "jaxsep"},
    }


def export_file(model: TrainedModel, path: PathLike) -> None:
    contents = to_asteroid(model)
    with atomic(path) as scratch, scratch.open("wb") as file:
        import_extra("torch", "torch", "Exporting to Asteroid").save(contents, file)
