"""Dual-path processing (Luo, Chen and Yoshioka, 2020): a long sequence as a grid of overlapping chunks."""

from collections.abc import Callable

import flax.linen as nn
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Float

from jaxsep.nn.activations import Activation
from jaxsep.nn.linear import Dense
from jaxsep.nn.plan import Plan
from jaxsep.nn.tiling import apply_tiled, repeated
from jaxsep.signal.framing import frame, overlap_add, pad_axis

Grid = Float[Array, "batch row step feature"]
PathFactory = Callable[..., nn.Module]
"""Called with `name`, "intra" or "inter", it makes a layer from grid to grid that runs along the steps."""


def along_rows(layer: nn.Module, x: Grid, plan: Plan) -> Grid:
    """Apply a layer over [sequence, time, feature] to every row of a grid."""
    y = apply_tiled(layer, lax.collapse(x, 0, 2), tile=plan.tile, remat=plan.remat, headroom=4)
    return y.reshape(*x.shape[:3], y.shape[-1])


class _Repeat(nn.Module):
    make_path: PathFactory

    @nn.compact
    def __call__(self, x: Grid, _: None) -> tuple[Grid, None]:
        for name in ("intra", "inter"):
            x = self.make_path(name=name)(x).swapaxes(1, 2)
        return x, None


class DualPath(nn.Module):
    """Chunk, run within and across chunks `repeats` times, and overlap-add.

    The papers project each chunk before the overlap-add. That is linear, so `GatedSplit` does it after,
    on fewer frames. The result's last feature is the overlap-add of ones, which carries the bias.
    """

    make_path: PathFactory
    repeats: int
    chunk: int
    hop: int

    @nn.compact
    def __call__(self, x: Float[Array, "batch frame feature"]) -> Float[Array, "batch frame feature+1"]:
        grid = frame(pad_axis(x, self.chunk, self.chunk, 1), self.chunk, self.hop, axis=1)
        grid, _ = repeated(_Repeat, self.repeats)(self.make_path, name="repeats")(grid, None)
        grid = Activation("prelu", name="activation")(grid)
        merged = [overlap_add(part, self.hop, axis=1) for part in (grid, jnp.ones_like(grid[..., :1]))]
        return jnp.concatenate(merged, -1)[:, self.chunk : self.chunk + x.shape[1]]


class GatedSplit(nn.Module):
    """Project the result of `DualPath` to each source, and pass it through a gate that they share."""

    sources: int
    features: int
    plan: Plan

    @nn.compact
    def __call__(self, x: Float[Array, "frame input"]) -> Float[Array, "frame source feature"]:
        x = Dense(self.sources * self.features, self.plan, use_bias=False, name="split")(x)
        x = x.reshape(-1, self.sources, self.features)
        value, gate = (Dense(self.features, self.plan, name=name)(x) for name in ("value", "gate"))
        return jnp.tanh(value) * nn.sigmoid(gate)
