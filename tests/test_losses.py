from functools import partial
from itertools import permutations

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import noise

from jaxsep.losses import LOSSES, example_loss
from jaxsep.losses.permutation import best_permutation

BUILT_IN = ["si_sdr", "snr", "thresholded_snr", "l1", "mse"]
search = jax.jit(jax.vmap(best_permutation))


@pytest.mark.parametrize("sources", [1, 2, 5, 6, 7])
@given(seed=st.integers(0, 10**6))
def test_the_search_equals_brute_force(sources, seed):
    costs = noise(3, sources, sources, seed=seed)
    orders = np.array(list(permutations(range(sources))))
    np.testing.assert_array_equal(search(costs), orders[costs[:, np.arange(sources), orders].sum(-1).argmin(-1)])


def test_the_hungarian_search_ends_on_nan():
    assert sorted(search(np.full((3, 6, 6), np.nan, np.float32))[0].tolist()) == list(range(6))


@pytest.mark.parametrize("name", BUILT_IN)
def test_pit_equals_brute_force_in_value_and_gradient(name):
    targets = noise(3, 2, 200)
    estimates, mixture = targets[[2, 0, 1]] + noise(3, 2, 200, seed=1), targets.sum(0)
    fixed, free = (partial(example_loss, LOSSES[name], pit, targets=targets, mixture=mixture) for pit in (False, True))

    def brute_force(estimates):
        return jax.vmap(fixed)(estimates[np.array(list(permutations(range(3))))]).min()

    found, expected = (jax.jit(jax.value_and_grad(loss))(estimates) for loss in (free, brute_force))
    jax.tree.map(partial(np.testing.assert_allclose, rtol=1e-4, atol=1e-7), found, expected)
    assert fixed(estimates) > found[0]


@given(snr=st.floats(-20, 40), scale=st.floats(0.1, 100))
def test_si_sdr_is_the_ratio_to_an_orthogonal_error_at_any_scale(snr, scale):
    target, error = (np.sin(2 * np.pi * cycles * np.arange(500) / 500)[None] for cycles in (5, 11))
    estimate = scale * (target + 10 ** (-snr / 20) * error) + 0.3
    assert LOSSES["si_sdr"](estimate, target, target) == pytest.approx(-snr, abs=0.01)


def test_the_thresholded_snr_stops_at_its_ceiling():
    target = noise(1, 100)
    assert LOSSES["thresholded_snr"](target, target, target) == pytest.approx(-30, abs=1e-3)
    assert LOSSES["snr"](0.9 * target, target, target) == pytest.approx(-20, abs=1e-3)


@pytest.mark.parametrize("name", BUILT_IN)
@pytest.mark.parametrize("mixture", [noise(1, 100, seed=1), np.zeros((1, 100), np.float32)])
def test_a_silent_target_pulls_the_estimate_towards_silence(name, mixture):
    estimate, silence, both = noise(1, 100), jnp.zeros((1, 100)), jax.jit(jax.value_and_grad(LOSSES[name]))
    loss, gradient = both(estimate, silence, mixture)
    assert np.isfinite(loss)
    assert np.vdot(gradient, estimate) > 0
    assert all(np.isfinite(x).all() for x in both(silence, silence, mixture))
