"""The training step, on one device and on many."""

import re

import jax
import numpy as np
import pytest
from jax.sharding import AbstractMesh, Mesh
from jax.sharding import PartitionSpec as P
from support import SMALL, assert_same, noise, random_model, relative_error

from jaxsep.training.config import Config
from jaxsep.training.config_files import load_config
from jaxsep.training.devices import parallel_step, replicate, step_shapes
from jaxsep.training.step import AXIS, Recipe

SOURCES = noise(8, 2, 1, 300)
BATCH = {"mixture": SOURCES.sum(1), "sources": SOURCES}


def setup(model, **train):
    recipe = Recipe.of(Config.parse({"model": model, "train": train, "optimizer": {"lr": 0.01}}))
    return recipe, jax.device_get(jax.jit(recipe.initial_state)(random_model(model).variables))


def mesh_of(devices):
    return Mesh(np.array(jax.devices()[:devices]), AXIS)


def gradients(recipe, state, devices):
    sharded = jax.shard_map(
        recipe.gradients, mesh=mesh_of(devices), in_specs=(P(), P(AXIS), P()), out_specs=P(), check_vma=False
    )
    return jax.jit(sharded)(state.variables, BATCH, state.step)


def step(recipe, state, devices, batch=BATCH):
    return jax.device_get(parallel_step(recipe, mesh_of(devices))(replicate(state, mesh_of(devices)), batch))


@pytest.mark.parametrize("name", ["dptnet", "dcunet"])
def test_four_devices_equal_one_in_loss_gradients_and_statistics(name):
    recipe, state = setup(SMALL[name])
    for four, one in zip(gradients(recipe, state, 4), gradients(recipe, state, 1), strict=True):
        assert not jax.tree.leaves(one) or relative_error(four, one) < 1e-3


def test_the_gradient_is_that_of_the_mean_loss_however_it_is_accumulated():
    recipe, state = setup({"name": "filters"}, accumulate=2)
    plain = jax.grad(lambda params: recipe.losses({"params": params}, BATCH)[0].mean())(state.variables["params"])
    assert relative_error(gradients(recipe, state, 4)[1], plain) < 1e-5


def test_pmap_gives_the_same_step():
    recipe, state = setup(SMALL["dptnet"])
    split = jax.tree.map(lambda x: x.reshape(4, 2, *x.shape[1:]), BATCH)
    mapped = jax.pmap(recipe.step, AXIS, in_axes=(None, 0), out_axes=None)(state, split)
    jax.tree.map(lambda a, b: np.testing.assert_allclose(a, b, rtol=1e-4, atol=1e-6), mapped, step(recipe, state, 4))


def test_a_non_finite_batch_on_one_device_changes_only_the_counters():
    recipe, state = setup({"name": "filters"})
    poisoned = BATCH | {"sources": np.where(np.arange(8)[:, None, None, None] == 5, np.nan, SOURCES)}
    after, _ = step(recipe, state, 4, poisoned)
    assert_same(after, state._replace(step=1, skipped=1, streak=1))
    assert step(recipe, after, 4)[0][-3:] == (2, 1, 0)


def lowered(config, backend, mesh):
    recipe, platform = Recipe.of(config, backend), {"gpu": "cuda"}.get(backend, backend)
    text = parallel_step(recipe, mesh).trace(*step_shapes(recipe, mesh)).lower(lowering_platforms=(platform,)).as_text()
    assert set(re.findall(r"stablehlo\.(all_\w+|collective_\w+|reduce_scatter|send|recv)", text)) == {"all_reduce"}
    return text


@pytest.mark.parametrize(("backend", "devices"), [("gpu", 8), ("tpu", 256)])
@pytest.mark.parametrize("name", ["dptnet", "convtasnet", "dprnn", "dcunet", "sepformer"])
def test_full_size_steps_lower_for_accelerators_with_only_reductions(name, backend, devices):
    config = load_config(name, [f"train.batch_size={devices}", "execution.cudnn=false"])
    assert "bf16" in lowered(config, backend, AbstractMesh((devices,), (AXIS,)))


def test_cudnn_attention_lowers(monkeypatch):
    """It needs real devices, and JAX asks the machine for cuDNN's version and the card's generation."""
    cudnn = "jax._src.cudnn.fused_attention_stablehlo"
    monkeypatch.setattr(f"{cudnn}.check_cudnn_version", lambda: 91_200)
    monkeypatch.setattr(f"{cudnn}.check_compute_capability", lambda _: True)
    monkeypatch.setattr(f"{cudnn}.is_cuda_compute_capability_equal", lambda version: version == "9.0")
    assert re.search("fmha|CustomSPMDPartitioning", lowered(load_config("dptnet"), "gpu", mesh_of(4)))
