"""The feed-forward network of Uhlich et al. (2017), on a frame and its neighbours."""

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Float

from jaxsep.models.spectral import Frames, Spectral, SpectralConfig
from jaxsep.nn.linear import Dense
from jaxsep.nn.plan import Plan
from jaxsep.schema import Count, Natural
from jaxsep.signal.framing import fit_length, pad_axis


class FNNConfig(SpectralConfig):
    name: str = "fnn"
    layers: Count = 4
    """Including the output layer."""
    hidden: Count = 1024
    context: Natural = 8
    """Neighbouring frames on each side."""
    context_step: Count = 1
    """With 2, the neighbours do not overlap, as in FNN-1."""
    components: Count | None = 1024
    """How many principal components of the input are kept. With none, there is no PCA."""


def principal_components(rows: Float[Array, "row feature"], count: int) -> Float[Array, "feature count"]:
    """Of centred rows, the strongest first, by randomised subspace iteration (Halko et al., 2011)."""
    basis = jax.random.normal(jax.random.key(0), (rows.shape[1], min(count + 16, *rows.shape)))
    for _ in range(3):
        basis, _ = jnp.linalg.qr(rows.T @ (rows @ basis))
    projected = rows @ basis
    return fit_length(basis @ jnp.linalg.eigh(projected.T @ projected)[1][:, ::-1], count)


class _Network(nn.Module):
    config: FNNConfig
    plan: Plan

    @nn.compact
    def __call__(self, x: Frames) -> Frames:
        for index in range(self.config.layers - 1):
            x = nn.relu(Dense(self.config.hidden, self.plan, name=f"layer{index}")(x))
        return x


class FNN(Spectral):
    config: FNNConfig

    def network(self) -> type[nn.Module]:
        return _Network

    def features(self, frames: Frames) -> Frames:
        c = self.config
        offsets = [c.context_step * offset for offset in range(-c.context, c.context + 1)]
        padded = pad_axis(frames, offsets[-1], offsets[-1], 1)
        x = jnp.concatenate([padded[:, offsets[-1] + offset :][:, : frames.shape[1]] for offset in offsets], -1)
        if c.components is None:
            return x
        mean = self.variable("calibration", "mean", jnp.zeros, x.shape[-1:])
        projection = self.variable("calibration", "projection", jnp.eye, x.shape[-1], c.components)
        if self.is_mutable_collection("calibration") and not self.is_initializing():
            rows = lax.collapse(x, 0, 2)[:: max(1, x.shape[0] * x.shape[1] // (4 * c.components))]
            mean.value = rows.mean(0)
            components = principal_components(rows - mean.value, c.components)
            spread = ((rows - mean.value) @ components).std(0)
            projection.value = components / (spread + 0.03 * spread.max() + 1e-8)  # weak ones are not blown up
        return self.plan.einsum("bti,io->bto", x - mean.value, projection.value)
