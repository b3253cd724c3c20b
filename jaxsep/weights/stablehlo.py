"""A compiled artefact that runs wherever JAX does, without jaxsep."""

from dataclasses import replace
from functools import partial

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array

from jaxsep.models import build
from jaxsep.models.base import Mixture, Model, Sources
from jaxsep.nn.plan import PLANS
from jaxsep.storage import PathLike, atomic
from jaxsep.weights.trained import TrainedModel


def export_file(model: TrainedModel, path: PathLike, samples: int | None = None) -> None:
    """Serialise float32 [batch, channel, samples] -> [batch, source, channel, samples], for any batch size."""
    config, samples = model.description.model, samples or model.description.segment
    variables = jax.tree.map(jnp.asarray, model.variables)
    cpu = build(config, replace(PLANS["cpu"], remat=False))
    accelerator = build(config, replace(PLANS["tpu"], precision="float32", remat=False))

    def one(module: Model, mixture: Array) -> Array:
        return jnp.asarray(module.apply(variables, mixture[None]))[0]

    def separate(mixtures: Mixture) -> Sources:
        # Tiles need static sizes, so the symbolic batch stays outside the model.
        return lax.platform_dependent(
            mixtures, cpu=partial(lax.map, partial(one, cpu)), default=jax.vmap(partial(one, accelerator))
        )

    mixtures = jax.ShapeDtypeStruct((*jax.export.symbolic_shape("batch"), config.channels, samples), jnp.float32)
    exported = jax.export.export(jax.jit(separate), platforms=("cpu", "cuda", "tpu"))(mixtures)
    with atomic(path) as scratch:
        scratch.write_bytes(exported.serialize())
