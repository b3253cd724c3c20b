"""The training step: a pure function of one device's share of the batch, under the named axis `AXIS`.

It runs as it is under `jax.pmap(recipe.step, axis_name=AXIS)`. The trainer uses `jax.shard_map`.
"""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple, Self

import jax
import jax.numpy as jnp
import optax
from jax import lax
from jaxtyping import Array, Float, Int

from jaxsep.data.examples import Example
from jaxsep.losses import LOSSES, cross_entropy, example_loss
from jaxsep.models import build
from jaxsep.models.base import Mixture, Model, Sources, Variables, initialise, level_gain
from jaxsep.training.config import Config

AXIS = "batch"


class State(NamedTuple):
    variables: Variables
    optimizer: optax.OptState
    plateau: Any
    step: Int[Array, ""]
    skipped: Int[Array, ""]
    """How many steps were skipped for a non-finite loss or gradient."""
    streak: Int[Array, ""]
    """How many of those came last, in a row."""


@dataclass(frozen=True, eq=False)
class Recipe:
    """The pure functions that a config defines."""

    config: Config
    module: Model

    @classmethod
    def of(cls, config: Config, backend: str | None = None) -> Self:
        return cls(config, build(config.model, replace(config.execution.plan(backend), batch_axis=AXIS)))

    def initial_state(self, variables: Variables | None = None) -> State:
        variables = variables or initialise(self.module, jax.random.key(self.config.seed))
        optimizer, params, zero = self.config.optimizer, variables["params"], jnp.zeros((), jnp.int32)
        return State(
            variables,
            optimizer.direction().init(params),
            optimizer.on_plateau().init(params),
            zero,
            zero,
            zero,
        )

    def calibrate(self, variables: Variables, mixtures: Mixture) -> Variables:
        """Let a model fit its "calibration" collection, such as a PCA, to training data before it learns."""
        return {**variables, **self.module.apply(variables, mixtures * level_gain(mixtures), mutable="calibration")[1]}

    def losses(
        self, variables: Variables, batch: Example, key: Array | None = None
    ) -> tuple[Float[Array, " batch"], Sources, Variables]:
        """Each example's loss, the estimates, and the new batch statistics. A `key` means training."""
        gain = level_gain(jnp.asarray(batch["mixture"]))
        mixture = gain * batch["mixture"]
        apply = partial(
            self.module.apply,
            variables,
            mixture,
            mutable=[] if key is None else ["batch_stats"],
            rngs={} if key is None else {"dropout": key},
        )
        estimates, statistics = apply()
        if self.config.weak:
            tags, statistics = apply(method="tags")
            losses = cross_entropy(tags, jnp.asarray(batch["tags"]))
        else:
            distance = partial(LOSSES[self.config.loss.name], **self.config.loss.options)
            targets = gain[:, None] * batch["sources"]
            losses = jax.vmap(partial(example_loss, distance, self.config.pit))(estimates, targets, mixture)
        return losses, estimates, dict(statistics)

    def gradients(self, variables: Variables, batch: Example, step: Array) -> tuple[Array, Variables, Variables]:
        """The mean loss over the global batch, its gradient, and the new batch statistics."""
        passes = self.config.train.accumulate
        key = jax.random.fold_in(jax.random.fold_in(jax.random.key(self.config.seed), step), lax.axis_index(AXIS))
        params, statistics = (
            variables["params"],
            {name: tree for name, tree in variables.items() if name != "params"},
        )

        def objective(params: Variables, statistics: Variables, batch: Example, key: Array) -> tuple[Array, Variables]:
            losses, _, updated = self.losses({"params": params, **statistics}, batch, key)
            return losses.mean() / passes, statistics | updated

        def accumulate(carry: Any, inputs: tuple[Example, Array]) -> tuple[Any, None]:
            sums, statistics = carry
            (loss, statistics), grads = jax.value_and_grad(objective, has_aux=True)(params, statistics, *inputs)
            return (optax.tree.add(sums, (loss, grads)), statistics), None

        split = jax.tree.map(lambda x: x.reshape(passes, -1, *x.shape[1:]), batch)
        zeros = jnp.zeros(()), optax.tree.zeros_like(params)
        (sums, statistics), _ = lax.scan(accumulate, (zeros, statistics), (split, jax.random.split(key, passes)))
        loss, grads = lax.pmean(sums, AXIS)
        return loss, grads, statistics

    def step(self, state: State, batch: Example) -> tuple[State, dict[str, Array]]:
        """One update. If the loss or the gradient is not finite, only the counters change."""
        params, optimizer = state.variables["params"], self.config.optimizer
        loss, grads, statistics = self.gradients(state.variables, batch, state.step)
        direction, optimizer_state = optimizer.direction().update(grads, state.optimizer, params)
        rate = optimizer.rate(self.config.train.steps)(state.step) * state.plateau.scale
        updated = {"params": optax.tree.add_scale(params, rate, direction), **statistics}, optimizer_state
        norm = optax.tree.norm(grads)
        finite = jnp.isfinite(loss + norm + optax.tree.sum(statistics))
        variables, optimizer_state = optax.tree.where(finite, updated, (state.variables, state.optimizer))
        streak = jnp.where(finite, 0, state.streak + 1)
        state = State(variables, optimizer_state, state.plateau, state.step + 1, state.skipped + ~finite, streak)
        return state, {"loss": loss, "gradient_norm": norm, "learning_rate": rate}

    def validate(self, variables: Variables, batch: tuple[Example, Float[Array, " batch"]]) -> tuple[Array, Sources]:
        """The weighted sum of the losses over the global batch, and this device's estimates."""
        examples, weights = batch
        losses, estimates, _ = self.losses(variables, examples)
        return lax.psum(losses @ weights, AXIS), estimates

    def after_validation(self, state: State, loss: float) -> State:
        return state._replace(plateau=self.config.optimizer.on_plateau().update({}, state.plateau, value=loss)[1])
