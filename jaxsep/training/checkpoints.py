"""Writing checkpoints in the background, keeping the latest and the best, and finding one to resume from.

The state is the same on every device, so one process saves it as host arrays, and it restores anywhere.
"""

import logging
import math
import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from typing import Any

import orbax.checkpoint as ocp

from jaxsep.errors import UserError
from jaxsep.training.step import State
from jaxsep.weights.run_folder import DamagedCheckpoint, RunFolder, alone, checksum
from jaxsep.weights.trees import flatten, unflatten

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Standing:
    """How validation has gone so far."""

    best_loss: float | None = None
    stale: int = 0
    """Validations since the best."""

    def after(self, loss: float) -> "Standing":
        improved = math.isfinite(loss) and (self.best_loss is None or loss < self.best_loss)
        return Standing(loss, 0) if improved else Standing(self.best_loss, self.stale + 1)


def _items(state: State) -> dict[str, Any]:
    return {"variables": state.variables, "optimizer": state._replace(variables={})}


def restore(run: RunFolder, like: State) -> tuple[State, Standing] | None:
    """The latest whole checkpoint. Damaged ones after it are moved to `damaged/`."""
    damaged = []
    for step in reversed(run.steps()):
        try:
            items = {name: unflatten(run.arrays(step, name), tree) for name, tree in _items(like).items()}
        except DamagedCheckpoint:
            damaged.append(run.checkpoints / str(step))
            continue
        for folder in damaged:
            (kept := run.root / "damaged" / f"{folder.name}-{uuid.uuid4().hex[:6]}").parent.mkdir(exist_ok=True)
            folder.rename(kept)
            log.warning("The checkpoint %s is damaged; it is kept as %s, and step %d is used", folder, kept, step)
        return items["optimizer"]._replace(variables=items["variables"]), Standing(**run.progress(step)["standing"])
    if damaged:
        raise UserError(f"every checkpoint in {run.checkpoints} is damaged; restore one, or start a new run")
    return None


class Checkpoints:
    def __init__(self, run: RunFolder, keep: int) -> None:
        self._run, self._keep, self._losses = run, keep, run.validation_losses()
        run.checkpoints.mkdir(parents=True, exist_ok=True)
        for unfinished in run.checkpoints.glob("*.orbax-checkpoint-tmp*"):
            unfinished.rmtree()
        options = ocp.CheckpointManagerOptions(preservation_policy=self, multiprocessing_options=alone(), create=False)
        self._manager = ocp.CheckpointManager(run.checkpoints, options=options)

    def should_preserve(self, checkpoints: Sequence[Any], *, context: Any) -> list[bool]:
        """Orbax asks this, and deletes the others once the newest is complete."""
        steps = sorted(checkpoint.step for checkpoint in checkpoints)
        best = sorted(self._losses, key=lambda step: (self._losses[step], step))[:1]
        return [checkpoint.step in steps[-self._keep :] + best for checkpoint in checkpoints]

    def save(self, step: int, state: State, standing: Standing, validation_loss: float | None) -> None:
        """Copy the state to the host, and start to write it."""
        if validation_loss is not None and math.isfinite(validation_loss):
            self._losses[step] = validation_loss
        arrays = {name: flatten(tree) for name, tree in _items(state).items()}
        progress = {
            "step": step,
            "standing": asdict(standing),
            "validation_loss": self._losses.get(step),
            "checksums": {name: checksum(item) for name, item in arrays.items()},
        }
        items = {name: ocp.args.StandardSave(item) for name, item in arrays.items()}
        with self._writing():
            self._manager.save(step, args=ocp.args.Composite(progress=ocp.args.JsonSave(progress), **items), force=True)

    def close(self) -> None:
        """Wait for the last save."""
        with self._writing():
            self._manager.close()

    @contextmanager
    def _writing(self) -> Iterator[None]:
        try:
            yield
        except (OSError, ValueError) as error:  # TensorStore reports failed writes as ValueError
            cause = str(error).split(" [")[0].splitlines()[0]
            raise UserError(
                f"could not write a checkpoint in {self._run.checkpoints}, where earlier ones are whole; "
                f"if the disk is full, free some space and repeat the command ({cause})"
            ) from error
