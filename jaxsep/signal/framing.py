"""Overlapping frames and their transpose, from reshapes and slices: no gather and no scatter."""

import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Shaped


def pad_axis(x: Array, before: int, after: int, axis: int) -> Array:
    """Add zeros to the ends of one axis. A negative amount crops."""
    amounts = [(0, 0, 0)] * x.ndim
    amounts[axis] = (before, after, 0)
    return lax.pad(x, jnp.zeros((), x.dtype), amounts)


def fit_length(x: Array, length: int, axis: int = -1) -> Array:
    """Crop or zero-fill the end of one axis."""
    return pad_axis(x, 0, length - x.shape[axis], axis)


def frame(x: Shaped[Array, "..."], size: int, hop: int, axis: int = -1) -> Shaped[Array, "..."]:
    """Replace `axis` by two, [frame, size]. A tail that fills no frame is dropped.

    >>> frame(jnp.arange(7), size=3, hop=2).tolist()
    [[0, 1, 2], [2, 3, 4], [4, 5, 6]]
    """
    axis %= x.ndim
    frames, shifts = (x.shape[axis] - size) // hop + 1, -(-size // hop)
    x = fit_length(x, (frames + shifts - 1) * hop, axis)
    hops = x.reshape(*x.shape[:axis], frames + shifts - 1, hop, *x.shape[axis + 1 :])
    shifted = [lax.slice_in_dim(hops, shift, shift + frames, axis=axis) for shift in range(shifts)]
    return fit_length(jnp.concatenate(shifted, axis + 1), size, axis + 1)


def overlap_add(x: Shaped[Array, "..."], hop: int, axis: int = -2) -> Shaped[Array, "..."]:
    """Sum the two axes [frame, size] that start at `axis` into one. The transpose of `frame`.

    >>> overlap_add(jnp.ones((3, 3), int), hop=2).tolist()
    [1, 1, 2, 1, 2, 1, 1]
    """
    axis %= x.ndim
    frames, size = x.shape[axis : axis + 2]
    shifts = -(-size // hop)
    pieces = jnp.split(fit_length(x, shifts * hop, axis + 1), shifts, axis + 1)
    first, *rest = (pad_axis(piece, shift, shifts - 1 - shift, axis) for shift, piece in enumerate(pieces))
    joined = lax.collapse(sum(rest, first), axis, axis + 2)
    return fit_length(joined, (frames - 1) * hop + size, axis)
