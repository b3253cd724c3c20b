"""What every architecture has in common."""

from dataclasses import field
from typing import Annotated, Any, Literal, Self

import flax.linen as nn
import jax
import jax.numpy as jnp
from jaxtyping import Array, Float
from pydantic import Field, model_validator

from jaxsep.nn.plan import Plan, default_plan
from jaxsep.schema import Count, Section

Mixture = Float[Array, "batch channel time"]
Sources = Float[Array, "batch source channel time"]
Wiener = Literal["none", "single", "multi"]
Variables = dict[str, Any]

MAX_SOURCES = 64
LEVEL = 0.1
"""The RMS to which training and separation scale each mixture before a model sees it."""


class ModelConfig(Section):
    """An architecture's settings. Subclasses give `name` a default, under which they are registered."""

    name: str
    sources: Annotated[Count, Field(le=MAX_SOURCES)] = 2

    @property
    def channels(self) -> int:
        """How many audio channels the model takes at once."""
        return 1

    @property
    def wiener(self) -> Wiener:
        """The filter that separation applies to the model's estimates, unless told otherwise."""
        return "none"


class StftConfig(ModelConfig):
    """For a model that works on Hann-windowed spectra."""

    fft: Annotated[Count, Field(multiple_of=2)] = 1024
    stride: Count = 512

    @model_validator(mode="after")
    def _invertible(self) -> Self:
        if 2 * self.stride > self.fft:
            raise ValueError(f"windows must overlap by half or more; set stride to {self.fft // 2} or less")
        return self


class Model(nn.Module):
    """A separator: `__call__` maps a `Mixture` to its `Sources`.

    Subclasses annotate `config` with their own `ModelConfig`.
    """

    config: ModelConfig
    plan: Plan = field(default_factory=default_plan)


def initialise(module: Model, key: Array) -> Variables:
    """Fresh variables. They do not depend on the input's length."""
    return dict(module.lazy_init(key, jax.ShapeDtypeStruct((1, module.config.channels, 4096), jnp.float32)))


def variable_shapes(module: Model) -> Variables:
    """The tree that `initialise` returns, without computing it."""
    return jax.eval_shape(lambda: initialise(module, jax.random.key(0)))


def level_gain(mixture: Mixture) -> Float[Array, "batch 1 1"]:
    """The gain that brings each mixture to `LEVEL`; 1 for silence."""
    rms = jnp.sqrt(jnp.square(mixture).mean((-2, -1), keepdims=True))
    return LEVEL / jnp.where(rms > 0, rms, LEVEL)
