"""The dense layer, and gains."""

import flax.linen as nn
from jax import lax
from jaxtyping import Array, Float

from jaxsep.nn.plan import Plan

# PyTorch's default, uniform within 1 / sqrt(fan in), for which the papers' learning rates were chosen.
fan_in_uniform = nn.initializers.variance_scaling(1 / 3, "fan_in", "uniform")


def scaled(x: Float[Array, "*shape"], gain: Float[Array, "*#shape"]) -> Float[Array, "*shape"]:
    """x * gain, whose gradient sums over axes of length 1 too: JAX 0.10 is 50 times slower on a CPU otherwise."""
    axes = [x.ndim + axis for axis in range(-gain.ndim, 0) if gain.shape[axis] > 1]
    return x * lax.broadcast_in_dim(gain.squeeze(), x.shape, axes)


class Dense(nn.Module):
    """x W + b, in the plan's precision with a float32 result."""

    features: int
    plan: Plan
    use_bias: bool = True

    @nn.compact
    def __call__(self, x: Float[Array, "... input"]) -> Float[Array, "... output"]:
        kernel = self.param("kernel", fan_in_uniform, (x.shape[-1], self.features))
        # As one matrix, or XLA's CPU back end copies both operands of the kernel's gradient, transposed.
        y = self.plan.einsum("ni,io->no", x.reshape(-1, x.shape[-1]), kernel).reshape(*x.shape[:-1], -1)
        return y + self.param("bias", nn.initializers.zeros, (self.features,)) if self.use_bias else y
