"""A run folder while a job trains in it. Only the first process touches it."""

from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import asdict, dataclass

import jax
import numpy as np
from jax.experimental import multihost_utils

from jaxsep import cluster
from jaxsep.data.examples import Examples
from jaxsep.errors import UserError
from jaxsep.training import checkpoints
from jaxsep.training.checkpoints import Checkpoints, Standing
from jaxsep.training.lock import exclusive
from jaxsep.training.logs import Logs
from jaxsep.training.manifest import check_resumable, write_manifest
from jaxsep.training.setup import TrainingData
from jaxsep.training.step import Recipe, State
from jaxsep.weights.loading import load_model
from jaxsep.weights.run_folder import RunFolder
from jaxsep.weights.trees import flatten, unflatten


@dataclass
class Run:
    state: State
    """Where training starts, in host memory."""
    standing: Standing
    checkpoints: Checkpoints | None = None
    logs: Logs | None = None
    """These two are None on all processes but the first."""


@contextmanager
def open_run(folder: RunFolder, recipe: Recipe, data: TrainingData) -> Iterator[Run]:
    """Lock the folder, and resume or start the run. A refusal leaves the run as it was."""
    config, shapes = recipe.config, jax.eval_shape(recipe.initial_state)

    def lead(stack: ExitStack) -> Run:
        folder.root.mkdir(parents=True, exist_ok=True)
        stack.enter_context(exclusive(folder.root))
        if folder.steps():
            check_resumable(folder, data.manifest)
        state, standing = checkpoints.restore(folder, shapes) or (
            _first_state(recipe, shapes, data.training),
            Standing(),
        )
        write_manifest(folder, data.manifest, resumed_at=int(state.step))
        logs = stack.enter_context(closing(Logs(folder.root / "logs", int(state.step), config.data.sample_rate)))
        return Run(state, standing, stack.enter_context(closing(Checkpoints(folder, config.train.keep))), logs)

    def follow() -> Run:
        return Run(jax.tree.map(lambda leaf: np.zeros(leaf.shape, leaf.dtype), shapes), Standing())

    with ExitStack() as stack:
        run = cluster.together(lambda: lead(stack) if cluster.is_leader() else follow())
        if jax.process_count() > 1:
            run.state = multihost_utils.broadcast_one_to_all(run.state)
            run.standing = Standing(**cluster.gather(asdict(run.standing))[0])
        yield run


def _first_state(recipe: Recipe, shapes: State, examples: Examples) -> State:
    variables = None
    if parent := recipe.config.train.init_from:
        try:
            variables = unflatten(flatten(load_model(parent).variables), shapes.variables)
        except ValueError as mismatch:
            raise UserError(
                f"{parent} does not fit this config's model: {mismatch}; the `finetune` config takes any model"
            ) from None
    state = jax.jit(recipe.initial_state)(variables)
    if "calibration" in state.variables and not parent:
        rng = np.random.default_rng(recipe.config.seed)
        mixtures = np.stack([examples(index, rng)["mixture"] for index in rng.integers(len(examples), size=32)])
        state = state._replace(variables=jax.jit(recipe.calibrate)(state.variables, mixtures))
    return State(*jax.device_get(state))
