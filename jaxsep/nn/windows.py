"""Streaming through overlapping windows of rows, so that only the input, the output and their gradients are whole."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
from jax import lax
from jax.tree_util import Partial
from jaxtyping import Array, Float, Int

Rows = Float[Array, "row ..."]
Table = Int[Array, "step *window"]
"""Row numbers for each step. One past the last row stands for a row that does not exist."""


@partial(jax.custom_vjp, nondiff_argnums=(4,))
def map_windows(fn: Partial, xs: Sequence[Rows], reads: Table, writes: Table, length: int) -> Rows:
    """y[writes[t]] = fn([x[reads[t]] for x in xs], whether those rows exist), for each step t."""

    def step(y: Rows, at: tuple[Array, Array]) -> tuple[Rows, None]:
        return y.at[at[1]].set(fn(*_read(xs, at[0])), mode="drop"), None

    row = jax.eval_shape(lambda: fn(*_read(xs, reads[0]))).shape[writes.ndim - 1 :]
    return lax.scan(step, _zeros((length, *row), after=xs[0]), (reads, writes))[0]


def _read(xs: Sequence[Rows], rows: Array) -> tuple[list[Array], Array]:
    return [x.take(rows, 0, mode="clip") for x in xs], rows < len(xs[0])


def _zeros(shape: tuple[int, ...], after: Array) -> Array:
    """XLA's CPU scheduler would allocate plain zeros for every layer at the start."""
    return jnp.full(shape, 0 * after[(0,) * after.ndim])


def _backward(length: int, saved: Any, d_y: Rows) -> tuple[Partial, list[Rows], None, None]:
    fn, xs, reads, writes = saved

    def step(sums: Any, at: tuple[Array, Array]) -> tuple[Any, None]:
        windows, exist = _read(xs, at[0])
        _, pull = jax.vjp(lambda fn, windows: fn(windows, exist), fn, windows)
        d_fn, d_windows = pull(d_y.take(at[1], 0, fill_value=0))
        d_xs = [d_x.at[at[0]].add(more, mode="drop") for d_x, more in zip(sums[1], d_windows, strict=True)]
        return (jax.tree.map(jnp.add, sums[0], d_fn), d_xs), None

    zeros = jax.tree.map(lambda x: _zeros(x.shape, after=d_y), (fn, list(xs)))
    (d_fn, d_xs), _ = lax.scan(step, zeros, (reads, writes))
    return d_fn, d_xs, None, None


map_windows.defvjp(lambda *arguments: (map_windows(*arguments), arguments[:4]), _backward)
