"""Music source separation in JAX and Flax."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from jaxsep.errors import UserError

if TYPE_CHECKING:
    from jaxsep.data.layouts import register_layout
    from jaxsep.evaluation.evaluate import evaluate
    from jaxsep.inference.separator import Separator, load
    from jaxsep.losses import register_loss
    from jaxsep.models import register_model
    from jaxsep.training.loop import train

__all__ = [
    "Separator",
    "UserError",
    "evaluate",
    "load",
    "register_layout",
    "register_loss",
    "register_model",
    "train",
]

# Imported on first use, so that `jaxsep --help` and the data workers start without JAX.
_HOMES = {
    "Separator": "inference.separator",
    "evaluate": "evaluation.evaluate",
    "load": "inference.separator",
    "register_layout": "data.layouts",
    "register_loss": "losses",
    "register_model": "models",
    "train": "training.loop",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'jaxsep' has no attribute {name!r}")
    return getattr(import_module(f"jaxsep.{_HOMES[name]}"), name)
