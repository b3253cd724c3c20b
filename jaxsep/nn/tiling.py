"""Bounding memory: independent rows go through a layer a tile at a time, and only its input is kept."""

from collections.abc import Callable
from functools import partial
from typing import TypeVar

import flax.linen as nn
import jax
from jax import lax
from jax.tree_util import Partial
from jaxtyping import Array, Float

from jaxsep.nn.plan import Plan
from jaxsep.signal.framing import fit_length

ModuleType = TypeVar("ModuleType", bound=type[nn.Module])


def map_tiles(fn: Callable[..., Array], *rows: Float[Array, "row ..."], tile: int, remat: bool) -> Array:
    """`fn(*rows)`, computed on equal tiles of about `tile` rows."""
    count = rows[0].shape[0]
    tiles = max(1, round(count / tile))
    if remat:
        fn = jax.checkpoint(partial(fn), prevent_cse=tiles == 1)
    if tiles == 1:
        return fn(*rows)
    size = -(-count // tiles)
    tiled = [fit_length(x, tiles * size, 0).reshape(tiles, size, *x.shape[1:]) for x in rows]
    return lax.collapse(lax.map(lambda xs: fn(*xs), tiled), 0, 2)[:count]


def apply_tiled(layer: nn.Module, *rows: Float[Array, "row ..."], tile: int, remat: bool, headroom: int = 1) -> Array:
    """`layer(*rows)` for a layer that treats each row on its own, as all do but a batch norm in training.

    A forward pass that keeps nothing for its gradient takes `headroom` tiles at once.
    """
    writes_statistics = layer.is_mutable_collection("batch_stats") and layer.variables.get("batch_stats")
    if layer.is_initializing() or writes_statistics:
        return layer(*rows)
    fn = as_function(layer, *rows)
    return _recomputed(fn, rows, tile, headroom) if remat else map_tiles(fn, *rows, tile=tile, remat=False)


@partial(jax.custom_vjp, nondiff_argnums=(2, 3))
def _recomputed(fn: Partial, rows: tuple[Array, ...], tile: int, headroom: int) -> Array:
    return map_tiles(fn, *rows, tile=headroom * tile, remat=False)


_recomputed.defvjp(
    lambda fn, rows, tile, headroom: (_recomputed(fn, rows, tile, headroom), (fn, rows)),
    lambda tile, _, saved, d_y: jax.vjp(lambda fn, rows: map_tiles(fn, *rows, tile=tile, remat=True), *saved)[1](d_y),
)


def as_function(layer: nn.Module, *example: Array) -> Partial:
    """A bound layer as a pure function that carries its variables, and so can enter any JAX transformation."""
    if layer.is_initializing():
        layer(*example)
    pure, variables = layer.unbind()
    return Partial(pure.apply, variables)


def rematerialised(layer: ModuleType, plan: Plan) -> ModuleType:
    """The layer, recomputed in the backward pass if the plan says so."""
    return nn.remat(layer) if plan.remat else layer


def repeated(layer: ModuleType, times: int) -> ModuleType:
    """A stack of `layer(carry, setting) -> (carry, None)` that is compiled once, whatever its depth."""
    return nn.scan(layer, variable_axes={"params": 0, "batch_stats": 0}, split_rngs={"params": True}, length=times)
