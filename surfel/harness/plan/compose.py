"""From a command line to the checked settings of each run."""

import copy
import itertools
import json
import math
from collections.abc import Iterator
from dataclasses import dataclass, fields
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple, cast

import hydra
import yaml
from hydra.core.override_parser.types import Quote, QuotedString
from hydra.errors import HydraException
from omegaconf import MISSING, DictConfig, OmegaConf, open_dict
from omegaconf.errors import OmegaConfBaseException

from surfel.data.paths import locate
from surfel.errors import SurfelError, suggestion
from surfel.harness.config import Launch, RunSettings, validate
from surfel.harness.effective import effective_settings
from surfel.harness.plan.folder import with_folder_defaults
from surfel.harness.plan.groups import CONF, options_by_group
from surfel.harness.plan.losses import is_loss_key, loss_settings, split_options
from surfel.harness.plan.overrides import MAX_RUNS, PATH_KEYS, TEXT_KEYS, Axis, Choice, parse
from surfel.harness.plan.sweep_file import rows_of
from surfel.harness.store.layout import Layout

Config = dict[str, Any]
Choices = tuple[Choice, ...]
_LAUNCH_KEYS = [field.name for field in fields(Launch)]
_SWITCHES = ("dry_run", "wait", "data.lpips", "data.object")

OmegaConf.register_new_resolver("times", lambda a, b: a * b if isinstance(a, int | float) else None, replace=True)


@dataclass(frozen=True)
class Run:
    settings: RunSettings
    overrides: tuple[str, ...]
    axes: dict[str, str]  # what tells it from the sweep's other runs: its row, and the swept keys

    @property
    def label(self) -> str:
        return " ".join(f"{key}={value}" for key, value in self.axes.items())


class Plan(NamedTuple):
    runs: list[Run]
    launch: Launch
    layout: Layout


def plan(arguments: list[str]) -> Plan:
    typed = parse(arguments)
    sweep = next((axis[0].value for axis in typed if axis[0].key == "sweep"), None)
    rows, layout = rows_of(sweep, typed) if sweep else ([("", typed)], Layout())
    if sum(math.prod(map(len, axes)) for _, axes in rows) > MAX_RUNS:
        raise SurfelError(f"The sweep has more than the limit of {MAX_RUNS} runs.")
    runs, launches = [], set()
    with hydra.initialize_config_dir(str(CONF), version_base="1.3"):
        composer = _Composer()
        for name, axes in rows:
            swept = [axis[0].key for axis in axes if len(axis) > 1 or _is_all_scenes(axis[0])]
            for choices in map(with_folder_defaults, composer.combinations(axes)):
                settings, launch = composer.settings(choices)
                values = {choice.key: choice.value for choice in choices if choice.key in swept}
                runs.append(Run(settings, tuple(map(str, choices)), ({"row": name} if sweep else {}) | values))
                launches.add((launch, settings.device, settings.plugins))
    if len(launches) > 1:
        raise SurfelError(f"The runs of a sweep must share {', '.join(_LAUNCH_KEYS)}, device and plugins.")
    _refuse_twins(runs)
    for choice in (choice for _, axes in rows for axis in axes for choice in axis if choice.key.startswith("loss.")):
        if not any((name := choice.key.split(".")[1]) in run.settings.loss for run in runs):
            raise SurfelError(f"{choice} has no effect without loss=[{name}].")
    return Plan(runs, launch, layout)


def plan_one(arguments: list[str]) -> RunSettings:
    first, *others = plan(arguments).runs
    if others:
        raise SurfelError(f"This command takes no sweep: give {' and '.join(first.axes)} one value.")
    return first.settings


class _Composer:
    """Composing takes 0.1 s, so the runs that differ only in scene and seed share it."""

    def __init__(self) -> None:
        self._compose = cache(_compose)
        self._resolve = cache(self._resolve_uncached)

    def combinations(self, axes: list[Axis]) -> Iterator[Choices]:
        """`data.scene=all` stands for the benchmark's scenes."""
        for choices in itertools.product(*axes):
            if not any(map(_is_all_scenes, choices)):
                yield choices
                continue
            scenes = list(self._compose(_for_hydra(choices), _plugins(choices)).preset.scenes)
            others = tuple(choice for choice in choices if not _is_all_scenes(choice))
            yield from [(*others, Choice("data.scene", scene)) for scene in scenes] or [others]

    def settings(self, choices: Choices) -> tuple[RunSettings, Launch]:
        scene = next((choice.value for choice in choices if choice.key == "data.scene"), None)
        config = json.loads(
            self._resolve(_for_hydra(choices), tuple(filter(is_loss_key, choices)), _plugins(choices), scene)
        )
        for choice in filter(_is_set_directly, choices):
            node, name = _parent(config, choice.key)
            node[name] = choice.value
        if missing := [key for key, value in _flatten(config) if value == MISSING]:
            raise SurfelError(f"This run needs {' and '.join(missing)}.")
        for key, value in _flatten(config):
            if (
                isinstance(value, bool) and key not in _SWITCHES and ".options." not in key
            ):  # pydantic would read it as 0 or 1
                raise SurfelError(f"{key} cannot be {str(value).lower()}.")
        for key in PATH_KEYS:
            node, name = _parent(config, key)
            node[name] = node[name] and _path(key, node[name])
        launch = validate(Launch, {key: config.pop(key) for key in _LAUNCH_KEYS})
        return validate(RunSettings, config), launch

    def _resolve_uncached(self, choices: Choices, for_losses: Choices, plugins: Path | None, scene: str | None) -> str:
        """As JSON, which is quick to copy."""
        composed = copy.deepcopy(self._compose(choices, plugins))
        with open_dict(composed):
            composed.loss = loss_settings(composed.pop("loss"), plugins, list(for_losses))
        own = {str(name).lower(): presets for name, presets in composed.preset.scenes.items()}
        composed.preset.merge_with(own.get(Path(scene or "").name.lower(), {}))
        try:
            config = cast(Config, OmegaConf.to_container(composed, resolve=True))
        except OmegaConfBaseException as error:
            raise SurfelError(str(error).splitlines()[0]) from error
        del config["preset"]
        config["loss"] = {name: split_options(settings) for name, settings in config["loss"].items()}
        return json.dumps(config)


def _path(key: str, text: str) -> Path:
    """Data is found however another system spelled its path."""
    path = Path(text).expanduser().absolute()
    found = locate(Path(), str(path)) if key.startswith("data.") else path
    return found if found.exists() else path


def _is_all_scenes(choice: Choice) -> bool:
    return (choice.key, choice.value) == ("data.scene", "all")


def _is_set_directly(choice: Choice) -> bool:
    return choice.key in TEXT_KEYS or (choice.key == "seed" and choice.value.isdecimal())


def _for_hydra(choices: Choices) -> Choices:
    return tuple(choice for choice in choices if not _is_set_directly(choice) and not is_loss_key(choice))


def _plugins(choices: Choices) -> Path | None:
    folder = next((Path(choice.value).expanduser().absolute() for choice in choices if choice.key == "plugins"), None)
    if folder and not folder.is_dir():
        raise SurfelError(f"There is no plugins folder {folder}.")
    return folder


def _compose(choices: Choices, plugins: Path | None) -> DictConfig:
    groups = options_by_group(plugins)
    search = [f"hydra.searchpath=[{QuotedString(f'file://{plugins}', Quote.single).with_quotes()}]"] if plugins else []
    picks = [*search]
    for choice in choices:
        if options := groups.get(choice.key):
            if choice.value not in options:
                raise SurfelError(f"{choice} is not one of {', '.join(options)}.{suggestion(choice.value, options)}")
            picks.append(f"{choice.key}={choice.value}")
    values = [choice for choice in choices if choice.key not in groups]

    def refuse_unknown_keys() -> None:
        config = cast(Config, OmegaConf.to_container(_hydra_compose(picks)))
        del config["preset"]
        known = [*groups, *(key for key, _ in _flatten(config))]
        for choice in values:
            if choice.key not in known:
                raise SurfelError(f"{choice.key} is not a setting.{suggestion(choice.key, known)}")

    # Hydra would take these, and they would then be ignored.
    if any(choice.prefix or choice.key.startswith(("preset", "hydra")) for choice in values):
        refuse_unknown_keys()
    try:
        return _hydra_compose([*picks, *(f"{choice.key}={choice.value}" for choice in values)])
    except SurfelError:
        refuse_unknown_keys()
        raise


def _hydra_compose(overrides: list[str]) -> DictConfig:
    try:
        return hydra.compose("config", overrides)
    except (HydraException, OmegaConfBaseException, yaml.YAMLError) as error:
        raise SurfelError(" ".join(str(error.__cause__ or error).split("\n\n")[0].split())) from error


def _flatten(config: Config, prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, value in config.items():
        if isinstance(value, dict):
            yield from _flatten(value, f"{prefix}{name}.")
        else:
            yield f"{prefix}{name}", value


def _parent(config: Config, key: str) -> tuple[Config, str]:
    group, _, name = key.rpartition(".")
    return config[group] if group else config, name


def _refuse_twins(runs: list[Run]) -> None:
    seen: dict[str, Run] = {}
    for run in runs:
        twin = seen.setdefault(json.dumps([str(run.settings.data.folder), effective_settings(run.settings)]), run)
        if twin is not run:
            raise SurfelError(f"The rows [{twin.label}] and [{run.label}] have the same effective settings.")
