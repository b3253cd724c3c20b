"""One model's raw estimates, for chunks at any level and sample rate, on all local devices."""

import jax
import jax.numpy as jnp
import numpy as np
from jax.sharding import Mesh, NamedSharding
from jax.sharding import PartitionSpec as P
from jaxtyping import Float

from jaxsep.data.audio import resample
from jaxsep.inference.consistency import fit_gains
from jaxsep.models import build
from jaxsep.models.base import Mixture, Sources, Variables, level_gain
from jaxsep.nn.plan import Plan
from jaxsep.weights.trained import TrainedModel


class Estimator:
    def __init__(self, model: TrainedModel, plan: Plan | None) -> None:
        self.description, self.module = model.description, build(model.description.model, plan)
        self.variables: Variables = jax.device_put(model.variables)
        mesh = Mesh(np.array(jax.local_devices()), "batch")
        self.batch = mesh.size * (1 if self.module.plan.backend == "cpu" else 8)
        self._replicas = jax.device_put(self.variables, NamedSharding(mesh, P()))
        self._run = jax.jit(
            jax.shard_map(self._estimate, mesh=mesh, in_specs=(P(), P("batch")), out_specs=P("batch"), check_vma=False)
        )

    def __call__(
        self, mixtures: Float[np.ndarray, "batch channel time"], rate: int, seconds: float
    ) -> Float[np.ndarray, "batch source channel time"]:
        """The model sees `seconds` of each mixture, in batches of one size, so it compiles once for every file."""
        own_rate = self.description.sample_rate
        heard = _resampled(mixtures, rate, own_rate, round(seconds * own_rate))
        heard = np.pad(heard, ((0, -len(heard) % self.batch), (0, 0), (0, 0)))
        batches = [self._run(self._replicas, batch) for batch in np.split(heard, len(heard) // self.batch)]
        return _resampled(np.concatenate(batches)[: len(mixtures)], own_rate, rate, mixtures.shape[-1])

    def _estimate(self, variables: Variables, mixture: Mixture) -> Sources:
        gain = level_gain(mixture)
        estimates = jnp.asarray(self.module.apply(variables, mixture * gain))
        return jax.vmap(fit_gains)(estimates, mixture * gain) / gain[:, None]


def _resampled(x: Float[np.ndarray, "... time"], rate: int, new_rate: int, length: int) -> np.ndarray:
    return resample(x.reshape(-1, x.shape[-1]).T, rate, new_rate, length).T.reshape(*x.shape[:-1], length)
