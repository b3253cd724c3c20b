"""Normalisation layers, under the names that Asteroid gives them."""

import math
from functools import partial
from typing import Literal

import flax.linen as nn
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Float

from jaxsep.nn.linear import scaled
from jaxsep.nn.plan import Plan

NormName = Literal["gLN", "cLN", "cgLN", "fgLN", "bN"]


class Norm(nn.Module):
    """(x - mean) / sqrt(variance + epsilon), then a gain and a bias for each feature.

    The statistics of one example are taken over:

    - gLN: everything (Luo and Mesgarani, 2019);
    - cLN: the features of each frame;
    - cgLN: the features of all frames so far;
    - fgLN: the frames of each feature;
    - bN: the frames of each feature in the whole batch, on all devices. Training, which is when the
      "batch_stats" collection is mutable, keeps running averages. They are used at all other times.
    """

    kind: NormName
    plan: Plan

    def __call__(self, x: Float[Array, "batch ... feature"]) -> Float[Array, "batch ... feature"]:
        scale, shift = self.affine(x)
        return scaled(x, scale) + shift

    @nn.compact
    def affine(self, x: Float[Array, "batch ... feature"]) -> tuple[Array, Array]:
        """The scale and shift that normalise `x`, for layers that fold them into their own weights."""
        gain = self.param("gain", nn.initializers.ones, x.shape[-1:])
        bias = self.param("bias", nn.initializers.zeros, x.shape[-1:])
        mean, variance = self._batch_moments(x) if self.kind == "bN" else _example_moments(x, self.kind)
        gain = jnp.broadcast_to(gain, (*mean.shape[:-1], len(gain)))
        scale = scaled(gain, lax.rsqrt(variance + (1e-5 if self.kind == "bN" else 1e-8)))
        return scale, bias - scaled(scale, mean)

    def _batch_moments(self, x: Array) -> tuple[Array, Array]:
        running_mean = self.variable("batch_stats", "mean", jnp.zeros, x.shape[-1:])
        running_variance = self.variable("batch_stats", "variance", jnp.ones, x.shape[-1:])
        if self.is_initializing() or not self.is_mutable_collection("batch_stats"):
            return running_mean.value, running_variance.value
        axes, count = tuple(range(x.ndim - 1)), math.prod(x.shape[:-1])
        average = partial(lax.pmean, axis_name=self.plan.batch_axis or ())
        mean = average(x.mean(axes))
        variance = average(jnp.square(x - lax.stop_gradient(mean)).mean(axes))
        count *= lax.axis_size(self.plan.batch_axis or ())
        running_mean.value += 0.1 * (mean - running_mean.value)
        running_variance.value += 0.1 * (variance * (count / max(count - 1, 1)) - running_variance.value)
        return mean, variance


def _example_moments(x: Array, kind: NormName) -> tuple[Array, Array]:
    frames = tuple(range(1, x.ndim - 1))
    axes = {"gLN": (*frames, -1), "fgLN": frames}.get(kind, (-1,))
    mean = x.mean(axes, keepdims=True)
    variance = jnp.square(x - lax.stop_gradient(mean)).mean(axes, keepdims=True)
    if kind != "cgLN":
        return mean, variance
    so_far = jnp.arange(1, x.shape[-2] + 1)[:, None]
    running_mean, running_square = (y.cumsum(-2) / so_far for y in (mean, variance + mean**2))
    return running_mean, jnp.maximum(running_square - running_mean**2, 0)
