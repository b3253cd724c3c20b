"""Complex 2-D convolutions on real arrays, with half a kernel of zeros on each side.

Accelerators use their own convolution. XLA's is slow on a CPU, so there the work is put as matrix
products: on tiles in the Fourier domain, which needs a third of the multiplications, or, for a layer that
is too small or narrow to gain from that, on patches.
"""

import math
from functools import cache, partial

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Float

from jaxsep.nn.plan import Plan
from jaxsep.nn.tiling import map_tiles
from jaxsep.signal.framing import fit_length, frame, pad_axis

Image = Float[Array, "batch bin frame 2 channel"]
Kernel = Float[Array, "height width 2 input output"]
Pair = tuple[int, int]

_TILES_AT_ONCE = 128


def conv(x: Image, kernel: Kernel, stride: Pair, plan: Plan) -> Image:
    """y[i, j] = sum over u, v of kernel[u, v] x[stride (i, j) + (u, v) - kernel size // 2]."""
    for axis in (1, 2):
        x = pad_axis(x, kernel.shape[axis - 1] // 2, kernel.shape[axis - 1] // 2, axis)
    if plan.backend != "cpu":
        return _native(x, kernel, stride, plan)
    narrow, small = min(kernel.shape[3:]) < 8, math.prod(x.shape[:3]) < 2048 * math.prod(stride)
    return (_on_patches if narrow or small else _on_spectra)(x, kernel, stride, plan)


def conv_transpose(y: Image, kernel: Kernel, stride: Pair, plan: Plan) -> Image:
    """x[stride (i, j) + (u, v) - kernel size // 2] += kernel[u, v] y[i, j]: the adjoint of a `conv`."""
    bins, frames = ((size - 1) * step + 1 for size, step in zip(y.shape[1:3], stride, strict=True))
    x = jax.ShapeDtypeStruct((y.shape[0], bins, frames, 2, kernel.shape[-1]), y.dtype)
    adjoint = kernel.swapaxes(-1, -2) * jnp.array([1.0, -1.0])[:, None, None]
    return jax.linear_transpose(lambda x: conv(x, adjoint, stride, plan), x)(y)[0]


def _as_real(kernel: Kernel) -> Float[Array, "height width 2 input 2 output"]:
    re, im = jnp.unstack(kernel, axis=2)
    return jnp.stack([jnp.stack([re, im], -2), jnp.stack([-im, re], -2)], 2)


def _native(x: Image, kernel: Kernel, stride: Pair, plan: Plan) -> Image:
    real = _as_real(kernel).reshape(*kernel.shape[:2], 2 * kernel.shape[3], -1)
    y = lax.conv_general_dilated(
        lax.collapse(x, 3).astype(plan.precision),
        real.astype(plan.precision),
        stride,
        "VALID",
        dimension_numbers=("NHWC", "HWIO", "NHWC"),
        precision=plan.matmul_precision,
    )
    return y.astype(jnp.float32).reshape(*y.shape[:3], 2, -1)


def _patches(x: Image, size: Pair, hop: Pair) -> Float[Array, "batch row height column width 2 channel"]:
    return frame(frame(x, size[1], hop[1], axis=2), size[0], hop[0], axis=1)


def _on_patches(x: Image, kernel: Kernel, stride: Pair, plan: Plan) -> Image:
    patches = _patches(x, (kernel.shape[0], kernel.shape[1]), stride)
    return plan.einsum("brhcwpi,hwpiqo->brcqo", patches, _as_real(kernel))


def _on_spectra(x: Image, kernel: Kernel, stride: Pair, plan: Plan) -> Image:
    # A stride turns into channels: each phase of the input meets its own phase of the kernel.
    taps = [-(-size // step) for size, step in zip(kernel.shape, stride, strict=False)]
    outputs = [(x.shape[axis + 1] - kernel.shape[axis]) // stride[axis] + 1 for axis in (0, 1)]
    tile = [1 if count == 1 else 24 if 1 in taps else 8 for count in taps]
    valid = [size - count + 1 for size, count in zip(tile, taps, strict=True)]
    rows, columns = (-(-size // count) for size, count in zip(outputs, valid, strict=True))
    span, hop = ((sizes[0] * stride[0], sizes[1] * stride[1]) for sizes in (tile, valid))
    to_inputs, to_weights, from_products = _fourier_matrices(tuple(tile), tuple(taps))

    kernel = fit_length(fit_length(kernel, taps[0] * stride[0], 0), taps[1] * stride[1], 1)
    kernel = kernel.reshape(taps[0], stride[0], taps[1], stride[1], *kernel.shape[2:])
    kernel = jnp.einsum("hswtpio->hwpstio", kernel).reshape(to_weights.shape[1], -1, kernel.shape[-1])
    weights = plan.einsum("mq,qio->mio", to_weights, kernel)

    def convolve(strips: Float[Array, "strip height frame 2 channel"]) -> Array:
        tiles = frame(strips, span[1], hop[1], axis=2)
        tiles = tiles.reshape(-1, tile[0], stride[0], columns, tile[1], stride[1], *x.shape[3:])
        tiles = jnp.einsum("nhscwtpi->hwpncsti", tiles).reshape(to_inputs.shape[1], -1, weights.shape[1])
        products = plan.einsum("mni,mio->mno", plan.einsum("mq,qni->mni", to_inputs, tiles), weights)
        y = plan.einsum("qm,mno->qno", from_products, products).reshape(*valid, 2, -1, columns, weights.shape[2])
        return lax.collapse(jnp.einsum("hwpnco->nhcwpo", y), 2, 4)[:, :, : outputs[1]]

    x = fit_length(fit_length(x, (rows - 1) * hop[0] + span[0], 1), (columns - 1) * hop[1] + span[1], 2)
    strips = lax.collapse(frame(x, span[0], hop[0], axis=1), 0, 2)
    y = map_tiles(convolve, strips, tile=-(-_TILES_AT_ONCE // columns), remat=plan.remat)
    return y.reshape(x.shape[0], -1, *y.shape[2:])[:, : outputs[0]]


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
        real(waves(1, valid).T / bins) @ per_bin([[1, 0, -1], [1, 1, 0]]),
    )
