"""`run.json`: what a run was made from, and whether a command may resume it."""

import json
import platform
from collections.abc import Iterator, Mapping, Sequence
from importlib import metadata
from typing import Any, get_args

from flax.traverse_util import flatten_dict

from jaxsep.data.dataset import Dataset
from jaxsep.data.layouts import Split
from jaxsep.errors import UserError
from jaxsep.storage import write_whole
from jaxsep.training.config import Config
from jaxsep.weights.run_folder import FORMAT_VERSION, RunFolder
from jaxsep.weights.trained import Description

_LIBRARIES = (
    "jaxsep",
    "jax",
    "jaxlib",
    "flax",
    "optax",
    "orbax-checkpoint",
    "grain",
    "numpy",
    "soundfile",
    "soxr",
)
_MAY_CHANGE = (
    *("train.steps", "train.log_every", "train.checkpoint_every", "train.keep", "train.validate_every"),
    *("train.patience", "train.max_skipped", "train.accumulate", "train.deterministic"),
    *("data.path", "data.layout", "data.workers", "execution"),  # the fingerprint vouches for the data
)


def _versions() -> dict[str, str]:
    installed = {name: next(iter(metadata.distributions(name=name)), None) for name in _LIBRARIES}
    return {"python": platform.python_version()} | {name: found.version for name, found in installed.items() if found}


def new_manifest(config: Config, description: Description, datasets: Sequence[Dataset]) -> dict[str, Any]:
    return {
        "format_version": FORMAT_VERSION,
        "config": config.model_dump(mode="json"),
        "description": description.model_dump(mode="json"),
        "versions": _versions(),
        "split": {split: [piece.name for piece in datasets[0].split(split)] for split in get_args(Split)},
        "data_fingerprint": "+".join(dataset.fingerprint() for dataset in datasets),
        "resumed_from": [],
    }


def _differences(old: Mapping[str, Any], new: Mapping[str, Any]) -> Iterator[str]:
    before, now = flatten_dict(old, sep="."), flatten_dict(new, sep=".")
    for key in dict.fromkeys([*now, *before]):
        if before.get(key) != now.get(key) and not any(f"{key}.".startswith(f"{free}.") for free in _MAY_CHANGE):
            yield f"{key} was {before.get(key)} and is now {now.get(key)}"


def check_resumable(run: RunFolder, new: Mapping[str, Any]) -> None:
    old = run.manifest()
    stored = Config.parse(old["config"]).model_dump(mode="json")  # settings added since then take their defaults
    changes = list(_differences(stored, new["config"]))[:3]
    if not changes and old["data_fingerprint"] != new["data_fingerprint"]:
        changes = ["the data's files or split have changed"]
    if changes:
        raise UserError(
            f"cannot resume {run.root}: {', '.join(changes)}; undo that, or start a new run, "
            "with train.init_from set to this one to keep its weights"
        )


def write_manifest(run: RunFolder, manifest: dict[str, Any], resumed_at: int) -> None:
    if resumed_at:
        old = run.manifest()
        manifest = manifest | {
            "description": old["description"],
            "resumed_from": [*old["resumed_from"], resumed_at],
        }
    write_whole(run.manifest_file, json.dumps(manifest, indent=2) + "\n")
