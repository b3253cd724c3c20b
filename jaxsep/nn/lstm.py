"""An LSTM whose step is one product for the input, the state and both directions."""

from collections.abc import Sequence
from functools import partial

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Float

from jaxsep.nn.plan import Plan
from jaxsep.signal.framing import pad_axis

Steps = Float[Array, "time direction sequence feature"]
State = tuple[Float[Array, "direction sequence hidden"], Float[Array, "direction sequence hidden"]]


class LSTM(nn.Module):
    """Gates are ordered input, forget, cell, output. The directions' outputs stand side by side."""

    hidden: int
    plan: Plan
    bidirectional: bool = True

    @nn.compact
    def __call__(self, x: Float[Array, "sequence time feature"]) -> Float[Array, "sequence time output"]:
        directions, gates = 1 + self.bidirectional, 4 * self.hidden
        init = partial(jax.random.uniform, minval=-(self.hidden**-0.5), maxval=self.hidden**-0.5)
        kernel = self.param("kernel", init, (directions, x.shape[-1] + self.hidden, gates))
        bias = self.param("bias", init, (directions, gates))
        x = x.swapaxes(0, 1)
        h = _recur(self.plan, kernel, bias, jnp.stack([x, x[::-1]][:directions], 1))
        return jnp.concatenate([h[:, 0], h[::-1, -1]][:directions], -1).swapaxes(0, 1)


def _cell(gates: Array, cell: Array) -> State:
    admit, keep, candidate, emit = jnp.split(gates, 4, -1)
    cell = nn.sigmoid(keep) * cell + nn.sigmoid(admit) * jnp.tanh(candidate)
    return cell, nn.sigmoid(emit) * jnp.tanh(cell)


def _run(plan: Plan, kernel: Array, bias: Array, xs: Steps) -> tuple[Steps, Steps, Steps]:
    """Each step's output, with the gates and the cell state that it came from."""

    def step(state: State, x: Array) -> tuple[State, tuple[Array, Array, Array]]:
        cell, h = state
        gates = plan.einsum("dsi,dig->dsg", jnp.concatenate([x, h], -1), kernel)
        new_cell, h = _cell(gates + bias[:, None], cell)
        return (new_cell, h), (h, gates, cell)

    zeros = jnp.zeros_like(xs, shape=(*xs.shape[1:3], bias.shape[-1] // 4))
    return lax.scan(step, (zeros, zeros), xs, unroll=plan.unroll)[1]


@partial(jax.custom_vjp, nondiff_argnums=(0,))
def _recur(plan: Plan, kernel: Array, bias: Array, xs: Steps) -> Steps:
    return _run(plan, kernel, bias, xs)[0]


def _forward(plan: Plan, kernel: Array, bias: Array, xs: Steps) -> tuple[Steps, tuple[Array, ...]]:
    hs, gates, cells = _run(plan, kernel, bias, xs)
    return hs, (kernel, bias, xs, hs, gates, cells)


def _backward(plan: Plan, saved: tuple[Array, ...], d_hs: Steps) -> tuple[Array, Array, Steps]:
    """Unlike autodiff, this leaves the kernel's gradient to one large product after the loop."""
    kernel, bias, xs, hs, gates, cells = saved
    features = xs.shape[-1]
    transposed = kernel.swapaxes(1, 2)

    def step(d_state: State, saved: tuple[Array, ...]) -> tuple[State, tuple[Array, Sequence[Array]]]:
        (d_cell, d_h), (gates, cell, d_output) = d_state, saved
        d_gates, d_cell = jax.vjp(_cell, gates + bias[:, None], cell)[1]((d_cell, d_h + d_output))
        d_x, d_h = jnp.split(plan.einsum("dsg,dgi->dsi", d_gates, transposed), [features], -1)
        return (d_cell, d_h), (d_x, jnp.unstack(d_gates))

    zeros = jnp.zeros_like(hs[0])
    _, (d_xs, d_gates) = lax.scan(step, (zeros, zeros), (gates, cells, d_hs), reverse=True, unroll=plan.unroll)
    inputs = jnp.concatenate([xs, pad_axis(hs, 1, -1, 0), jnp.ones_like(xs[..., :1])], -1)
    d_weights = jnp.stack([plan.einsum("tsi,tsg->ig", inputs[:, d], d_gates[d]) for d in range(len(kernel))])
    return d_weights[:, :-1], d_weights[:, -1], d_xs


_recur.defvjp(_forward, _backward)
