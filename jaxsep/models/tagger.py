"""Separation learned from tags alone (Kong et al., 2017): a mask for each class, pooled into the clip's tag."""

from typing import Annotated, Literal

import flax.linen as nn
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Float
from pydantic import Field

from jaxsep.data.limits import SampleRate
from jaxsep.models.base import Mixture, Model, Sources, StftConfig
from jaxsep.nn.linear import Dense
from jaxsep.schema import Count, Share
from jaxsep.signal.framing import frame, pad_axis
from jaxsep.signal.stft import istft, stft
from jaxsep.signal.wiener import power


class TaggerConfig(StftConfig):
    name: str = "tagger"
    sample_rate: SampleRate = 16_000
    mels: Annotated[Count, Field(ge=2)] = 64
    layers: Count = 4
    width: Count = 32
    pooling: Literal["max", "mean", "rank"] = "rank"
    rank_share: Annotated[Share, Field(gt=0)] = 0.3
    """Weighted-rank pooling (Kolesnikov and Lampert, 2016) lets its weights fall to 1 / e over this share of bins."""


def _mel_triangles(config: TaggerConfig) -> Float[np.ndarray, "mel bin"]:
    """They sum to 1 in every bin, so their transpose interpolates a mask."""
    mels = np.log1p(np.fft.rfftfreq(config.fft, 1 / config.sample_rate) / 700)
    return np.maximum(1 - np.abs(mels / mels[-1] * (config.mels - 1) - np.arange(config.mels)[:, None]), 0)


class Tagger(Model):
    config: TaggerConfig

    @nn.compact
    def masks(self, mixture: Mixture) -> Float[Array, "batch source frame mel"]:
        c, plan = self.config, self.plan
        x = plan.einsum("btf,mf->btm", power(stft(mixture.squeeze(1), c.fft, c.stride)), _mel_triangles(c))
        x = jnp.log(x[..., None] * (1e4 / c.fft**2) + 1e-4) / 4 + 1
        for index in range(c.layers):
            padded = pad_axis(pad_axis(x, 1, 1, 1), 1, 1, 2)
            patches = lax.collapse(frame(frame(padded, 3, 1, axis=2), 3, 1, axis=1).swapaxes(2, 3), 3)
            x = Dense(c.width, plan, name=f"conv{index}")(patches)
            if index == 0:
                x += self.param("bands", nn.initializers.zeros, (c.mels, c.width))
            x = nn.relu(nn.LayerNorm(name=f"norm{index}")(x))
        return nn.sigmoid(Dense(c.sources, plan, name="output")(x)).transpose(0, 3, 1, 2)

    def tags(self, mixture: Mixture) -> Float[Array, "batch source"]:
        """The probability that each class is in the clip."""
        c, values = self.config, lax.collapse(self.masks(mixture), 2)
        if c.pooling != "rank":
            return values.max(-1) if c.pooling == "max" else values.mean(-1)
        weights = np.exp(-np.linspace(1, 0, values.shape[-1]) / c.rank_share)
        return values.sort(-1) @ (weights / weights.sum())

    def __call__(self, mixture: Mixture) -> Sources:
        c = self.config
        masks = self.plan.einsum("bstm,mf->bstf", self.masks(mixture), _mel_triangles(c))
        return istft(masks * stft(mixture, c.fft, c.stride), c.stride, mixture.shape[-1])[:, :, None]
