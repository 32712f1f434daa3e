"""Settings as dataclasses and as nested dictionaries, and the way between the two."""

import re
from collections.abc import Callable, Iterator
from dataclasses import MISSING, fields, is_dataclass
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast, get_args, get_origin

from pydantic import ConfigDict, TypeAdapter, ValidationError

from surfel.errors import SurfelError, suggestion
from surfel.settings import Data, Loss, MeshSettings, Metric, Settings, Strategy

T = TypeVar("T")
Config = dict[str, Any]

# The keys that every part of a kind has. Any other in its YAML file is one of its own options.
PART_SETTINGS: dict[str, type] = {
    "data": Data, "mesh": MeshSettings, "strategy": Strategy, "loss": Loss, "metric": Metric,
}  # fmt: skip
LISTED_KINDS = ("loss", "metric")  # a run can have several


@cache
def _adapter(kind: Any) -> TypeAdapter[Any]:
    # A dataclass takes pydantic's configuration only from a type around it.
    return TypeAdapter(tuple[kind], config=ConfigDict(extra="forbid", allow_inf_nan=False, coerce_numbers_to_str=True))


def defaults(kind: type) -> Config:
    """The defaults of a dataclass of settings, with those that follow other settings still unresolved."""
    values = {
        each.name: each.metadata.get("follows", each.default)
        if each.default_factory is MISSING
        else each.default_factory()
        for each in fields(kind)
        if each.name != "options"
    }
    return {name: defaults(type(value)) if is_dataclass(value) else value for name, value in values.items()}


def keys_of_type(kind: type, wanted: type, prefix: str = "") -> Iterator[str]:
    """The dotted keys that hold one value of the type `wanted`."""

    def holds(annotation: Any) -> bool:
        return annotation is wanted or (
            get_origin(annotation) not in (dict, tuple) and any(map(holds, get_args(annotation)))
        )

    for each in fields(kind):
        if isinstance(each.type, type) and is_dataclass(each.type):
            yield from keys_of_type(each.type, wanted, f"{prefix}{each.name}.")
        elif holds(each.type):
            yield prefix + each.name


PATH_KEYS = tuple(keys_of_type(Settings, Path))


def leaves(config: Config, prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, value in config.items():
        yield from (
            leaves(value, f"{prefix}{name}.") if isinstance(value, dict) and value else [(f"{prefix}{name}", value)]
        )


def merged(base: Config, changes: Config) -> Config:
    return base | {
        name: merged(base[name], value) if isinstance(value, dict) and isinstance(base.get(name), dict) else value
        for name, value in changes.items()
    }


def plain(settings: Any) -> Config:
    """The settings in JSON's types, as they are stored."""
    return _adapter(settings.__class__).dump_python((settings,), mode="json")[0]


def settings_from(config: Config) -> Settings:
    """Checks a resolved or a stored config. A part's own keys may stand beside the others, or under `options`."""

    def set_apart(kind: str, keys: Config) -> Config:
        common = {each.name for each in fields(PART_SETTINGS[kind])}
        own = keys.get("options", {}) | {name: value for name, value in keys.items() if name not in common}
        return {name: value for name, value in keys.items() if name in common} | {"options": own}

    return validate(Settings, _map_parts(config, set_apart))


def as_typed(config: Config) -> Config:
    """A stored config with each key where the command line sets it."""
    return _map_parts(
        config, lambda _, keys: {k: v for k, v in keys.items() if k != "options"} | keys.get("options", {})
    )


def _map_parts(config: Config, change: Callable[[str, Config], Config]) -> Config:
    return config | {
        kind: {name: change(kind, keys) for name, keys in config[kind].items()}
        if kind in LISTED_KINDS
        else change(kind, config[kind])
        for kind in PART_SETTINGS
        if kind in config
    }


def validate(kind: type[T], config: Any) -> T:
    try:
        return _adapter(cast(Any, kind)).validate_python((config,))[0]
    except ValidationError as error:
        fault = error.errors()[0]
        key = ".".join(map(str, fault["loc"][1:]))
        if fault["type"] == "unexpected_keyword_argument":
            raise SurfelError(f"{key} is not a setting.") from error
        if fault["type"] == "missing":
            raise SurfelError(f"{key} is not set.") from error
        options = re.findall(r"'(\w+)'", fault.get("ctx", {}).get("expected", ""))
        value = fault["input"]
        raise SurfelError(f"{key}={value}: {fault['msg']}.{suggestion(str(value), options)}") from error
