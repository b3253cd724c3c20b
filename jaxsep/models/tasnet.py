"""The encoder, masker and decoder scheme of TasNet (Luo and Mesgarani, 2018)."""

from collections.abc import Callable
from typing import Any, Self

import flax.linen as nn
import jax.numpy as jnp
import pydantic
from jax import lax
from jaxtyping import Array, Float

from jaxsep.models.base import Mixture, Model, ModelConfig, Sources
from jaxsep.nn.activations import Activation, ActivationName, MaskName
from jaxsep.nn.filterbank import Decoder, Encoder
from jaxsep.nn.norms import NormName
from jaxsep.nn.plan import Plan
from jaxsep.nn.tiling import apply_tiled
from jaxsep.schema import Count
from jaxsep.signal.framing import fit_length, overlap_add

Frames = Float[Array, "batch frame filter"]
Features = Float[Array, "batch frame feature"]
Masks = Float[Array, "frame source filter"]


class TasNetConfig(ModelConfig):
    filters: Count = 64
    kernel: Count = 32
    stride: Count = 4
    encoder_activation: ActivationName = "linear"
    norm: NormName = "gLN"
    mask: MaskName = "sigmoid"

    @pydantic.model_validator(mode="after")
    def _hears_every_sample(self) -> Self:
        if self.stride > self.kernel:
            raise ValueError(f"a stride of {self.stride} skips samples; set kernel to {self.stride} or more")
        return self


class DualPathConfig(TasNetConfig):
    repeats: Count = 6
    chunk: Count = 250
    hop: Count | None = None
    """Frames between chunks. By default, half a chunk."""

    @property
    def chunk_hop(self) -> int:
        return self.hop or max(1, self.chunk // 2)

    @pydantic.model_validator(mode="after")
    def _covers_every_frame(self) -> Self:
        if self.chunk_hop > self.chunk:
            raise ValueError(f"a hop of {self.hop} skips frames; set it to the chunk, {self.chunk}, or less")
        return self


class _Head(nn.Module):
    """From a frame's features to its sources' waveform segments. Masks are wide, so this runs in tiles."""

    config: TasNetConfig
    plan: Plan
    masks: Callable[..., Masks]

    @nn.compact
    def __call__(
        self, features: Float[Array, "frame feature"], frames: Float[Array, "frame filter"]
    ) -> Float[Array, "frame source tap"]:
        masked = self.masks(self.config, self.plan, features) * frames[:, None]
        return Decoder(self.config.kernel, name="decoder")(masked)


class TasNet(Model):
    """Subclasses give the masker in two parts, each written like the body of a compact module."""

    config: TasNetConfig

    def features(self, frames: Frames) -> Features:
        """The part that looks across frames."""
        raise NotImplementedError

    @staticmethod
    def masks(config: Any, plan: Plan, features: Float[Array, "frame feature"]) -> Masks:
        """The part that takes each frame on its own."""
        raise NotImplementedError

    @nn.compact
    def __call__(self, mixture: Mixture) -> Sources:
        c, plan = self.config, self.plan
        frames = Encoder(c.filters, c.kernel, c.stride, name="encoder")(mixture.squeeze(1))
        frames = Activation(c.encoder_activation, name="encoder_activation")(frames)
        rows = [lax.collapse(x, 0, 2) for x in (self.features(frames), frames)]
        tile = max(1, plan.working_set // (c.sources * c.filters))
        segments = apply_tiled(_Head(c, plan, self.masks, name="head"), *rows, tile=tile, remat=plan.remat)
        segments = jnp.swapaxes(segments.reshape(*frames.shape[:2], c.sources, c.kernel), 1, 2)
        return fit_length(overlap_add(segments, c.stride), mixture.shape[-1])[:, :, None]
