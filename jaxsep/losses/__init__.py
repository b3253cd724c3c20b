"""Training objectives: a distance between two signals, with or without permutation invariance."""

from functools import partial

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Float
from pydantic import Field

from jaxsep.losses import distances
from jaxsep.losses.distances import Distance
from jaxsep.losses.permutation import best_permutation
from jaxsep.registry import Registry
from jaxsep.schema import Section

LOSSES: Registry[Distance] = Registry(
    "loss",
    {
        "si_sdr": distances.negative_si_sdr,
        "snr": partial(distances.negative_snr, ceiling=80.0),
        "thresholded_snr": distances.negative_snr,
        "l1": distances.mean_absolute_error,
        "mse": distances.mean_squared_error,
        "magnitude_mse": distances.magnitude_error,
    },
)


def register_loss(name: str, distance: Distance) -> None:
    """Make `distance(estimate, target, mixture) -> scalar`, on [channel, time] arrays, known as `loss.name`."""
    LOSSES[name] = distance


class LossConfig(Section):
    name: str = "si_sdr"
    pit: bool | None = None
    """Whether outputs may come in any order. By default they may, unless the data names its stems."""
    options: dict[str, float] = Field(default_factory=dict)
    """Keyword arguments for the distance."""


def example_loss(
    distance: Distance,
    pit: bool,
    estimates: Float[Array, "source channel time"],
    targets: Float[Array, "source channel time"],
    mixture: Float[Array, "channel time"],
) -> Float[Array, ""]:
    """The mean distance over sources, under the best assignment of estimates to targets if `pit`."""
    paired = jax.vmap(distance, (0, 0, None))
    if pit:
        pairwise = jax.vmap(jax.vmap(distance, (0, None, None)), (None, 0, None))
        estimates = estimates[best_permutation(pairwise(lax.stop_gradient(estimates), targets, mixture))]
    return paired(estimates, targets, mixture).mean()


def cross_entropy(
    probabilities: Float[Array, "batch source"], tags: Float[Array, "batch source"]
) -> Float[Array, " batch"]:
    """The loss named "tags"."""
    return -jnp.log(jnp.where(tags > 0, probabilities, 1 - probabilities).clip(0) + 1e-7).mean(-1)
