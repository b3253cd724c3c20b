"""Reading a run folder: `run.json`, and Orbax checkpoints in `checkpoints/<step>/`.

A checkpoint has three items. `variables` and `optimizer` are flat dictionaries of arrays, and `progress`
is JSON that includes a checksum of each.
"""

import json
import logging
import zlib
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
from etils import epath

from jaxsep.errors import UserError
from jaxsep.storage import check_version
from jaxsep.weights.trained import Description, TrainedModel
from jaxsep.weights.trees import unflatten

FORMAT_VERSION = 1
log = logging.getLogger(__name__)


class DamagedCheckpoint(UserError):
    def __init__(self, folder: epath.Path) -> None:
        super().__init__(f"the checkpoint {folder} is damaged")


def checksum(arrays: Mapping[str, np.ndarray]) -> int:
    total = 0
    for name in sorted(arrays):
        total = zlib.crc32(np.ascontiguousarray(arrays[name]).data, total)
    return total


@dataclass(frozen=True)
class RunFolder:
    root: epath.Path

    @property
    def manifest_file(self) -> epath.Path:
        return self.root / "run.json"

    @property
    def checkpoints(self) -> epath.Path:
        return self.root / "checkpoints"

    def manifest(self) -> dict[str, Any]:
        try:
            manifest = json.loads(self.manifest_file.read_bytes())
            check_version(self.manifest_file, manifest["format_version"], FORMAT_VERSION)
        except (FileNotFoundError, ValueError, KeyError, TypeError):
            raise UserError(f"{self.root} is not a run folder: its run.json is missing or damaged") from None
        return dict(manifest)

    def steps(self) -> list[int]:
        """The steps of the checkpoints, in order."""
        folders = self.checkpoints.iterdir() if self.checkpoints.exists() else ()
        return sorted(int(folder.name) for folder in folders if folder.name.isdecimal())

    def progress(self, step: int) -> dict[str, Any]:
        try:
            return dict(json.loads((self.checkpoints / str(step) / "progress" / "metadata").read_bytes()))
        except (FileNotFoundError, ValueError, TypeError):
            raise DamagedCheckpoint(self.checkpoints / str(step)) from None

    def validation_losses(self) -> dict[int, float]:
        """The loss of each checkpoint that was validated."""
        losses = {}
        for step in self.steps():
            with suppress(DamagedCheckpoint):
                losses[step] = self.progress(step).get("validation_loss")
        return {step: loss for step, loss in losses.items() if loss is not None}

    def arrays(self, step: int, item: str) -> dict[str, np.ndarray]:
        import orbax.checkpoint as ocp  # slow to import, and weight files do without it

        folder, progress = self.checkpoints / str(step), self.progress(step)
        try:
            handler = ocp.StandardCheckpointHandler(multiprocessing_options=alone())
            arrays = handler.restore(folder / item, args=ocp.args.StandardRestore())
            if checksum(arrays) != progress["checksums"][item]:
                raise ValueError("wrong checksum")
        except (MemoryError, PermissionError):
            raise
        except Exception as error:  # Orbax and TensorStore report damage in many ways
            raise DamagedCheckpoint(folder) from error
        return dict(arrays)

    def model(self, step: int | None = None) -> TrainedModel:
        """The model at one step. By default the best that was validated, or else the latest."""
        description, steps = Description.parse(self.manifest()["description"]), self.steps()
        if step is not None and step not in steps:
            raise UserError(f"{self.root} has no checkpoint at step {step}, only at {steps}")
        losses = self.validation_losses()
        ranked = sorted(steps, key=lambda step: (losses.get(step, np.inf), -step))
        for candidate in ranked if step is None else [step]:
            try:
                variables = self.arrays(candidate, "variables")
            except DamagedCheckpoint as error:
                log.warning("%s", error)
            else:
                return TrainedModel(description, unflatten(variables, description.variable_shapes()))
        raise UserError(f"{self.root} has no usable checkpoint; train it until it saves one")


def alone() -> Any:
    """Orbax options under which this process reads or writes without waiting for any other."""
    import jax
    import orbax.checkpoint as ocp

    me = jax.process_index()
    return ocp.options.MultiprocessingOptions(primary_host=me, active_processes={me}, barrier_sync_key_prefix=f"p{me}")
