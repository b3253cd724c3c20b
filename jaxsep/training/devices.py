"""Data parallelism: state is replicated, batches are split, and a `Recipe`'s functions run on each device."""

from collections import deque
from collections.abc import Iterable, Iterator
from typing import Any

import jax
import numpy as np
from jax.sharding import AbstractMesh, Mesh, NamedSharding
from jax.sharding import PartitionSpec as P

from jaxsep.errors import UserError
from jaxsep.training.config import TrainConfig
from jaxsep.training.step import AXIS, Recipe, State


def data_mesh(train: TrainConfig) -> Mesh:
    """A mesh of all devices, which must divide the batch."""
    unit = jax.device_count() * train.accumulate
    if train.batch_size % unit:
        first = max(1, train.batch_size // unit) * unit
        raise UserError(
            f"train.batch_size={train.batch_size} cannot be split over {jax.device_count()} devices with "
            f"train.accumulate={train.accumulate}; use a multiple of {unit}, such as {first} or {first + unit}"
        )
    return Mesh(np.array(jax.devices()), AXIS)


def parallel_step(recipe: Recipe, mesh: Mesh | AbstractMesh) -> Any:
    """`recipe.step` over global batches, reusing the memory of the state that it is given."""
    # With check_vma, a replicated parameter's gradient would be summed already. Without, this is pmap.
    step = jax.shard_map(recipe.step, mesh=mesh, in_specs=(P(), P(AXIS)), out_specs=P(), check_vma=False)
    deterministic = recipe.config.train.deterministic and recipe.module.plan.backend == "gpu"
    return jax.jit(
        step,
        donate_argnums=0,
        compiler_options={"xla_gpu_deterministic_ops": True} if deterministic else None,
    )


def step_shapes(recipe: Recipe, mesh: Mesh | AbstractMesh) -> tuple[State, Any]:
    """The arguments of `parallel_step` as sharded shapes, for compiling it without running it."""
    config = recipe.config

    def split(*shape: int) -> jax.ShapeDtypeStruct:
        return jax.ShapeDtypeStruct(
            (config.train.batch_size, *shape), np.float32, sharding=NamedSharding(mesh, P(AXIS))
        )

    audio = config.model.channels, config.data.segment
    targets = {"tags": split(config.model.sources)} if config.weak else {"sources": split(config.model.sources, *audio)}
    state = jax.tree.map(
        lambda leaf: leaf.update(sharding=NamedSharding(mesh, P())), jax.eval_shape(recipe.initial_state)
    )
    return state, {"mixture": split(*audio)} | targets


def parallel_validation(recipe: Recipe, mesh: Mesh) -> Any:
    specs = P(), P(AXIS)
    return jax.jit(jax.shard_map(recipe.validate, mesh=mesh, in_specs=specs, out_specs=specs, check_vma=False))


def replicate(tree: Any, mesh: Mesh) -> Any:
    """Copy host arrays, which are the same on every process, to every device."""
    everywhere = NamedSharding(mesh, P())
    return jax.tree.map(lambda x: jax.make_array_from_process_local_data(everywhere, np.array(x)), tree)


def on_devices(batches: Iterable[Any], mesh: Mesh) -> Iterator[Any]:
    """This process's batches as parts of global arrays, each sent while the one before is in use."""
    queue: deque[Any] = deque()
    for batch in batches:
        queue.append(jax.make_array_from_process_local_data(NamedSharding(mesh, P(AXIS)), batch))
        if len(queue) > 1:
            yield queue.popleft()
    yield from queue
