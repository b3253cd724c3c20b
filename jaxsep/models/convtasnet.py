"""Conv-TasNet (Luo and Mesgarani, 2019), with the defaults of Sarkar's thesis."""

from typing import Annotated, Self

import flax.linen as nn
import jax.numpy as jnp
import pydantic
from jaxtyping import Array, Float, Int

from jaxsep.models.tasnet import Features, Frames, Masks, TasNet, TasNetConfig
from jaxsep.nn.activations import Activation, MaskName
from jaxsep.nn.depthwise import Depthwise
from jaxsep.nn.linear import Dense
from jaxsep.nn.norms import Norm
from jaxsep.nn.plan import Plan
from jaxsep.nn.tiling import rematerialised, repeated
from jaxsep.schema import Count, Natural
from jaxsep.signal.framing import pad_axis

Streams = Float[Array, "batch frame bottleneck+skip"]
"""The residual stream and the sum of skips, side by side, so that one product updates both."""


class ConvTasNetConfig(TasNetConfig):
    name: str = "convtasnet"
    filters: Count = 512
    kernel: Count = 20
    stride: Count = 10
    mask: MaskName = "relu"
    repeats: Count = 3
    blocks: Annotated[Count, pydantic.Field(le=20)] = 9
    bottleneck: Count = 128
    hidden: Count = 512
    skip: Natural = 128
    """The width of the skip connections. With 0, the mask is made from the residual stream."""
    taps: Count = 3
    causal: bool = False

    @pydantic.model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.causal and self.norm not in ("cLN", "cgLN"):
            raise ValueError(f"{self.norm} looks ahead; a causal model needs norm cLN or cgLN")
        if not self.causal and self.taps % 2 == 0:
            raise ValueError("taps must be odd unless the model is causal")
        return self


class _Block(nn.Module):
    config: ConvTasNetConfig
    plan: Plan

    @nn.compact
    def __call__(self, streams: Streams, dilation: Int[Array, ""]) -> tuple[Streams, None]:
        c, plan = self.config, self.plan
        h = Dense(c.hidden, plan, name="expand")(streams[..., : c.bottleneck])
        h = Norm(c.norm, plan, name="expand_norm")(Activation("prelu", name="expand_activation")(h))
        h = Depthwise(c.taps, 2 ** (c.blocks - 1), c.causal, name="depthwise")(h, dilation)
        h = Norm(c.norm, plan, name="norm")(Activation("prelu", name="activation")(h))
        return streams + Dense(c.bottleneck + c.skip, plan, name="output")(h), None


class ConvTasNet(TasNet):
    config: ConvTasNetConfig

    def features(self, frames: Frames) -> Features:
        c, plan = self.config, self.plan
        x = Dense(c.bottleneck, plan, name="bottleneck")(Norm(c.norm, plan, name="norm")(frames))
        dilations = jnp.tile(2 ** jnp.arange(c.blocks), c.repeats)
        blocks = repeated(rematerialised(_Block, plan), len(dilations))(c, plan, name="blocks")
        streams, _ = blocks(pad_axis(x, 0, c.skip, -1), dilations)
        return Activation("prelu", name="activation")(streams[..., c.bottleneck :] if c.skip else streams)

    @staticmethod
    def masks(config: ConvTasNetConfig, plan: Plan, features: Float[Array, "frame feature"]) -> Masks:
        x = Dense(config.sources * config.filters, plan, name="output")(features)
        return Activation(config.mask, axis=-2, name="mask")(x.reshape(-1, config.sources, config.filters))
