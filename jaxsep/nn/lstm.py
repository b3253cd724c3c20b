"""An LSTM whose step is one product for the input, the state and both directions."""

from functools import partial
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax import lax
from jax.tree_util import Partial
from jaxtyping import Array, Float

from jaxsep.nn.activations import Activation, ActivationName
from jaxsep.nn.linear import fan_in_uniform
from jaxsep.nn.plan import Plan
from jaxsep.nn.tiling import as_function

Step = Float[Array, "direction sequence feature"]
Steps = Float[Array, "time direction sequence feature"]


class Readout(nn.Module):
    """An activation and a dense layer over both directions' states. Each direction gives its share of the sum."""

    features: int
    plan: Plan
    activation: ActivationName = "linear"

    @nn.compact
    def __call__(self, h: Step) -> Step:
        directions, _, hidden = h.shape
        kernel = self.param("kernel", fan_in_uniform, (directions * hidden, self.features))
        bias = self.param("bias", nn.initializers.zeros, (self.features,))
        h = Activation(self.activation, name="activation")(h)
        return self.plan.einsum("dsh,dho->dso", h, kernel.reshape(directions, hidden, -1)) + bias / directions


class LSTM(nn.Module):
    """Gates are ordered input, forget, cell, output."""

    hidden: int
    plan: Plan
    bidirectional: bool = True

    @nn.compact
    def __call__(
        self, x: Float[Array, "sequence time feature"], readout: Readout | None = None
    ) -> Float[Array, "sequence time output"]:
        """The directions' states side by side, or their `readout`. That runs in the loop, so they are never stored."""
        directions, gates = 1 + self.bidirectional, 4 * self.hidden
        init = partial(jax.random.uniform, minval=-(self.hidden**-0.5), maxval=self.hidden**-0.5)
        kernel = self.param("kernel", init, (directions, x.shape[-1] + self.hidden, gates))
        bias = self.param("bias", init, (directions, gates))
        read = as_function(readout, jnp.zeros((directions, 1, self.hidden))) if readout else Partial(jnp.asarray)
        x = x.swapaxes(0, 1)
        y = _recur(self.plan, kernel, bias, read, jnp.stack([x, x[::-1]][:directions], 1))
        outputs = jnp.stack([y[:, 0], y[::-1, -1]][:directions], 2).swapaxes(0, 1)
        return outputs.sum(2) if readout else lax.collapse(outputs, 2)


def _cell(gates: Step, cell: Step, read: Partial) -> tuple[Step, Step, Step]:
    admit, keep, candidate, emit = jnp.split(gates, 4, -1)
    cell = nn.sigmoid(keep) * cell + nn.sigmoid(admit) * jnp.tanh(candidate)
    h = nn.sigmoid(emit) * jnp.tanh(cell)
    return cell, h, read(h)


def _forward(plan: Plan, kernel: Array, bias: Array, read: Partial, xs: Steps) -> tuple[Steps, Any]:
    def step(state: tuple[Step, Step], x: Step) -> tuple[tuple[Step, Step], Any]:
        cell, h = state
        inputs = jnp.concatenate([x, h], -1).astype(plan.precision)
        gates = plan.einsum("dsi,dig->dsg", inputs, kernel)
        new_cell, h, y = _cell(gates + bias[:, None], cell, read)
        return (new_cell, h), (y, (jnp.unstack(inputs), gates, cell))

    zeros = jnp.zeros_like(xs, shape=(*xs.shape[1:3], bias.shape[-1] // 4))
    ys, history = lax.scan(step, (zeros, zeros), xs, unroll=plan.unroll)[1]
    return ys, (kernel, bias, read, *history)


def _backward(plan: Plan, saved: Any, d_ys: Steps) -> tuple[Array, Array, Partial, Steps]:
    """Unlike autodiff, this leaves the kernel's gradient to one large product after the loop."""
    kernel, bias, read, inputs, gates, cells = saved
    transposed, hidden = kernel.swapaxes(1, 2), cells.shape[-1]

    def step(carry: Any, at_step: Any) -> tuple[Any, Any]:
        (d_cell, d_h, d_read), (gates, cell, d_y) = carry, at_step
        d_gates, d_cell, more = jax.vjp(_cell, gates + bias[:, None], cell, read)[1]((d_cell, d_h, d_y))
        d_x, d_h = jnp.split(plan.einsum("dsg,dgi->dsi", d_gates, transposed), [kernel.shape[1] - hidden], -1)
        return (d_cell, d_h, jax.tree.map(jnp.add, d_read, more)), (d_x, jnp.unstack(d_gates.astype(plan.precision)))

    zeros = jax.tree.map(jnp.zeros_like, (cells[0], cells[0], read))
    (*_, d_read), (d_xs, d_gates) = lax.scan(step, zeros, (gates, cells, d_ys), reverse=True, unroll=plan.unroll)
    rows = [[lax.collapse(x, 0, 2) for x in pair] for pair in zip(inputs, d_gates, strict=True)]
    d_kernel = jnp.stack([plan.einsum("ni,ng->ig", *pair) for pair in rows])
    return d_kernel, jnp.stack([d.sum(0, jnp.float32) for _, d in rows]), d_read, d_xs


@partial(jax.custom_vjp, nondiff_argnums=(0,))
def _recur(plan: Plan, kernel: Array, bias: Array, read: Partial, xs: Steps) -> Steps:
    return _forward(plan, kernel, bias, read, xs)[0]


_recur.defvjp(_forward, _backward)
