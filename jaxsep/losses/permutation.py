"""The search at the heart of permutation-invariant training (Yu et al., 2017)."""

from itertools import permutations

import jax.numpy as jnp
import numpy as np
import optax
from jaxtyping import Array, Float, Int

_MOST_FOR_EXHAUSTIVE = 5


def best_permutation(cost: Float[Array, "target estimate"]) -> Int[Array, " target"]:
    """For each target, its estimate in the assignment of least total cost.

    Few sources try every order at once. Many use the Hungarian algorithm, which is cubic but sequential.

    >>> best_permutation(jnp.array([[5.0, 1.0], [2.0, 9.0]])).tolist()
    [1, 0]
    """
    sources = len(cost)
    if sources <= _MOST_FOR_EXHAUSTIVE:
        orders = np.array(list(permutations(range(sources))))
        return jnp.asarray(orders)[cost[np.arange(sources), orders].sum(-1).argmin()]
    # The search would never end on a NaN. The loss itself still shows it.
    targets, estimates = optax.assignment.hungarian_algorithm(jnp.where(jnp.isfinite(cost), cost, 0))
    return estimates[jnp.argsort(targets)]
