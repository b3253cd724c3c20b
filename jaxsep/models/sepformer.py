"""SepFormer (Subakan et al., 2021): dual paths of plain transformers."""

from functools import partial
from typing import Literal, Self

import flax.linen as nn
import numpy as np
import pydantic
from jaxtyping import Array, Float

from jaxsep.models.tasnet import DualPathConfig, Features, Frames, Masks, TasNet
from jaxsep.nn.activations import Activation, ActivationName, MaskName
from jaxsep.nn.attention import SelfAttention
from jaxsep.nn.dual_path import DualPath, GatedSplit, Grid, along_rows
from jaxsep.nn.linear import Dense
from jaxsep.nn.norms import Norm
from jaxsep.nn.plan import Plan
from jaxsep.nn.tiling import repeated
from jaxsep.schema import Count


class SepFormerConfig(DualPathConfig):
    name: str = "sepformer"
    filters: Count = 256
    kernel: Count = 16
    stride: Count = 8
    encoder_activation: ActivationName = "relu"
    norm: Literal["gLN", "cLN", "fgLN"] = "gLN"
    mask: MaskName = "relu"
    repeats: Count = 2
    layers: Count = 8
    heads: Count = 8
    hidden: Count = 1024

    @pydantic.model_validator(mode="after")
    def _heads_divide_filters(self) -> Self:
        if self.filters % self.heads:
            raise ValueError(f"filters ({self.filters}) must be a multiple of heads ({self.heads})")
        return self


def _sinusoids(steps: int, features: int) -> Float[np.ndarray, "step feature"]:
    feature = np.arange(features)
    angle = np.arange(steps)[:, None] * 10_000.0 ** (-2 * (feature // 2) / features)
    return np.where(feature % 2, np.cos(angle), np.sin(angle)).astype(np.float32)


class _Layer(nn.Module):
    """A pre-norm transformer layer."""

    config: SepFormerConfig
    plan: Plan

    @nn.compact
    def __call__(self, x: Float[Array, "sequence time feature"]) -> Float[Array, "sequence time feature"]:
        c, plan = self.config, self.plan
        x += SelfAttention(c.heads, plan, name="attention")(nn.LayerNorm(name="attention_norm")(x))
        h = nn.relu(Dense(c.hidden, plan, name="hidden")(nn.LayerNorm(name="norm")(x)))
        return x + Dense(c.filters, plan, name="output")(h)


class _TiledLayer(nn.Module):
    config: SepFormerConfig
    plan: Plan

    @nn.compact
    def __call__(self, x: Grid, _: None) -> tuple[Grid, None]:
        return along_rows(_Layer(self.config, self.plan, name="layer"), x, self.plan), None


class _Path(nn.Module):
    config: SepFormerConfig
    plan: Plan

    @nn.compact
    def __call__(self, x: Grid) -> Grid:
        c, plan = self.config, self.plan
        y, _ = repeated(_TiledLayer, c.layers)(c, plan, name="layers")(x + _sinusoids(*x.shape[2:]), None)
        return x + Norm(c.norm, plan, name="norm")(nn.LayerNorm(name="final_norm")(y))


class SepFormer(TasNet):
    config: SepFormerConfig

    def features(self, frames: Frames) -> Features:
        c, plan = self.config, self.plan
        x = Dense(c.filters, plan, use_bias=False, name="bottleneck")(Norm(c.norm, plan, name="norm")(frames))
        return DualPath(partial(_Path, c, plan), c.repeats, c.chunk, c.chunk_hop, name="paths")(x)

    @staticmethod
    def masks(config: SepFormerConfig, plan: Plan, features: Float[Array, "frame feature"]) -> Masks:
        x = GatedSplit(config.sources, config.filters, plan, name="gated")(features)
        x = Dense(config.filters, plan, use_bias=False, name="output")(x)
        return Activation(config.mask, axis=-2, name="mask")(x)
