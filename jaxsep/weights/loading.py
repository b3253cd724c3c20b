"""What a MODEL argument may be: a bundled name, a weight file or a run folder."""

import os
import tempfile
from pathlib import Path

from jaxsep.errors import UserError, suggest
from jaxsep.storage import PathLike, is_remote, locate
from jaxsep.weights import file
from jaxsep.weights.run_folder import RunFolder
from jaxsep.weights.trained import TrainedModel


def bundled_models() -> dict[str, Path]:
    return {path.stem: path for path in Path(__file__).with_name("bundled").glob("*.safetensors")}


def load_model(model: PathLike, step: int | None = None) -> TrainedModel:
    """`step` chooses among a run's checkpoints. A bundled name goes before a path: write ./duet for that."""
    bundled = bundled_models()
    path = locate(bundled.get(model, model) if isinstance(model, str) else model)
    if path.is_dir():
        if step is None and path.parent.name == "checkpoints" and path.name.isdecimal():
            return RunFolder(path.parent.parent).model(int(path.name))
        return RunFolder(path).model(step)
    if not path.exists():
        hint = suggest(os.fspath(model), bundled)
        raise UserError(f"'{model}' is not a bundled model, a weight file or a run folder; {hint}")
    if step is not None:
        raise UserError(f"{model} is one set of weights; a step can be chosen only in a run folder")
    if not is_remote(path):
        return file.load(Path(path))
    with tempfile.TemporaryDirectory() as folder:
        path.copy(Path(folder) / path.name)
        return file.load(Path(folder) / path.name)
