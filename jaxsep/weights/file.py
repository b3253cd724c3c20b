"""The weight file: safetensors, with a `Description` in the metadata."""

import json
from pathlib import Path
from typing import Literal

import jax.numpy as jnp
import numpy as np
import safetensors
import safetensors.numpy

from jaxsep.errors import UserError
from jaxsep.storage import PathLike, atomic, check_version
from jaxsep.weights.trained import Description, TrainedModel
from jaxsep.weights.trees import flatten, unflatten

FORMAT_VERSION = 1
StoredType = Literal["float32", "float16", "bfloat16"]


def save(model: TrainedModel, path: PathLike, dtype: StoredType = "float32") -> None:
    """Write a weight file, whole or not at all. Only the parameters take the `dtype`."""
    tensors = flatten(model.variables)
    for name, tensor in tensors.items():
        if name.startswith("params."):
            if not np.abs(tensor).max() <= float(jnp.finfo(dtype).max):
                raise UserError(f"{name} has values that {dtype} cannot hold; export in float32 or bfloat16")
            tensors[name] = tensor.astype(jnp.dtype(dtype))
    fields = model.description.model_dump(mode="json") | {"source_names": model.description.outputs}
    metadata = {key: json.dumps(value) for key, value in fields.items()}
    with atomic(path) as scratch:
        scratch.write_bytes(
            safetensors.numpy.save(tensors, metadata | {"format": "jaxsep", "format_version": str(FORMAT_VERSION)})
        )


def load(path: Path) -> TrainedModel:
    try:
        with safetensors.safe_open(path, "numpy") as file:
            metadata = file.metadata() or {}
            if metadata.get("format") != "jaxsep":
                raise UserError("it was not written by jaxsep; use `jaxsep export` or `jaxsep import`")
            check_version("it", metadata.get("format_version"), FORMAT_VERSION)
            description = Description.parse(
                {key: json.loads(metadata[key]) for key in Description.model_fields if key in metadata}
            )
            tensors = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118 - not a dictionary
        if not all(np.isfinite(tensor).all() for tensor in tensors.values()):
            raise ValueError("some weights are not finite")
        return TrainedModel(description, unflatten(tensors, description.variable_shapes()))
    except safetensors.SafetensorError:
        problem = "it is truncated or is not a safetensors file (for Asteroid's files, use `jaxsep import`)"
    except UserError as error:
        problem = str(error)
    except (ValueError, TypeError) as error:
        problem = f"it is damaged: {error}"
    raise UserError(f"cannot load {path}: {problem}")
