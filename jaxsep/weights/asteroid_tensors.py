"""Where each of Asteroid's tensors lies in a jaxsep variable tree.

Each function here yields NumPy views into the tree, under Asteroid's names and in its shapes. Export
copies the views out and import adds into them, so one table serves both directions.
"""

from collections.abc import Callable, Iterator
from typing import Any

import jax
import numpy as np

from jaxsep.models.base import ModelConfig, Variables
from jaxsep.models.convtasnet import ConvTasNetConfig
from jaxsep.models.dcunet import LEVELS, DCUNetConfig
from jaxsep.models.dprnn import DPRNNConfig
from jaxsep.models.dptnet import DPTNetConfig

Tree = dict[str, Any]
Views = Iterator[tuple[str, np.ndarray]]

_NORM_NAMES = {"gain": "weight", "bias": "bias", "mean": "running_mean", "variance": "running_var"}


def views(config: ModelConfig, variables: Variables) -> dict[str, np.ndarray]:
    """Asteroid's tensors as views of NumPy `variables`. An LSTM's two biases are views of the same one."""
    return dict(_TABLES[config.name](config, _merge(variables["params"], variables.get("batch_stats", {}))))


def _merge(params: Tree, statistics: Tree) -> Tree:
    return params | {
        name: _merge(params[name], node) if isinstance(node, dict) else node for name, node in statistics.items()
    }


def _select(tree: Tree, index: Any) -> Tree:
    return jax.tree.map(lambda leaf: leaf[index], tree)


def _dense(name: str, layer: Tree, spatial_axes: int = 0) -> Views:
    yield f"{name}.weight", layer["kernel"].T[(..., *[None] * spatial_axes)]
    if "bias" in layer:
        yield f"{name}.bias", layer["bias"]


def _norm(name: str, layer: Tree) -> Views:
    names = _NORM_NAMES if "mean" in layer else {"gain": "gamma", "bias": "beta"}
    yield from ((f"{name}.{theirs}", layer[ours]) for ours, theirs in names.items())


def _slope(name: str, parent: Tree, activation: str) -> Views:
    if activation in parent:
        yield f"{name}.weight", parent[activation]["slope"]


def _lstm(name: str, layer: Tree) -> Views:
    for suffix, kernel, bias in zip(("l0", "l0_reverse"), layer["kernel"], layer["bias"], strict=False):
        hidden = len(bias) // 4
        yield f"{name}.weight_ih_{suffix}", kernel[:-hidden].T
        yield f"{name}.weight_hh_{suffix}", kernel[-hidden:].T
        yield from ((f"{name}.bias_{kind}_{suffix}", bias) for kind in ("ih", "hh"))


def _tasnet(tree: Tree) -> Views:
    yield "encoder.filterbank._filters", tree["encoder"]["filters"][:, None]
    yield "decoder.filterbank._filters", tree["head"]["decoder"]["filters"][:, None]
    yield from _slope("enc_activation", tree, "encoder_activation")
    yield from _slope("masker.output_act", tree["head"], "mask")


def _bottleneck(tree: Tree) -> Views:
    yield from _norm("masker.bottleneck.0", tree["norm"])
    yield from _dense("masker.bottleneck.1", tree["bottleneck"], 1)


def _dual_path_head(tree: Tree) -> Views:
    gated = tree["head"]["gated"]
    split = gated["split"]["kernel"]
    yield from _slope("masker.first_out.0", tree["paths"], "activation")
    yield from _dense("masker.first_out.1", {"kernel": split[:-1], "bias": split[-1]}, 2)
    yield from _dense("masker.net_out.0", gated["value"], 1)
    yield from _dense("masker.net_gate.0", gated["gate"], 1)


def _dptnet(config: DPTNetConfig, tree: Tree) -> Views:
    yield from _tasnet(tree)
    if "widen" in tree:
        yield from _dense("masker.input_layer", tree["widen"])
    yield from _norm("masker.in_norm", tree["norm"])
    for repeat in range(config.repeats):
        for index, path in enumerate(("intra", "inter")):
            name, layer = (
                f"masker.layers.{repeat}.{index}",
                _select(tree["paths"]["repeats"][path]["layer"], repeat),
            )
            yield f"{name}.mha.in_proj_weight", layer["attention"]["qkv"]["kernel"].T
            yield f"{name}.mha.in_proj_bias", layer["attention"]["qkv"]["bias"]
            yield from _dense(f"{name}.mha.out_proj", layer["attention"]["output"])
            yield from _norm(f"{name}.norm_mha", layer["attention_norm"])
            yield from _lstm(f"{name}.recurrent", layer["lstm"])
            yield from _slope(f"{name}.activation", layer["output"], "activation")
            yield from _dense(f"{name}.linear", layer["output"])
            yield from _norm(f"{name}.norm_ff", layer["norm"])
    yield from _dual_path_head(tree)


def _dprnn(config: DPRNNConfig, tree: Tree) -> Views:
    yield from _tasnet(tree)
    yield from _bottleneck(tree)
    for repeat in range(config.repeats):
        for path, half in _select(tree["paths"]["repeats"], repeat).items():
            name = f"masker.net.{repeat}.{path}"
            yield from _lstm(f"{name}_RNN.rnn", half["layer"]["lstm"])
            yield from _dense(f"{name}_linear", half["layer"]["output"])
            yield from _norm(f"{name}_norm", half["norm"])
    yield from _dual_path_head(tree)
    yield from _dense("masker.mask_net", tree["head"]["output"], 1)


def _convtasnet(config: ConvTasNetConfig, tree: Tree) -> Views:
    yield from _tasnet(tree)
    yield from _bottleneck(tree)
    for number in range(config.repeats * config.blocks):
        name, block = f"masker.TCN.{number}", _select(tree["blocks"], number)
        yield from _dense(f"{name}.shared_block.0", block["expand"], 1)
        yield from _slope(f"{name}.shared_block.1", block, "expand_activation")
        yield from _norm(f"{name}.shared_block.2", block["expand_norm"])
        depthwise = f"{name}.shared_block.3{'.0' if config.causal else ''}"
        yield f"{depthwise}.weight", block["depthwise"]["kernel"].T[:, None]
        yield f"{depthwise}.bias", block["depthwise"]["bias"]
        yield from _slope(f"{name}.shared_block.4", block, "activation")
        yield from _norm(f"{name}.shared_block.5", block["norm"])
        yield from _dense(f"{name}.res_conv", _select(block["output"], np.s_[..., : config.bottleneck]), 1)
        if config.skip:
            yield from _dense(f"{name}.skip_conv", _select(block["output"], np.s_[..., config.bottleneck :]), 1)
    yield from _slope("masker.mask_net.0", tree, "activation")
    yield from _dense("masker.mask_net.1", tree["head"]["output"], 1)


def _dcunet(config: DCUNetConfig, tree: Tree) -> Views:
    depth = len(LEVELS[config.architecture])
    stages = [(f"encoder{index}", f"encoders.{index}", "conv") for index in range(depth)]
    stages += [(f"decoder{depth - 1 - index}", f"decoders.{index}", "deconv") for index in range(depth - 1)]
    for ours, theirs, operation in [*stages, ("output", "output_layer", "0")]:
        stage, axes = tree[ours], "hwio->oihw" if operation == "conv" else "hwio->iohw"
        for part, module in enumerate(("re_module", "im_module")):
            yield f"masker.{theirs}.{operation}.{module}.weight", np.einsum(axes, stage["kernel"][:, :, part])
            if "bias" in stage:
                yield f"masker.{theirs}.{operation}.{module}.bias", stage["bias"][part]
            else:
                half = {name: np.split(both, 2)[part] for name, both in stage["norm"].items()}
                yield from _norm(f"masker.{theirs}.norm.{module}", half)


_TABLES: dict[str, Callable[[Any, Tree], Views]] = {
    "convtasnet": _convtasnet,
    "dcunet": _dcunet,
    "dprnn": _dprnn,
    "dptnet": _dptnet,
}
