"""A dilated depthwise convolution as a sum of shifted products, which XLA fuses with its neighbours."""

from functools import partial

import flax.linen as nn
import jax
from jax import lax
from jaxtyping import Array, Float, Int

from jaxsep.nn.linear import fan_in_uniform, scaled
from jaxsep.signal.framing import pad_axis

Frames = Float[Array, "batch frame feature"]


class Depthwise(nn.Module):
    """The dilation is an argument, so that one compiled layer serves a whole stack."""

    taps: int
    max_dilation: int
    causal: bool

    @nn.compact
    def __call__(self, x: Frames, dilation: Int[Array, ""]) -> Frames:
        kernel = self.param("kernel", fan_in_uniform, (self.taps, x.shape[-1]))
        y = self.param("bias", nn.initializers.zeros, x.shape[-1:])
        for tap in range(self.taps):
            lag = (self.taps - 1) // (1 if self.causal else 2) - tap
            limit = min(abs(lag) * self.max_dilation, x.shape[1])
            y += scaled(_delay(limit, x, lag * dilation) if lag else x, kernel[tap])
        return y


@partial(jax.custom_vjp, nondiff_argnums=(0,))
def _delay(limit: int, x: Frames, frames: Int[Array, ""]) -> Frames:
    """Shift by up to `limit` frames either way, filling with zeros. Its transpose is the opposite shift."""
    start = (limit - frames).clip(0, 2 * limit)
    return lax.dynamic_slice_in_dim(pad_axis(x, limit, limit, 1), start, x.shape[1], axis=1)


_delay.defvjp(
    lambda limit, x, frames: (_delay(limit, x, frames), frames),
    lambda limit, frames, cotangent: (_delay(limit, cotangent, -frames), None),
)
