"""From YAML files and KEY=VALUE overrides to a checked `Config`."""

import re
from collections.abc import Iterable, Mapping
from functools import reduce
from pathlib import Path
from typing import Any, ClassVar

import yaml

from jaxsep.errors import UserError, suggest
from jaxsep.storage import PathLike
from jaxsep.training.config import Config
from jaxsep.weights.loading import load_model
from jaxsep.weights.run_folder import RunFolder
from jaxsep.weights.trained import Description

ConfigLike = PathLike | Mapping[str, Any] | Config
MAX_BYTES = 2**22

_PACKAGE = Path(__file__).parents[1]
SHIPPED = _PACKAGE / "configs" if (_PACKAGE / "configs").is_dir() else _PACKAGE.parent / "configs"


class _Loader(yaml.SafeLoader):
    """Leaves scalars as text, for the schema to convert: 1e-3 can be a number, and a piece can be named 01 or no."""

    yaml_implicit_resolvers: ClassVar[dict[Any, Any]] = {}  # type: ignore[misc]

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        seen = set()
        for key, _ in node.value:
            if str(key.value) in seen:
                raise yaml.MarkedYAMLError(problem=f"the key '{key.value}' is given twice", problem_mark=key.start_mark)
            seen.add(str(key.value))
        return super().construct_mapping(node, deep)


_Loader.add_implicit_resolver("tag:yaml.org,2002:null", re.compile(r"^(~|null|)$"), ["~", "n", ""])


def shipped_configs() -> dict[str, Path]:
    return {path.stem: path for path in sorted(SHIPPED.rglob("*.yaml"))}


def load_config(config: ConfigLike, overrides: Iterable[str] = (), run: RunFolder | None = None) -> Config:
    """Resolve a file, a shipped config's name or a dictionary. `run` is the folder that it may resume."""
    if isinstance(config, Config):
        config = config.model_dump()
    values = _with_base(config, Path(), ()) if isinstance(config, Mapping) else _read(config, Path(), ())
    values = reduce(_merge, map(_override, overrides), values)
    if isinstance(train := values.get("train"), Mapping) and train.get("init_from"):
        # A fine-tuned model is what its parent was. A run that has started no longer needs that parent.
        resuming = run is not None and run.steps()
        parent = (
            Description.parse(run.manifest()["description"])
            if run and resuming
            else load_model(train["init_from"]).description
        )
        data = {"sample_rate": parent.sample_rate, "segment": parent.segment, "stems": parent.stems}
        values = _merge({"model": parent.model.model_dump(), "data": data}, values)
    return Config.parse(values)


def _parse(text: str | bytes, origin: object) -> Any:
    try:
        return yaml.load(text, _Loader)
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise UserError(f"{origin}{line}: {error.problem}") from None
    except (yaml.YAMLError, RecursionError):
        raise UserError(f"{origin} is not YAML text; save it as UTF-8") from None


def _read(name: PathLike, beside: Path, including: tuple[Path, ...]) -> dict[str, Any]:
    shipped = shipped_configs()
    local = [(beside / Path(f"{name}{suffix}").expanduser()).resolve() for suffix in ("", ".yaml")]
    candidates = [*local, *filter(None, [shipped.get(str(name).removesuffix(".yaml"))])]
    if not (found := [path for path in candidates if path.is_file()]):
        raise UserError(f"'{name}' is neither a file nor a shipped config; {suggest(str(name), shipped)}")
    if not (path := next((path for path in found if path not in including), None)):
        raise UserError(f"{found[0]} is its own base; remove one `base` key")
    if path.stat().st_size > MAX_BYTES:
        raise UserError(f"{path} is larger than a config may be, {MAX_BYTES // 2**20} MB")
    if not isinstance(values := _parse(path.read_bytes(), path), dict):
        raise UserError(f"{path} should hold keys and values, such as `base: quickstart`")
    return _with_base(values, path.parent, (*including, path))


def _with_base(values: Mapping[str, Any], beside: Path, including: tuple[Path, ...]) -> dict[str, Any]:
    own = {key: value for key, value in values.items() if key != "base"}
    return _merge(_read(str(values["base"]), beside, including), own) if "base" in values else own


def _override(assignment: str) -> dict[str, Any]:
    key, equals, text = assignment.partition("=")
    if not equals:
        raise UserError(f"'{assignment}' should be KEY=VALUE, such as train.steps=1000")
    structured = text in ("null", "") or (text[0] + text[-1]) in ("[]", "{}")
    value = _parse(text, key) if structured else text
    return dict(reduce(lambda inner, name: {name: inner}, reversed(key.split(".")), value))


def _merge(base: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    merged = dict(base)
    for key, value in changes.items():
        old = merged.get(key)
        if isinstance(old, Mapping) and isinstance(value, Mapping):
            another_model = key == "model" and value.get("name", old.get("name")) != old.get("name")
            value = _merge({"sources": old.get("sources", 2)} if another_model else old, value)
        merged[key] = value
    return merged
