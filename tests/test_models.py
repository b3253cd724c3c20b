"""One contract for every architecture."""

from dataclasses import replace

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
from jax.tree_util import Partial
from support import RATE, SMALL, noise, random_model, relative_error, tone

from jaxsep.models import MODELS, build, config_type
from jaxsep.models.base import initialise, variable_shapes
from jaxsep.nn import complex_conv
from jaxsep.nn.plan import PLANS
from jaxsep.training.config import Config
from jaxsep.training.config_files import load_config, shipped_configs
from jaxsep.training.step import Recipe

NAMES = [name for name, model in MODELS.items() if model.__module__.startswith("jaxsep.")]
every_model = pytest.mark.parametrize("name", NAMES)


def small(name, **changes):
    return config_type(MODELS[name]).parse(SMALL.get(name, {}) | changes)


@every_model
def test_shapes(name):
    module = build(small(name, sources=3))
    variables, channels = variable_shapes(module), module.config.channels
    for batch, time in [(1, 1), (2, 31), (3, 807)]:
        sources = jax.eval_shape(module.apply, variables, noise(batch, channels, time))
        assert (sources.shape, sources.dtype) == ((batch, 3, channels, time), jnp.float32)


@every_model
def test_plans_agree_examples_are_independent_and_silence_is_silent(name):
    config = small(name)
    variables = jax.jit(initialise, static_argnums=0)(build(config), jax.random.key(0))
    mixtures = noise(3, config.channels, 807) * np.float32([1, 3, 0])[:, None, None]
    tiled = jax.jit(build(config, replace(PLANS["cpu"], tile=4, working_set=500)).apply)
    sources = tiled(variables, mixtures)
    assert not sources[2].any()
    assert relative_error(tiled(variables, mixtures * np.float32([1, 0, 0])[:, None, None])[0], sources[0]) < 1e-5
    assert (
        relative_error(jax.jit(build(config, replace(PLANS["tpu"], backend="cpu")).apply)(variables, mixtures), sources)
        < 0.03
    )  # bfloat16


@every_model
def test_learns_with_finite_gradients_even_from_silence(name):
    config = small(name)
    recipe = Recipe.of(Config.parse({"model": config, "data": {"sample_rate": RATE}}))
    sources = np.stack([[tone(hertz, 0.1) for hertz in pair] for pair in ((1500, 220), (180, 1300), (0, 0))])
    sources = np.repeat(sources[:, :, None], config.channels, 2)
    batch, optimizer = {"mixture": sources.sum(1), "sources": sources}, optax.adam(1e-2)
    recipe = replace(recipe, module=build(config))

    def step(carry, _):
        def objective(params):
            losses, _, _ = recipe.losses(carry[0] | {"params": params}, batch, jax.random.key(0))
            return losses.mean(), losses[:2].mean()

        gradients, loss = jax.grad(objective, has_aux=True)(carry[0]["params"])
        updates, state = optimizer.update(gradients, carry[1])
        return (carry[0] | {"params": optax.apply_updates(carry[0]["params"], updates)}, state), loss

    def learn():
        variables = initialise(recipe.module, jax.random.key(0))
        return jax.lax.scan(step, (variables, optimizer.init(variables["params"])), length=60)[1]

    losses = jax.jit(learn)()
    assert np.isfinite(losses).all()
    assert losses[-1] < min(-8, losses[0] - 3)


def parameters(config):
    return sum(leaf.size for leaf in jax.tree.leaves(variable_shapes(build(config))["params"]))


@pytest.mark.parametrize(
    ("name", "in_asteroid", "second_lstm_biases"),
    [
        ("dptnet", 11_367_809, 8 * 2 * 2 * 4 * 256),
        ("dprnn", 3_684_097, 6 * 2 * 2 * 4 * 128),
        ("convtasnet", 5_791_159, 0),
        ("dcunet", 7_664_196, 0),
    ],
)
def test_parameter_counts(name, in_asteroid, second_lstm_biases):
    assert parameters(load_config(name).model) == in_asteroid - second_lstm_biases


def test_sepformer_has_its_published_size():
    assert round(parameters(load_config("sepformer").model) / 1e6, 1) == 25.7


@pytest.mark.parametrize("name", shipped_configs())
def test_shipped_configs(name):
    config = load_config(name)
    module = build(config.model)
    mixture = jax.ShapeDtypeStruct((2, config.model.channels, config.data.segment), jnp.float32)
    assert jax.eval_shape(module.apply, variable_shapes(module), mixture).shape == (
        2,
        config.model.sources,
        *mixture.shape[1:],
    )


@pytest.mark.parametrize(
    ("size", "stride", "bins"), [((7, 5), (2, 2), 71), ((5, 3), (2, 1), 71), ((1, 7), (1, 1), 71), ((5, 3), (2, 2), 7)]
)
@pytest.mark.parametrize("operation", [complex_conv.conv, complex_conv.conv_transpose])
def test_the_streamed_convolution_equals_xlas(operation, size, stride, bins):
    x, kernel = noise(2, bins, 67, 2, 8), noise(*size, 2, 8, 9, seed=1)

    def value_and_gradients(plan):
        y, pull = jax.vjp(
            lambda x, kernel: operation(complex_conv.LazyImage([x], Partial(jnp.cos)), kernel, stride, plan), x, kernel
        )
        return y, *pull(jnp.sin(9 * y))

    fourier, direct = (
        jax.jit(value_and_gradients, static_argnums=0)(replace(PLANS["cpu"], backend=b)) for b in ("cpu", "tpu")
    )
    for found, expected in zip(fourier, direct, strict=True):
        assert relative_error(found, expected) < 1e-4


def test_the_module_runs_under_a_users_own_pmap():
    model = random_model(SMALL["dptnet"])
    module, mixtures = build(model.description.model), noise(4, 1, 1, 300)
    mapped = jax.pmap(module.apply, in_axes=(None, 0))(model.variables, mixtures)
    assert relative_error(mapped, jax.jit(module.apply)(model.variables, mixtures[:, 0])) < 1e-5
