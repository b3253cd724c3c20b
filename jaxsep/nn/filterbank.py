"""Learned filterbanks with any kernel and stride, as framing and one product. Always in float32."""

import flax.linen as nn
import jax.numpy as jnp
from jaxtyping import Array, Float

from jaxsep.signal.framing import fit_length, frame


def _filters(module: nn.Module, filters: int, kernel: int) -> Float[Array, "filter tap"]:
    glorot = nn.initializers.normal((2 / (kernel * (1 + filters))) ** 0.5)
    return module.param("filters", glorot, (filters, kernel))


class Encoder(nn.Module):
    """A strided convolution without bias or padding. A signal shorter than the kernel gives one frame."""

    filters: int
    kernel: int
    stride: int

    @nn.compact
    def __call__(self, x: Float[Array, "batch time"]) -> Float[Array, "batch frame filter"]:
        frames = frame(fit_length(x, max(x.shape[-1], self.kernel)), self.kernel, self.stride)
        return jnp.einsum("bfk,nk->bfn", frames, _filters(self, self.filters, self.kernel), precision="highest")


class Decoder(nn.Module):
    """The waveform segment of each frame. Their `overlap_add` completes a transposed convolution."""

    kernel: int

    @nn.compact
    def __call__(self, x: Float[Array, "... filter"]) -> Float[Array, "... tap"]:
        return jnp.matmul(x, _filters(self, x.shape[-1], self.kernel), precision="highest")
