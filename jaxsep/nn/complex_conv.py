"""Complex 2-D convolutions on real arrays, with half a kernel of zeros on each side.

Accelerators use their own convolution. XLA's is slow on a CPU, so there a stride turns into channels, and the
image streams through matrix products a few rows at a time: as tiles in the Fourier domain, which needs a third
of the multiplications, or tap by tap if it is too small or narrow to gain from that.
"""

import math
from collections.abc import Sequence
from functools import cache, partial, reduce
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.tree_util import Partial
from jaxtyping import Array, Bool, Float

from jaxsep.nn.plan import Plan
from jaxsep.nn.windows import map_windows
from jaxsep.signal.framing import fit_length, frame, pad_axis

Image = Float[Array, "batch bin frame 2 channel"]
Kernel = Float[Array, "height width 2 input output"]
Tiles = Float[Array, "strip height column width 2 channel"]
Pair = tuple[int, int]


class LazyImage(NamedTuple):
    """`combine(*parts)`, for a function that takes each pixel on its own, so that the whole need never be held."""

    parts: Sequence[Image]
    combine: Partial


def conv(x: LazyImage, kernel: Kernel, stride: Pair, plan: Plan) -> Image:
    """y[i, j] = sum over u, v of kernel[u, v] x[stride (i, j) + (u, v) - kernel size // 2], for odd sizes."""
    if plan.backend != "cpu":
        return _native(x.combine(*x.parts), kernel, stride, plan)
    phases = jnp.einsum("hswtpio->hwpstio", _phases(kernel, stride))
    axes = [
        _Axis(phases.shape[axis], kernel.shape[axis] // 2, step, 1, (x.parts[0].shape[axis + 1] - 1) // step + 1)
        for axis, step in enumerate(stride)
    ]
    return _stream(x, lax.collapse(phases, 3, 6), axes, plan)


def conv_transpose(y: LazyImage, kernel: Kernel, stride: Pair, plan: Plan) -> Image:
    """x[stride (i, j) + (u, v) - kernel size // 2] += kernel[u, v] y[i, j]: the adjoint of a `conv`."""
    batch, *sizes = y.parts[0].shape[:3]
    sizes = [(size - 1) * step + 1 for size, step in zip(sizes, stride, strict=True)]
    if plan.backend != "cpu":
        x = jax.ShapeDtypeStruct((batch, *sizes, 2, kernel.shape[-1]), jnp.float32)
        adjoint = kernel.swapaxes(-1, -2) * jnp.array([1.0, -1.0])[:, None, None]
        return jax.linear_transpose(lambda x: _native(x, adjoint, stride, plan), x)(y.combine(*y.parts))[0]
    axes = []
    for axis, step in enumerate(stride):
        centre = kernel.shape[axis] // 2
        kernel = pad_axis(kernel, -centre % step, 0, axis)  # so that the centre starts a stride
        taps = -(-kernel.shape[axis] // step)
        axes.append(_Axis(taps, taps - 1 + -centre // step, 1, step, sizes[axis]))
    phases = jnp.einsum("hswtpio->hwpisto", _phases(kernel, stride)[::-1, :, ::-1])
    return _stream(y, lax.collapse(phases, 4), axes, plan)


def _as_real(kernel: Kernel) -> Float[Array, "height width 2 input 2 output"]:
    re, im = jnp.unstack(kernel, axis=2)
    return jnp.stack([jnp.stack([re, im], -2), jnp.stack([-im, re], -2)], 2)


def _native(x: Image, kernel: Kernel, stride: Pair, plan: Plan) -> Image:
    real = _as_real(kernel).reshape(*kernel.shape[:2], 2 * kernel.shape[3], -1)
    y = lax.conv_general_dilated(
        lax.collapse(x, 3).astype(plan.precision),
        real.astype(plan.precision),
        stride,
        [(size // 2, size // 2) for size in kernel.shape[:2]],
        dimension_numbers=("NHWC", "HWIO", "NHWC"),
        precision=plan.matmul_precision,
    )
    return y.astype(jnp.float32).reshape(*y.shape[:3], 2, -1)


def _phases(kernel: Kernel, stride: Pair) -> Float[Array, "height phase width phase 2 input output"]:
    for axis in (1, 0):
        kernel = frame(pad_axis(kernel, 0, stride[axis] - 1, axis), stride[axis], stride[axis], axis)
    return kernel


class _Axis(NamedTuple):
    """A correlation of stride 1 along one axis, each of whose positions stands for several pixels."""

    taps: int
    before: int
    """Pixels of zeros before the input."""
    reads: int
    """Input pixels in a position."""
    writes: int
    """Output pixels in a position."""
    size: int
    """Output pixels in all."""


def _stream(x: LazyImage, kernel: Kernel, axes: Sequence[_Axis], plan: Plan) -> Image:
    (batch, bins), (down, across) = x.parts[0].shape[:2], axes
    taps = down.taps, across.taps
    positions = [-(-axis.size // axis.writes) for axis in axes]
    if batch * math.prod(positions) < 512 or kernel.shape[-1] < 8:
        tile = min(positions[0], 32) + taps[0] - 1, positions[1] + taps[1] - 1
        at_once, multiply = -(-4096 // math.prod(tile)), Partial(partial(_tap_by_tap, plan), _as_real(kernel))
    else:
        tile, at_once = (24, 1) if across.taps == 1 else (1, 24) if down.taps == 1 else (8, 8), 160
        to_inputs, to_weights, from_products = _fourier_matrices(tile, taps)
        weights = plan.einsum("mq,qio->mio", to_weights, lax.collapse(kernel, 0, 3))
        multiply = Partial(partial(_on_spectra, plan, to_inputs, from_products), weights)
    height, width = tile[0] - down.taps + 1, tile[1] - across.taps + 1
    strips, columns = -(-positions[0] // height), -(-positions[1] // width)
    steps = max(1, round(batch * strips / -(-at_once // columns)))

    def convolve(combine: Partial, multiply: Partial, parts: list[Array], exist: Bool[Array, "strip row"]) -> Array:
        pixels = pad_axis(jnp.where(exist[..., None, None, None], combine(*parts), 0), across.before, 0, 2)
        pixels = fit_length(pixels, (columns * width + across.taps - 1) * across.reads, 2)
        tiles = frame(pixels, tile[1] * across.reads, width * across.reads, axis=2)
        tiles = tiles.reshape(len(exist), tile[0], down.reads, columns, tile[1], across.reads, 2, -1)
        y = multiply(lax.collapse(jnp.einsum("nhscwtpi->nhcwpsti", tiles), 5))
        y = y.reshape(len(exist), height, columns, width, 2, down.writes, across.writes, -1)
        y = jnp.einsum("nhcwpsto->nhscwtpo", y)
        return lax.collapse(lax.collapse(y, 3, 6), 1, 3)[:, :, : across.size]

    def table(size: int, hop: int, before: int, limit: int) -> Array:
        """The rows of each strip, numbered through the batch."""
        example, strip = np.divmod(np.arange(batch * strips + -(batch * strips) % steps)[:, None], strips)
        rows = hop * strip + np.arange(size) - before
        rows = np.where((rows >= 0) & (rows < limit), limit * example + rows, limit * batch)
        return jnp.asarray(rows.reshape(steps, -1, size))

    reads = table(tile[0] * down.reads, height * down.reads, down.before, bins)
    writes = table(height * down.writes, height * down.writes, 0, down.size)
    parts = [lax.collapse(part, 0, 2) for part in x.parts]
    y = map_windows(Partial(convolve, x.combine, multiply), parts, reads, writes, batch * down.size)
    return y.reshape(batch, -1, *y.shape[1:])


def _tap_by_tap(plan: Plan, kernel: Float[Array, "height width 2 input 2 output"], tiles: Tiles) -> Array:
    (down, across), (_, rows, _, frames, *_) = kernel.shape[:2], tiles.shape
    weights = jnp.einsum("hwpiqo->pihwqo", kernel).reshape(2 * kernel.shape[3], -1)
    products = plan.einsum("ni,io->no", tiles.reshape(-1, len(weights)), weights)
    products = products.reshape(-1, rows, frames, down, across, 2 * kernel.shape[-1])
    products = reduce(jnp.add, (products[:, u : u + rows - down + 1, :, u] for u in range(down)))
    return reduce(jnp.add, (products[:, :, v : v + frames - across + 1, v] for v in range(across)))


def _on_spectra(plan: Plan, to_inputs: Array, from_products: Array, weights: Array, tiles: Tiles) -> Array:
    strips, _, columns, *_ = tiles.shape
    tiles = jnp.einsum("nhcwpi->hwpnci", tiles).reshape(to_inputs.shape[1], strips * columns, -1)
    products = plan.einsum("mni,mio->mno", plan.einsum("mq,qni->mni", to_inputs, tiles), weights)
    y = plan.einsum("hqm,mno->hqno", from_products, products)
    return jnp.einsum("hqnco->nhcqo", y.reshape(*y.shape[:2], strips, columns, -1))


@cache
def _fourier_matrices(tile: Pair, taps: Pair) -> tuple[Array, Array, Array]:
    """Real B, G and A for which A (G kernel * B tile) is the valid part of their complex correlation.

    Each Fourier bin takes three real products, by Gauss's rule: with k1 = (a + b) c, k2 = a (d - c) and
    k3 = b (c + d), the product (a + ib)(c + id) is k1 - k3 + i (k1 + k2).
    """

    def waves(sign: int, lengths: list[int]) -> np.ndarray:
        along = (np.outer(range(n), range(length)) / n for n, length in zip(tile, lengths, strict=True))
        return np.kron(*(np.exp(sign * 2j * np.pi * turns) for turns in along))

    def real(matrix: np.ndarray) -> np.ndarray:
        return np.kron(matrix.real, np.eye(2)) + np.kron(matrix.imag, [[0, -1], [1, 0]])

    bins = math.prod(tile)
    per_bin = partial(np.kron, np.eye(bins))
    valid = [size - count + 1 for size, count in zip(tile, taps, strict=True)]
    return (
        per_bin([[1, 1], [1, 0], [0, 1]]) @ real(waves(-1, list(tile))),
        per_bin([[1, 0], [-1, 1], [1, 1]]) @ real(waves(1, list(taps))),
        (real(waves(1, valid).T / bins) @ per_bin([[1, 0, -1], [1, 1, 0]])).reshape(valid[0], -1, 3 * bins),
    )
