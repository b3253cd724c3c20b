"""The recurrent network of Uhlich et al. (2017)."""

import flax.linen as nn

from jaxsep.models.spectral import Frames, Spectral, SpectralConfig
from jaxsep.nn.linear import Dense
from jaxsep.nn.lstm import LSTM
from jaxsep.nn.plan import Plan
from jaxsep.schema import Count


class BLSTMConfig(SpectralConfig):
    name: str = "blstm"
    layers: Count = 3
    hidden: Count = 250


class _Network(nn.Module):
    config: BLSTMConfig
    plan: Plan

    @nn.compact
    def __call__(self, x: Frames) -> Frames:
        x = nn.LayerNorm(name="norm")(Dense(2 * self.config.hidden, self.plan, name="input")(x))
        for index in range(self.config.layers):
            x += LSTM(self.config.hidden, self.plan, name=f"lstm{index}")(x)
        return x


class BLSTM(Spectral):
    config: BLSTMConfig

    def network(self) -> type[nn.Module]:
        return _Network
