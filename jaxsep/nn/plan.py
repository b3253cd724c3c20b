"""How a model is executed on each back end. A plan changes speed, memory and rounding, and nothing else."""

from dataclasses import dataclass, replace
from typing import Literal

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Float

from jaxsep.schema import Count, Section

Backend = Literal["cpu", "gpu", "tpu"]
Precision = Literal["float32", "bfloat16"]


@dataclass(frozen=True)
class Plan:
    backend: Backend
    precision: Precision
    """The type of the operands of products. Parameters, sums, states and norms are always float32."""
    tile: int
    """How many sequences a dual-path layer processes at once."""
    working_set: int
    """How many numbers a wide intermediate, such as attention scores or masks, holds at once."""
    cudnn: bool = False
    unroll: int = 1
    """LSTM steps per loop iteration."""
    remat: bool = True
    """Whether gradients recompute a layer's activations, so that only its input is kept."""
    batch_axis: str | None = None
    """The named axis across which training shares batch statistics."""

    @property
    def matmul_precision(self) -> lax.Precision | None:
        """Left alone, accelerators multiply float32 with fewer bits."""
        return lax.Precision.HIGHEST if self.precision == "float32" else None

    def einsum(self, axes: str, a: Array | np.ndarray, b: Array | np.ndarray) -> Float[Array, "..."]:
        """A product in this plan's precision, summed in float32."""
        a, b = jnp.asarray(a, self.precision), jnp.asarray(b, self.precision)
        result = self.precision if self.backend == "cpu" else "float32"  # the CPU lacks some mixed products
        return jnp.einsum(axes, a, b, precision=self.matmul_precision, preferred_element_type=result).astype("float32")


# A CPU wants its working set in cache. An accelerator wants few, large launches.
PLANS: dict[str, Plan] = {
    "cpu": Plan("cpu", "float32", tile=64, working_set=2**21),
    "gpu": Plan("gpu", "bfloat16", tile=4096, working_set=2**29, cudnn=True, unroll=4),
    "tpu": Plan("tpu", "bfloat16", tile=1024, working_set=2**28, unroll=4),
}


def default_plan() -> Plan:
    """The tuned plan for JAX's default device."""
    device = jax.local_devices()[0]
    plan = PLANS.get(device.platform, PLANS["cpu"])
    if device.platform == "gpu" and not _has_bfloat16(device):
        return replace(plan, precision="float32", tile=1024, cudnn=False)
    return plan


def _has_bfloat16(gpu: jax.Device) -> bool:
    return "cuda" in gpu.client.platform_version.lower() and float(gpu.compute_capability) >= 8


class Execution(Section):
    """The `execution` section of a config: changes to the back end's own plan."""

    precision: Precision | None = None
    remat: bool | None = None
    tile: Count | None = None
    unroll: Count | None = None
    cudnn: bool | None = None

    def plan(self, backend: str | None = None) -> Plan:
        return replace(PLANS[backend] if backend else default_plan(), **self.model_dump(exclude_none=True))
