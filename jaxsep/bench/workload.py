"""The trainer's own step on one device, with noise for data."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import jax
import numpy as np
from jax.sharding import Mesh

from jaxsep.data.examples import Example
from jaxsep.training.config import Config
from jaxsep.training.devices import on_devices, parallel_step, replicate, step_shapes
from jaxsep.training.step import AXIS, Recipe, State


@dataclass(frozen=True)
class Workload:
    config: Config

    @cached_property
    def recipe(self) -> Recipe:
        return Recipe.of(self.config)

    @cached_property
    def mesh(self) -> Mesh:
        return Mesh(np.array(jax.local_devices()[:1]), AXIS)

    def compile_step(self) -> Any:
        """Compiling needs only shapes, so it works for a step that is too large to run."""
        return parallel_step(self.recipe, self.mesh).lower(*step_shapes(self.recipe, self.mesh)).compile()

    def state(self) -> State:
        return State(*replicate(jax.jit(self.recipe.initial_state)(), self.mesh))

    def batch(self) -> Example:
        rng, shapes = np.random.default_rng(0), step_shapes(self.recipe, self.mesh)[1]
        noise = jax.tree.map(lambda leaf: rng.standard_normal(leaf.shape, np.float32), shapes)
        batch: Example = next(on_devices([noise], self.mesh))
        return batch


def device_peak_bytes() -> int | None:
    """None on a CPU, which keeps no count."""
    return (jax.local_devices()[0].memory_stats() or {}).get("peak_bytes_in_use")


def describe_device() -> dict[str, str]:
    return {
        "backend": jax.default_backend(),
        "device": jax.local_devices()[0].device_kind,
        "jax": jax.__version__,
    }
