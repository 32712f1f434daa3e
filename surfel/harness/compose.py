"""From a command line to the checked settings of each run."""

import copy
import difflib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, cast

import hydra
from hydra.errors import HydraException
from omegaconf import MISSING, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from surfel.errors import SurfelError
from surfel.harness.config import RunSettings, validate
from surfel.harness.groups import CONF, options_by_group
from surfel.harness.overrides import PATH_KEYS, TEXT_KEYS, Choice, expand

Config = dict[str, Any]


@dataclass(frozen=True)
class Run:
    settings: RunSettings
    overrides: tuple[str, ...]
    axes: dict[str, str]  # the swept keys, with this run's values

    @property
    def label(self) -> str:
        return " ".join(f"{key}={value}" for key, value in self.axes.items())


def plan(arguments: list[str]) -> list[Run]:
    swept, rows = expand(arguments)
    with hydra.initialize_config_dir(str(CONF), version_base="1.3"):
        compose = cache(_compose)
        runs = []
        for row in rows:
            # Composing is slow, so the rows that differ only in scene and seed share it.
            direct = [choice for choice in row if _is_set_directly(choice)]
            config = copy.deepcopy(compose(tuple(choice for choice in row if choice not in direct)))
            axes = {choice.key: choice.value for choice in row if choice.key in swept}
            runs.append(Run(_finish(config, direct), tuple(map(str, row)), axes))
    _refuse_twins(runs)
    return runs


def plan_one(arguments: list[str]) -> RunSettings:
    first, *others = plan(arguments)
    if others:
        raise SurfelError(f"This command takes no sweep: give {' and '.join(first.axes)} one value.")
    return first.settings


def _is_set_directly(choice: Choice) -> bool:
    return choice.key in TEXT_KEYS or (choice.key == "seed" and choice.value.isdecimal())


def _compose(choices: tuple[Choice, ...]) -> Config:
    groups = options_by_group()
    picks = [choice for choice in choices if choice.key in groups]
    for pick in picks:
        if pick.value not in groups[pick.key]:
            options = groups[pick.key]
            raise SurfelError(f"{pick} is not one of {', '.join(options)}.{_suggestion(pick.value, options)}")
    try:
        config = cast(Config, OmegaConf.to_container(hydra.compose("config", list(map(str, choices))), resolve=True))
    except (HydraException, OmegaConfBaseException) as error:
        _refuse_unknown_keys(choices, picks)
        raise SurfelError(str(error).splitlines()[0]) from error
    if any(choice.prefix or choice.key.startswith(("preset", "hydra")) for choice in choices):
        _refuse_unknown_keys(choices, picks)
    del config["preset"]
    return config


def _refuse_unknown_keys(choices: tuple[Choice, ...], picks: list[Choice]) -> None:
    config = cast(Config, OmegaConf.to_container(hydra.compose("config", [f"{p.key}={p.value}" for p in picks])))
    del config["preset"]
    known = [*options_by_group(), *(key for key, _ in _flatten(config))]
    for choice in choices:
        if choice.key not in known:
            raise SurfelError(f"{choice.key} is not a setting.{_suggestion(choice.key, known)}")


def _flatten(config: Config, prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, value in config.items():
        if isinstance(value, dict):
            yield from _flatten(value, f"{prefix}{name}.")
        else:
            yield f"{prefix}{name}", value


def _suggestion(typed: str, known: Iterable[str]) -> str:
    known = list(known)
    nearest = [key for key in known if key.endswith(f".{typed}")] or difflib.get_close_matches(typed, known, 1)
    return f" Did you mean {nearest[0]}?" if nearest else ""


def _finish(config: Config, direct: list[Choice]) -> RunSettings:
    def parent(key: str) -> tuple[Config, str]:
        group, _, name = key.rpartition(".")
        return config[group] if group else config, name

    for choice in direct:
        node, name = parent(choice.key)
        node[name] = choice.value
    if missing := [key for key, value in _flatten(config) if value == MISSING]:
        raise SurfelError(f"data={config['data']['kind']} needs {' and '.join(missing)}.")
    for key, value in _flatten(config):
        if isinstance(value, bool):  # pydantic would read it as 0 or 1
            raise SurfelError(f"{key} cannot be {str(value).lower()}.")
    for key in PATH_KEYS:
        node, name = parent(key)
        node[name] = node[name] and Path(node[name]).expanduser().absolute()
    return validate(config)


def _refuse_twins(runs: list[Run]) -> None:
    seen: dict[RunSettings, Run] = {}
    for run in runs:
        twin = seen.setdefault(run.settings.effective(), run)
        if twin is not run:
            raise SurfelError(f"The rows [{twin.label}] and [{run.label}] have the same effective settings.")
