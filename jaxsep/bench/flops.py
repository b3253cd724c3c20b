"""A model's arithmetic, and what a device can do."""

import math
from dataclasses import replace
from typing import Any

import jax
import jax.numpy as jnp
from jax.extend.core import jaxprs_in_params

from jaxsep.bench.measuring import best_of
from jaxsep.models import build
from jaxsep.models.base import ModelConfig, variable_shapes
from jaxsep.nn.plan import PLANS, Plan


def forward_flops(config: ModelConfig, samples: int) -> float:
    """Of the products in one example's forward pass, computed the direct way."""
    module = build(config, replace(PLANS["tpu"], remat=False, tile=2**40, working_set=2**60))
    mixture = jax.ShapeDtypeStruct((1, config.channels, samples), jnp.float32)
    return _count(jax.make_jaxpr(module.apply)(variable_shapes(module), mixture).jaxpr)


def _count(jaxpr: Any) -> float:
    """XLA's own cost analysis counts a loop's body only once."""
    total = 0.0
    for equation in jaxpr.eqns:
        name, params = equation.primitive.name, equation.params
        if name == "dot_general":
            summed = math.prod(equation.invars[0].aval.shape[axis] for axis in params["dimension_numbers"][0][0])
            total += 2 * equation.outvars[0].aval.size * summed
        elif name == "conv_general_dilated":
            kernel = equation.invars[1].aval
            summed = (
                kernel.size / kernel.shape[params["dimension_numbers"].rhs_spec[0]] / math.prod(params["lhs_dilation"])
            )
            total += 2 * equation.outvars[0].aval.size * summed
        total += params.get("length", 1) * sum(map(_count, jaxprs_in_params(params)))
    return total


def peak_flops(plan: Plan) -> float:
    """FLOP/s of one large matrix product in the plan's precision."""
    size = 2048 if plan.backend == "cpu" else 8192
    matrix = jax.random.normal(jax.random.key(0), (size, size), plan.precision)
    square = jax.jit(lambda x: plan.einsum("ij,jk->ik", x, x))
    return 2 * size**3 / best_of(5, lambda: square(matrix).block_until_ready())
