"""The training loop."""

import logging
import time
from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import islice

import jax
import numpy as np
from jax.sharding import Mesh

from jaxsep import cluster
from jaxsep.compilation import enable_cache
from jaxsep.errors import UserError
from jaxsep.progress import Progress, quiet
from jaxsep.storage import PathLike, locate
from jaxsep.training.config_files import ConfigLike, load_config
from jaxsep.training.devices import data_mesh, on_devices, parallel_step, parallel_validation, replicate
from jaxsep.training.run import Run, open_run
from jaxsep.training.setup import TrainingData, prepare_data
from jaxsep.training.step import Recipe
from jaxsep.training.stopping import Interrupted, stop_requests
from jaxsep.weights.run_folder import RunFolder

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Outcome:
    step: int
    best_validation_loss: float | None
    skipped_steps: int
    stopped_early: bool


def train(config: ConfigLike, run: PathLike, overrides: Iterable[str] = (), *, progress: Progress = quiet) -> Outcome:
    """Train in the folder `run`, or resume the run that is there.

    Args:
        config: A YAML file, the name of a shipped config, or a dictionary of the same form.
        run: A local or gs:// folder.
        overrides: Assignments such as "train.steps=1000".
        progress: Called as indexing, training and validation advance.

    Raises:
        UserError: For a mistake in the config or the data, before anything compiles.
        KeyboardInterrupt: After SIGTERM or Ctrl-C, once a checkpoint is saved.
    """
    folder = RunFolder(locate(run))
    settings = cluster.together(lambda: load_config(config, overrides, folder))
    mesh = data_mesh(settings.train)
    data = cluster.together(lambda: prepare_data(settings, bool(folder.steps()), progress))
    if len(set(cluster.gather(data.manifest["data_fingerprint"]))) > 1:
        raise UserError(f"the processes find different data in {settings.data.path}; give each the same copy")
    enable_cache()
    recipe = Recipe.of(settings)
    with open_run(folder, recipe, data) as opened:
        return _Loop(recipe, mesh, data, opened, progress).run()


class _Loop:
    def __init__(self, recipe: Recipe, mesh: Mesh, data: TrainingData, run: Run, progress: Progress) -> None:
        self.recipe, self.mesh, self.data, self.progress = recipe, mesh, data, progress
        self.config, self.checkpoints, self.logs = recipe.config, run.checkpoints, run.logs
        self.state, self.step, self.standing = replicate(run.state, mesh), int(run.state.step), run.standing
        self.update, self.measure = parallel_step(recipe, mesh), parallel_validation(recipe, mesh)
        self.steer = jax.jit(recipe.after_validation, donate_argnums=0)
        self.unlogged: list[dict[str, jax.Array]] = []
        self.logged_at, self.note = time.perf_counter(), "compiling"

    @property
    def out_of_patience(self) -> bool:
        return self.config.train.patience is not None and self.standing.stale >= self.config.train.patience

    def run(self) -> Outcome:
        train, first = self.config.train, self.step
        last = first if self.out_of_patience else max(first, train.steps)
        with (
            stop_requests() as stop_requested,
            self.data.feed.training(self.data.training, self.config.seed, first, last) as batches,
        ):
            for batch in on_devices(batches, self.mesh):
                self.progress("Training", self.step, last, self.note)
                self.state, metrics = self.update(self.state, batch)
                self.step += 1
                self.unlogged.append(metrics)
                # Nothing is copied to the host, and the devices never idle; but a stop finds no long queue.
                jax.block_until_ready(self.unlogged[-3:-2])
                stopping = stop_requested(self.step) and self.step < last
                self.housekeeping(ending=stopping or self.step == last, early=self.step - first <= 2)
                if stopping:
                    raise Interrupted(f"stopped at step {self.step}, which is saved; the same command resumes")
                if self.out_of_patience:
                    break
        self.progress("Training", self.step, self.step, self.note)
        return Outcome(self.step, self.standing.best_loss, int(self.state.skipped), self.out_of_patience)

    def housekeeping(self, ending: bool, early: bool) -> None:
        train = self.config.train
        scheduled = self.step % train.validate_every == 0
        validate, save = (
            scheduled or self.step == train.steps,
            ending or self.step % train.checkpoint_every == 0,
        )
        if early or validate or save or self.step % train.log_every == 0:
            self.log()
        loss = self.validate() if validate else None
        # A last validation off the schedule steers nothing, so a run that is then extended equals one that was not.
        if scheduled and loss is not None:
            self.standing = self.standing.after(loss)
            self.state = self.steer(self.state, loss)
            save = save or self.standing.stale == 0 or self.out_of_patience
        if save and self.checkpoints:
            self.checkpoints.save(self.step, self.state, self.standing, loss)
        if validate or save:
            self.logged_at = time.perf_counter()

    def log(self) -> None:
        unlogged, skipped, streak = jax.device_get((self.unlogged, self.state.skipped, self.state.streak))
        if streak >= self.config.train.max_skipped:
            raise UserError(
                f"the loss or its gradient was not finite for the {streak} steps up to step {self.step}; "
                "start a new run with a lower optimizer.lr, or with execution.precision=float32"
            )
        taken = [metrics for metrics in unlogged if np.isfinite(sum(metrics.values()))] or unlogged
        means = {name: float(np.mean([metrics[name] for metrics in taken])) for name in taken[0]}
        now, audio_seconds = (
            time.perf_counter(),
            len(unlogged) * self.config.train.batch_size * self.config.data.seconds,
        )
        speed = audio_seconds / (now - self.logged_at)
        self.unlogged, self.logged_at = [], now
        self.note = f"loss {means['loss']:.2f}, {speed:.3g} audio s/s" + (f", {skipped} skipped" if skipped else "")
        if self.logs:
            self.logs.scalars(self.step, "train", means | {"audio_seconds_per_second": speed, "skipped": int(skipped)})

    def validate(self) -> float | None:
        """The mean validation loss. Without validation data, a training example is still logged to listen to."""
        examples, train, total = self.data.validation, self.config.train, 0.0
        feed = replace(self.data.feed, batch_size=train.batch_size // train.accumulate)
        with feed.validation(examples or self.data.training) as batches:
            for number, batch in enumerate(on_devices(batches if examples else islice(batches, 1), self.mesh)):
                losses, estimates = self.measure(self.state.variables, batch)
                total += losses
                if number == 0:
                    self.listen(batch[0] | {"estimate": estimates})
                if examples:
                    self.progress("Validating", min((number + 1) * feed.batch_size, len(examples)), len(examples))
        if not examples:
            return None
        loss = float(total) / len(examples)
        if self.logs:
            log.info("Step %d: validation loss %.3f", self.step, loss)
            self.logs.scalars(self.step, "validation", {"loss": loss})
        return loss

    def listen(self, batch: dict[str, jax.Array]) -> None:
        if self.logs:
            first = {name: np.asarray(x.addressable_data(0))[0] for name, x in batch.items()}
            groups = {"target": first.get("sources", ()), "estimate": first["estimate"]}
            numbered = {f"{name}{n}": signal for name, group in groups.items() for n, signal in enumerate(group, 1)}
            self.logs.sounds(self.step, {"mixture": first["mixture"]} | numbered)
