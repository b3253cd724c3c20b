"""Multi-head self-attention."""

from functools import partial

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Float

from jaxsep.nn.linear import Dense
from jaxsep.nn.plan import Plan
from jaxsep.nn.tiling import map_tiles

Heads = Float[Array, "sequence time head depth"]


class SelfAttention(nn.Module):
    """softmax(Q K' / sqrt(depth)) V for each head (Vaswani et al., 2017)."""

    heads: int
    plan: Plan

    @nn.compact
    def __call__(self, x: Float[Array, "sequence time feature"]) -> Float[Array, "sequence time feature"]:
        plan, (sequences, time, features) = self.plan, x.shape
        depth = features // self.heads
        projected = Dense(3 * features, plan, name="qkv")(x).astype(plan.precision)
        q, k, v = jnp.unstack(projected.reshape(sequences, time, 3, self.heads, depth), axis=2)
        if plan.cudnn and plan.precision == "bfloat16" and depth % 8 == 0 and depth <= 128:
            attended = jax.nn.dot_product_attention(q, k, v, implementation="cudnn")
        else:
            tile = max(1, plan.working_set // (self.heads * time**2))
            remat = plan.remat and tile < sequences
            attended = map_tiles(partial(_attend, plan), q, k, v, tile=tile, remat=remat)
        return Dense(features, plan, name="output")(attended.reshape(x.shape))


def _attend(plan: Plan, q: Heads, k: Heads, v: Heads) -> Heads:
    q, k, v = (x.swapaxes(1, 2) for x in (q * q.shape[-1] ** -0.5, k, v))
    scores = plan.einsum("shqd,shkd->shqk", q, k)
    weights = jnp.exp(scores - lax.stop_gradient(scores).max(-1, keepdims=True))
    # Normalising after the product divides `depth` numbers a row, not `time`.
    return (plan.einsum("shqk,shkd->shqd", weights, v) / weights.sum(-1, keepdims=True)).swapaxes(1, 2)
