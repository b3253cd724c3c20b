"""Networks that scale the magnitudes of a spectrogram, one for each stem (Uhlich et al., 2017)."""

from functools import partial

import flax.linen as nn
import jax.numpy as jnp
from jaxtyping import Array, Float

from jaxsep.models.base import Mixture, Model, Sources, StftConfig, Wiener
from jaxsep.nn.linear import Dense
from jaxsep.signal.stft import istft, stft

Frames = Float[Array, "batch frame feature"]


class SpectralConfig(StftConfig):
    stereo: bool = True

    @property
    def channels(self) -> int:
        return 1 + self.stereo

    @property
    def wiener(self) -> Wiener:
        return "multi"


class Spectral(Model):
    """Subclasses give the network for one stem. It predicts a gain for each bin, so silence stays silent."""

    config: SpectralConfig

    def features(self, frames: Frames) -> Frames:
        """What all stems' networks take, from the compressed magnitudes of every channel."""
        return frames

    def network(self) -> type[nn.Module]:
        """A module of `(config, plan)`, from those features to the last hidden layer."""
        raise NotImplementedError

    @nn.compact
    def __call__(self, mixture: Mixture) -> Sources:
        c, spectra = self.config, stft(mixture, self.config.fft, self.config.stride)
        batch, channels, frames, bins = spectra.shape
        x = self.features(jnp.log1p(jnp.abs(spectra) * (300 / c.fft)).swapaxes(1, 2).reshape(batch, frames, -1))
        each = partial(nn.vmap, variable_axes={"params": 0}, split_rngs={"params": True}, axis_size=c.sources)
        hidden = each(self.network(), in_axes=None)(c, self.plan, name="networks")(x)
        gains = nn.sigmoid(each(Dense)(channels * bins, self.plan, name="output")(hidden))
        gains = jnp.einsum("sbtcf->bsctf", gains.reshape(c.sources, batch, frames, channels, bins))
        return istft(gains * spectra[:, None], c.stride, mixture.shape[-1])
