"""Trees of arrays as flat dictionaries, which is how files hold them."""

from collections.abc import Mapping
from typing import Any

import jax
import numpy as np


def _name(path: Any) -> str:
    return jax.tree_util.keystr(path, simple=True, separator=".")


def flatten(tree: Any) -> dict[str, np.ndarray]:
    """Copies of the leaves in host memory, under names such as "params.encoder.filters"."""
    return {_name(path): np.array(leaf, order="C") for path, leaf in jax.tree.leaves_with_path(jax.device_get(tree))}


def unflatten(arrays: Mapping[str, np.ndarray], like: Any) -> Any:
    """The tree with the structure, shapes and types of `like`. A `ValueError` names the first mismatch."""
    wanted = {_name(path): leaf.shape for path, leaf in jax.tree.leaves_with_path(like)}
    found = {name: np.shape(array) for name, array in arrays.items()}
    for name in sorted(wanted | found):
        if wanted.get(name) != found.get(name):
            raise ValueError(f"{name} is {found.get(name, 'absent')} but should be {wanted.get(name, 'absent')}")
    return jax.tree.map_with_path(lambda path, leaf: np.asarray(arrays[_name(path)], leaf.dtype), like)
