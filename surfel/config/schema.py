"""Settings as dataclasses and as nested dictionaries, and the way between the two."""

import re
from collections.abc import Callable, Iterator
from dataclasses import MISSING, fields, is_dataclass
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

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
    values = {}
    for each in fields(kind):
        value = each.default if each.default_factory is MISSING else each.default_factory()
        values[each.name] = defaults(type(value)) if is_dataclass(value) else each.metadata.get("follows", value)
    return {name: value for name, value in values.items() if name != "options"}


def path_keys(kind: type, prefix: str = "") -> Iterator[str]:
    for each in fields(kind):
        if isinstance(each.type, type) and is_dataclass(each.type):
            yield from path_keys(each.type, f"{prefix}{each.name}.")
        elif each.type in (Path, Path | None):
            yield prefix + each.name


def leaves(config: Config, prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, value in config.items():
        if isinstance(value, dict) and value:
            yield from leaves(value, f"{prefix}{name}.")
        else:
            yield f"{prefix}{name}", value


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
    return _map_parts(config, lambda _, own: {k: own[k] for k in own if k != "options"} | own.get("options", {}))


def _map_parts(config: Config, change: Callable[[str, Config], Config]) -> Config:
    single = {kind: change(kind, config[kind]) for kind in PART_SETTINGS.keys() - LISTED_KINDS if kind in config}
    parts = {kind: config[kind] for kind in LISTED_KINDS if kind in config}
    return config | single | {kind: {name: change(kind, each[name]) for name in each} for kind, each in parts.items()}


def validate(kind: type[T], config: Any) -> T:
    try:
        settings = _adapter(cast(Any, kind)).validate_python((config,))[0]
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
    _refuse_switches_as_numbers(config, vars(settings))
    return settings


def _refuse_switches_as_numbers(given: Config, taken: Any, prefix: str = "") -> None:
    for name, value in given.items():
        if type(value) is dict:
            inner = vars(taken[name]) if is_dataclass(taken[name]) else taken[name]
            _refuse_switches_as_numbers(value, inner, f"{prefix}{name}.")
        elif type(value) is bool and type(taken[name]) is not bool:  # pydantic reads it as 0 or 1
            raise SurfelError(f"{prefix}{name} cannot be {str(value).lower()}.")
