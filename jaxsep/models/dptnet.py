"""DPTNet, the dual-path transformer (Chen, Mao and Liu, 2020), with the defaults of Sarkar's thesis."""

from functools import partial

import flax.linen as nn
from jaxtyping import Array, Float

from jaxsep.models.tasnet import DualPathConfig, Features, Frames, Masks, TasNet
from jaxsep.nn.activations import Activation, ActivationName
from jaxsep.nn.attention import SelfAttention
from jaxsep.nn.dual_path import DualPath, GatedSplit, Grid, along_rows
from jaxsep.nn.linear import Dense
from jaxsep.nn.lstm import LSTM, Readout
from jaxsep.nn.norms import Norm
from jaxsep.nn.plan import Plan
from jaxsep.schema import Count


class DPTNetConfig(DualPathConfig):
    name: str = "dptnet"
    encoder_activation: ActivationName = "relu"
    repeats: Count = 8
    chunk: Count = 256
    heads: Count = 4
    hidden: Count = 256
    activation: ActivationName = "relu"
    bidirectional: bool = True
    """Whether the LSTM across chunks looks ahead. The one within a chunk always does."""


class _Layer(nn.Module):
    """A transformer layer whose feed-forward part starts with an LSTM, in place of positional encoding."""

    config: DPTNetConfig
    plan: Plan
    bidirectional: bool

    @nn.compact
    def __call__(self, x: Float[Array, "sequence time feature"]) -> Float[Array, "sequence time feature"]:
        c, plan = self.config, self.plan
        x = Norm(c.norm, plan, name="attention_norm")(x + SelfAttention(c.heads, plan, name="attention")(x))
        readout = Readout(x.shape[-1], plan, c.activation, name="output")
        return Norm(c.norm, plan, name="norm")(x + LSTM(c.hidden, plan, self.bidirectional, name="lstm")(x, readout))


class _Path(nn.Module):
    config: DPTNetConfig
    plan: Plan

    @nn.compact
    def __call__(self, x: Grid) -> Grid:
        bidirectional = self.name == "intra" or self.config.bidirectional
        return along_rows(_Layer(self.config, self.plan, bidirectional, name="layer"), x, self.plan)


class DPTNet(TasNet):
    config: DPTNetConfig

    def features(self, frames: Frames) -> Features:
        c, plan = self.config, self.plan
        if spare := -c.filters % c.heads:
            frames = Dense(c.filters + spare, plan, name="widen")(frames)
        x = Norm(c.norm, plan, name="norm")(frames)
        return DualPath(partial(_Path, c, plan), c.repeats, c.chunk, c.chunk_hop, name="paths")(x)

    @staticmethod
    def masks(config: DPTNetConfig, plan: Plan, features: Float[Array, "frame feature"]) -> Masks:
        averaged = features * (config.chunk_hop / config.chunk)
        x = GatedSplit(config.sources, config.filters, plan, name="gated")(averaged)
        return Activation(config.mask, axis=-2, name="mask")(x)
