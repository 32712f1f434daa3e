"""The groups' YAML files, in Hydra's format: where they are, and what they hold."""

import re
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import yaml
from omegaconf import OmegaConf
from omegaconf.errors import OmegaConfBaseException

from surfel.config.schema import Config, merged
from surfel.errors import SurfelError, suggestion
from surfel.parts import OUR_PARTS

# A wheel carries these folders inside the package, and a checkout beside it.
_HOME = OUR_PARTS.parent if (OUR_PARTS.parent / "conf").is_dir() else OUR_PARTS.parents[1]
CONF, SWEEPS, REPORTS = _HOME / "conf", _HOME / "sweeps", _HOME / "reports"
OUR_FOLDERS = (CONF, OUR_PARTS)

# YAML would read the scene or the account 2024_012 as a number, and drop its underscore.
_NAMES = ("scene", "scenes", "photos", "root", "out", "partition", "account", "gpu_type", "qos", "project", "entity")

Choices = dict[str, str | None]  # each group's option, in the order of merging


class OptionFile(NamedTuple):
    package: str | None  # where its keys go, if not under its group
    content: Config


def yaml_names(folder: Path) -> list[str]:
    return sorted(file.stem for file in folder.glob("[!.]*.yaml"))


def option_names(group: str, folders: Sequence[Path] = OUR_FOLDERS) -> list[str]:
    return [name for folder in folders for name in yaml_names(folder / group)]


@cache
def default_choices() -> Choices:
    entries = read_option(CONF / "config.yaml").content["defaults"]
    return {group: option for entry in entries if isinstance(entry, dict) for group, option in entry.items()}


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
        return _parse(path.read_text(encoding="utf-8-sig"))
    except (yaml.YAMLError, UnicodeDecodeError, OmegaConfBaseException, AssertionError) as error:
        raise SurfelError(f"{path} must be YAML with keys and values: {' '.join(str(error).split())}") from error


@cache
def _parse(text: str) -> OptionFile:
    def keep_names(value: Any, as_text: Any, key: Any = None) -> Any:
        if isinstance(value, dict) and isinstance(as_text, dict):
            return {name: keep_names(inner, as_text.get(name), name) for name, inner in value.items()}
        return as_text if key in _NAMES and isinstance(value, int | float | list) else value

    content = OmegaConf.to_container(OmegaConf.create(text))
    if not isinstance(content, dict):
        raise yaml.YAMLError("it is a list.")
    header = re.match(r"(?:\s*#.*\n)*?\s*#\s*@package\s+(\S+)", text)
    return OptionFile(header and header[1], keep_names(content, yaml.load(text, yaml.BaseLoader)))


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
