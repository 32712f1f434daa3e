"""The groups' YAML files, in Hydra's format: what they hold, and how they merge."""

import re
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any

import yaml
from omegaconf import OmegaConf
from omegaconf.errors import OmegaConfBaseException

from surfel.config.folders import Choices, default_choices, option_names
from surfel.config.schema import LISTED_KINDS, Config, merged
from surfel.config.values import NAME_KEYS
from surfel.errors import SurfelError, suggestion

OptionFile = tuple[str | None, Config]  # where its keys go, if not under its group, and the keys


def find_option(group: str, name: str, folders: Sequence[Path]) -> Path:
    found = [path for folder in folders if (path := folder / group / f"{name}.yaml").is_file()]
    if len(found) > 1:
        raise SurfelError(f"{group}={name} is both {found[0]} and {found[1]}. Give the second another name.")
    if not found:
        names = option_names(group, folders)
        choice = (
            f"is not one of {', '.join(names)}" if names else f"needs plugins=FOLDER, with {group}/{name}.yaml in it"
        )
        raise SurfelError(f"{group}={name} {choice}.{suggestion(name, names)}")
    return found[0]


def read_option(path: Path) -> OptionFile:
    try:
        return _parse(path.read_text(encoding="utf-8-sig"), path.parent.name)
    except (yaml.YAMLError, UnicodeDecodeError, OmegaConfBaseException, AssertionError) as error:
        raise SurfelError(f"{path} must be YAML with keys and values: {' '.join(str(error).split())}") from error


@cache
def _parse(text: str, group: str) -> OptionFile:
    def keep_names(value: Any, as_text: Any, key: str) -> Any:
        if isinstance(value, dict) and isinstance(as_text, dict):
            return {name: keep_names(inner, as_text.get(name), f"{key}.{name}") for name, inner in value.items()}
        return as_text if type(value) in (int, float, list) and NAME_KEYS.fullmatch(key.lstrip(".")) else value

    content = OmegaConf.to_container(OmegaConf.create(text))
    if not isinstance(content, dict):
        raise yaml.YAMLError("it is a list.")
    package = header[1] if (header := re.match(r"(?:\s*#.*\n)*?\s*#\s*@package\s+(\S+)", text)) else None
    is_global = package == "_global_"
    keys = keep_names(content, yaml.load(text, yaml.BaseLoader), "" if is_global else package or group)
    # As mappings, one file's losses add to another's. An empty list becomes null, which replaces them.
    keys |= {kind: listed(kind, keys[kind]) or None for kind in LISTED_KINDS if is_global and kind in keys}
    return package, keys


def listed(kind: str, parts: Any) -> Config:
    """The keys of each loss or metric, from a list of their names or from such a mapping."""
    if isinstance(parts, list) and len({*map(str, parts)}) == len(parts):
        return {str(name): {} for name in parts}
    if parts is None or (isinstance(parts, dict) and all(isinstance(keys, dict) for keys in parts.values())):
        return parts or {}
    raise SurfelError(f"{kind} must list each extra {kind} once, as in {kind}=[a,b], and not be {parts}.")


def load_option(group: str, name: str, folders: Sequence[Path]) -> tuple[Choices, Config]:
    """The options that it overrides, and its keys, with those of the options of its group that it includes."""
    path = find_option(group, name, folders)
    package, content = read_option(path)
    own = {key: value for key, value in content.items() if key != "defaults"}
    for key in reversed([] if package == "_global_" else (package or group).split(".")):
        own = {key: own}
    entries = content.get("defaults", [])
    overrides: Choices = {}
    config: Config = {}
    for entry in entries if "_self_" in entries else [*entries, "_self_"]:
        if isinstance(entry, str):
            more, keys = ({}, own) if entry == "_self_" else load_option(group, entry, folders)
            overrides, config = overrides | more, merged(config, keys)
        elif match := re.fullmatch(r"override /(\S+)", key := next(iter(entry))):
            overrides[match[1]] = entry[key]
        else:
            raise SurfelError(f"{path}: the library reads only `override /GROUP` and names in `defaults`, not {key}.")
    return overrides, config


def merge_options(picks: dict[str, str], folders: Sequence[Path]) -> tuple[Config, Choices]:
    """Does what Hydra's `compose` does with such files, so that the library can do without it."""
    choices, decided, parts = default_choices() | picks, set(picks), []
    for group in reversed(list(choices)):
        if name := choices[group]:
            overrides, keys = load_option(group, name, folders)
            choices |= {other: option for other, option in overrides.items() if other not in decided}
            decided |= overrides.keys()
            parts.append(keys)
    config: Config = {}
    for keys in reversed(parts):
        config = merged(config, keys)
    return config, choices
