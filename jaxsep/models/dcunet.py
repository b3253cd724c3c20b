"""The deep complex U-Net (Choi et al., 2019): a complex mask on a spectrogram."""

import math
from collections.abc import Callable, Sequence
from typing import Literal, NamedTuple, Self

import flax.linen as nn
import jax
import jax.numpy as jnp
import pydantic
from jax import lax
from jax.tree_util import Partial
from jaxtyping import Array, Complex, Float

from jaxsep.models.base import Mixture, Model, ModelConfig, Sources
from jaxsep.nn.complex_conv import Image, LazyImage, Pair, conv, conv_transpose
from jaxsep.nn.linear import scaled
from jaxsep.nn.norms import Norm
from jaxsep.nn.plan import Plan
from jaxsep.schema import Count
from jaxsep.signal.framing import fit_length
from jaxsep.signal.stft import tight_istft, tight_stft


class _Level(NamedTuple):
    channels: int
    kernel: Pair
    stride: Pair


def _levels(channels: Sequence[int], kernels: Sequence[Pair], time_strides: Sequence[int]) -> list[_Level]:
    """Every level but those with a one-dimensional kernel halves the frequency axis."""
    return [
        _Level(width, kernel, (1 if 1 in kernel else 2, step))
        for width, kernel, step in zip(channels, kernels, time_strides, strict=True)
    ]


_TWENTY = [(7, 1), (1, 7)] + [(7, 5)] * 2 + [(5, 3)] * 6, [1, 1] + [2, 1] * 4
LEVELS = {
    "mini": _levels([4, 8, 16], [(7, 5)] * 2 + [(5, 3)], [2] * 3),
    "DCUNet-10": _levels([32] + [64] * 4, [(7, 5)] * 2 + [(5, 3)] * 3, [2] * 4 + [1]),
    "DCUNet-16": _levels([32] * 2 + [64] * 6, [(7, 5)] * 3 + [(5, 3)] * 5, [2, 1] * 4),
    "DCUNet-20": _levels([32] * 2 + [64] * 7 + [90], *_TWENTY),
    "Large-DCUNet-20": _levels([45] * 2 + [90] * 7 + [128], *_TWENTY),
}


class DCUNetConfig(ModelConfig):
    name: str = "dcunet"
    architecture: Literal["mini", "DCUNet-10", "DCUNet-16", "DCUNet-20", "Large-DCUNet-20"] = "Large-DCUNet-20"
    fft: Count = 1024
    kernel: Count = 1024
    """The length of the STFT's window."""
    stride: Count = 256
    mask: Literal["tanh", "sigmoid", "linear"] = "tanh"
    """Bounds the mask's magnitude (tanh), or its real and imaginary parts (sigmoid)."""
    fit_frames: Literal["pad", "trim"] = "pad"
    """How the number of frames is brought to one that the strides divide."""

    def total_stride(self, axis: int) -> int:
        return math.prod(level.stride[axis] for level in LEVELS[self.architecture])

    @pydantic.model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.fft % (2 * self.total_stride(0)):
            raise ValueError(f"{self.architecture} needs an fft that is a multiple of {2 * self.total_stride(0)}")
        if not self.stride <= self.kernel <= self.fft:
            raise ValueError("stride, kernel and fft must not decrease, in that order")
        return self


class _Pending(NamedTuple):
    """An image with its batch norm and activation, which each reader applies. Only this is kept for gradients."""

    image: Image
    norm: tuple[Float[Array, "2 channel"], Float[Array, "2 channel"]] | None = None
    """The scale and the shift."""


def _activate(norms: Sequence[tuple[Array, Array] | None], *parts: Array) -> Array:
    pairs = zip(norms, parts, strict=True)
    return jnp.concatenate([nn.leaky_relu(scaled(x, norm[0]) + norm[1]) if norm else x for norm, x in pairs], -1)


class _Stage(nn.Module):
    """A complex convolution of its inputs' channels, then a batch norm on each part, or else a bias."""

    operation: Callable[..., Image]
    level: _Level
    plan: Plan
    normalised: bool = True

    @nn.compact
    def __call__(self, *inputs: _Pending) -> _Pending:
        def convolve(kernel: Array, x: LazyImage) -> Image:
            return self.operation(x, kernel, self.level.stride, self.plan)

        image = LazyImage([x.image for x in inputs], Partial(_activate, [x.norm for x in inputs]))
        channels = sum(x.image.shape[-1] for x in inputs)
        init = nn.initializers.variance_scaling(2 / 3, "fan_in", "uniform")
        kernel = self.param("kernel", init, (*self.level.kernel, 2, channels, self.level.channels))
        y = (jax.checkpoint(convolve) if self.plan.remat else convolve)(kernel, image)
        if not self.normalised:
            re, im = self.param("bias", nn.initializers.zeros, y.shape[-2:])
            return _Pending(y + jnp.stack([re - im, re + im]))  # each real convolution's bias, through the product
        scale, shift = Norm("bN", self.plan, name="norm").affine(lax.collapse(y, 3))
        return _Pending(y, (scale.reshape(2, -1), shift.reshape(2, -1)))


class DCUNet(Model):
    config: DCUNetConfig

    @nn.compact
    def __call__(self, mixture: Mixture) -> Sources:
        c, time = self.config, mixture.shape[-1]
        spectra = tight_stft(fit_length(mixture.squeeze(1), max(time, c.kernel)), c.fft, c.kernel, c.stride)
        frames, multiple = spectra.shape[1], c.total_stride(1)
        fitted = frames + (1 - frames) % multiple if c.fit_frames == "pad" else frames - (frames - 1) % multiple
        image = jnp.stack([spectra.real, spectra.imag], -1).swapaxes(1, 2)[..., None]
        mask = _bound(self._u_net(fit_length(image, fitted, 2)), c.mask)
        mask = fit_length(jnp.einsum("bkfs->bsfk", mask), frames, 2)
        return fit_length(tight_istft(mask * spectra[:, None], c.kernel, c.stride), time)[:, :, None]

    @nn.nowrap
    def _u_net(self, image: Image) -> Image:
        levels, large = LEVELS[self.config.architecture], self.config.architecture.startswith("Large")
        encoded = [_Pending(image)]
        for index, level in enumerate(levels):
            encoded.append(_Stage(conv, level, self.plan, name=f"encoder{index}")(encoded[-1]))
        inputs = [encoded.pop()]
        for index in reversed(range(1, len(levels))):
            level = levels[index]._replace(channels=90 if large else levels[index - 1].channels)
            inputs = [
                _Stage(conv_transpose, level, self.plan, name=f"decoder{index}")(*inputs),
                encoded.pop(),
            ]
        last = levels[0]._replace(channels=self.config.sources)
        return _Stage(conv_transpose, last, self.plan, normalised=False, name="output")(*inputs).image


def _bound(x: Image, kind: str) -> Complex[Array, "batch bin frame source"]:
    if kind == "tanh":
        # Rescaling the vector keeps its phase without an arctangent, whose gradient is undefined at zero.
        power = jnp.square(x).sum(-2, keepdims=True)
        x *= jnp.tanh(jnp.sqrt(power + 1e-8)) * lax.rsqrt(power + 1e-16)
    return lax.complex(*jnp.unstack(nn.sigmoid(x) if kind == "sigmoid" else x, axis=-2))
