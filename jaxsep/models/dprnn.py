"""DPRNN, the dual-path recurrent network (Luo, Chen and Yoshioka, 2020)."""

from functools import partial
from typing import Literal

import flax.linen as nn
from jaxtyping import Array, Float

from jaxsep.models.tasnet import DualPathConfig, Features, Frames, Masks, TasNet
from jaxsep.nn.activations import Activation
from jaxsep.nn.dual_path import DualPath, GatedSplit, Grid, along_rows
from jaxsep.nn.linear import Dense
from jaxsep.nn.lstm import LSTM, Readout
from jaxsep.nn.norms import Norm
from jaxsep.nn.plan import Plan
from jaxsep.nn.tiling import rematerialised
from jaxsep.schema import Count


class DPRNNConfig(DualPathConfig):
    name: str = "dprnn"
    kernel: Count = 2
    stride: Count = 1
    norm: Literal["gLN", "cLN", "fgLN", "bN"] = "gLN"
    bottleneck: Count = 128
    hidden: Count = 128
    bidirectional: bool = True
    """Whether the LSTM across chunks looks ahead. The one within a chunk always does."""


class _Layer(nn.Module):
    hidden: int
    plan: Plan
    bidirectional: bool

    @nn.compact
    def __call__(self, x: Float[Array, "sequence time feature"]) -> Float[Array, "sequence time feature"]:
        return LSTM(self.hidden, self.plan, self.bidirectional, name="lstm")(
            x, Readout(x.shape[-1], self.plan, name="output")
        )


class _Path(nn.Module):
    config: DPRNNConfig
    plan: Plan

    @nn.compact
    def __call__(self, x: Grid) -> Grid:
        c, plan = self.config, self.plan
        y = along_rows(_Layer(c.hidden, plan, self.name == "intra" or c.bidirectional, name="layer"), x, plan)
        return x + rematerialised(Norm, plan)(c.norm, plan, name="norm")(y)


class DPRNN(TasNet):
    config: DPRNNConfig

    def features(self, frames: Frames) -> Features:
        c, plan = self.config, self.plan
        x = Dense(c.bottleneck, plan, name="bottleneck")(Norm(c.norm, plan, name="norm")(frames))
        return DualPath(partial(_Path, c, plan), c.repeats, c.chunk, c.chunk_hop, name="paths")(x)

    @staticmethod
    def masks(config: DPRNNConfig, plan: Plan, features: Float[Array, "frame feature"]) -> Masks:
        x = GatedSplit(config.sources, config.bottleneck, plan, name="gated")(features)
        x = Dense(config.filters, plan, use_bias=False, name="output")(x)
        # As in Asteroid, a softmax here runs over filters, where the other models' runs over sources.
        return Activation(config.mask, axis=-1, name="mask")(x)
