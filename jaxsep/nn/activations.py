"""Activation functions by name."""

from collections.abc import Callable
from functools import partial
from typing import Literal

import flax.linen as nn
import jax.numpy as jnp
from jaxtyping import Array, Float

ActivationName = Literal["linear", "relu", "prelu", "leaky_relu", "sigmoid", "tanh", "gelu", "swish"]
MaskName = Literal[ActivationName, "softmax"]

_FIXED: dict[str, Callable[[Array], Array]] = {
    "linear": lambda x: x,
    "relu": nn.relu,
    "leaky_relu": nn.leaky_relu,
    "sigmoid": nn.sigmoid,
    "tanh": jnp.tanh,
    "gelu": partial(nn.gelu, approximate=False),
    "swish": nn.swish,
}


class Activation(nn.Module):
    """An activation. Only "prelu" has a parameter, one slope, and only "softmax" uses the axis."""

    kind: MaskName
    axis: int = -1

    @nn.compact
    def __call__(self, x: Float[Array, "..."]) -> Float[Array, "..."]:
        if self.kind == "prelu":
            return jnp.where(x > 0, x, x * self.param("slope", nn.initializers.constant(0.25), (1,)))
        return nn.softmax(x, self.axis) if self.kind == "softmax" else _FIXED[self.kind](x)
