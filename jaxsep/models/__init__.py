"""The architectures, and the registry through which configs and weight files name them."""

from collections.abc import Mapping
from typing import Annotated, Any, TypeVar, get_type_hints

from pydantic import BeforeValidator, SerializeAsAny

from jaxsep.models.base import Model, ModelConfig
from jaxsep.models.blstm import BLSTM
from jaxsep.models.convtasnet import ConvTasNet
from jaxsep.models.dcunet import DCUNet
from jaxsep.models.dprnn import DPRNN
from jaxsep.models.dptnet import DPTNet
from jaxsep.models.fnn import FNN
from jaxsep.models.harmonic import Harmonic
from jaxsep.models.sepformer import SepFormer
from jaxsep.models.tagger import Tagger
from jaxsep.nn.plan import Plan, default_plan
from jaxsep.registry import Registry

ModelType = TypeVar("ModelType", bound=type[Model])

MODELS: Registry[type[Model]] = Registry("model", {})


def config_type(model: type[Model]) -> type[ModelConfig]:
    return get_type_hints(model)["config"]


def register_model(model: ModelType) -> ModelType:
    """Make a `Model` subclass known under its config's default `name`. Works as a decorator."""
    MODELS[config_type(model).model_fields["name"].default] = model
    return model


register_model(BLSTM)
register_model(ConvTasNet)
register_model(DCUNet)
register_model(DPRNN)
register_model(DPTNet)
register_model(FNN)
register_model(Harmonic)
register_model(SepFormer)
register_model(Tagger)


def build(config: ModelConfig, plan: Plan | None = None) -> Model:
    """The Flax module that a config describes, tuned for the default device unless a plan is given."""
    return MODELS[config.name](config, plan or default_plan())


def _by_name(values: Any) -> Any:
    if isinstance(values, Mapping) and "name" in values:
        return config_type(MODELS[str(values["name"])]).model_validate(values)
    if isinstance(values, ModelConfig):
        return values
    raise ValueError(f"needs a name, one of {', '.join(MODELS)}")


AnyModelConfig = Annotated[SerializeAsAny[ModelConfig], BeforeValidator(_by_name)]
"""A field that holds the config of whichever registered model it names."""
