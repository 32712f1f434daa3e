"""Merges the defaults, the chosen options and the typed keys, and resolves them into a run's settings."""

import json
import re
from collections.abc import Collection, Sequence
from dataclasses import asdict, replace
from functools import cache
from pathlib import Path
from typing import Any, ClassVar, cast

from omegaconf import MISSING

from surfel.config import groups
from surfel.config.groups import OUR_FOLDERS, Choices, default_choices, find_option, load_option, option_names
from surfel.config.schema import (
    LISTED_KINDS,
    PART_SETTINGS,
    Config,
    defaults,
    keys_of_type,
    leaves,
    merged,
    settings_from,
)
from surfel.config.values import as_path, as_text, decode, resolve_text, resolved, unquoted
from surfel.errors import SurfelError, suggestion
from surfel.parts import is_ours, part_file
from surfel.settings import RELEASE, Data, Settings

_PART_KEYS = {"data": "kind", "mesh": "method", "strategy": "name"}
_MESHERS_KEYS = {"resolution": "unbounded", "octree_depth": "poisson", "min_opacity": "poisson"}
_OPEN_MAPPINGS = ("priors", "better", "sbatch")  # their keys are the user's own
_CURVES = ("photometric", "distortion", "normal", "silhouette", "loss", "step", "surfels")
# Where the protocol turns a loss off, asking for one of its forms takes the first of these weights that is not 0.
_WORKING_WEIGHTS = {
    "dist": f"${{data.paper_dist_weight}},{Data.dist_weight}",
    "normal": f"{Data.normal_weight}",
}


def configure(*overrides: str) -> Settings:
    """The settings of one run, from words such as "recipe=best" and "dist.weight=100", as on the command line."""
    if malformed := [text for text in overrides if "=" not in text]:
        raise SurfelError(f"Cannot read {malformed[0]!r}: write KEY=VALUE.")
    typed = {key.lstrip("+"): value for key, _, value in (text.partition("=") for text in overrides)}
    return checked(Composer(typed.get("plugins")).resolve(typed), typed)


class Composer:
    """Composes any number of runs from one set of folders, and shares the slow steps between them."""

    schemas: ClassVar[tuple[type, ...]] = (Settings,)

    def __init__(self, plugins: str | None = None, config_folders: Sequence[Path] = ()) -> None:
        self.plugins = as_path("plugins", resolve_text(plugins)) if plugins else None
        own = [*filter(None, [self.plugins]), *config_folders]
        if missing := [folder for folder in own if not folder.is_dir()]:
            raise SurfelError(f"There is no folder {missing[0]}.")
        self.folders = tuple(dict.fromkeys(folder.resolve() for folder in (*OUR_FOLDERS, *own)))
        self.defaults = {key: value for schema in self.schemas for key, value in defaults(schema).items()}
        self.path_keys, self.switches, self.names = (
            [key for schema in self.schemas for key in keys_of_type(schema, kind)] for kind in (Path, bool, str)
        )
        self.is_group, self._files, self._option = cache(self._is_group), cache(self._merge_files), cache(self._load)
        self._resolved = cache(lambda text: json.dumps(resolved(json.loads(text))))

    def merge(self, picks: dict[str, str]) -> tuple[Config, Choices]:
        return groups.merge_options(picks, self.folders)

    def draft(self, typed: dict[str, str], swept_losses: Collection[str] = ()) -> Config:
        """The config before its interpolations are resolved. `swept_losses` are all that the sweep's runs name."""
        picks = tuple((key, unquoted(value)) for key, value in typed.items() if self.is_group(key))
        config = json.loads(self._files(picks, typed.get("device")))
        own = config.pop("recipe_losses", [])
        for kind in LISTED_KINDS:
            from_files = config[kind] if isinstance(config[kind], dict) else dict.fromkeys(_names(kind, config[kind]))
            named = _names(kind, decode(typed[kind])) if kind in typed else [*from_files]
            # `loss=[]` means no extra loss, except as the baseline of a sweep that adds one to the recipe's.
            if kind == "loss" and not (kind in typed and not named and {*swept_losses} <= {*own}):
                named = [*own, *named]
            mentioned = [key.split(".")[1] for key in typed if key.startswith(f"{kind}.")]
            config[kind] = {
                name: merged(self._listed_part(kind, name), from_files.get(name) or {})
                for name in sorted({*named, *mentioned})
            }
            for key in (key for key in typed if key.startswith(f"{kind}.")):
                self._set(config, key, typed[key])
            config[kind] = {name: keys for name, keys in config[kind].items() if name in named}
        for key, text in typed.items():
            if not self.is_group(key) and key.partition(".")[0] not in LISTED_KINDS:
                self._set(config, key, text)
        return config

    def resolve(self, typed: dict[str, str], swept_losses: Collection[str] = ()) -> Config:
        config = self.draft(typed, swept_losses)
        # Resolving is slow, so runs that differ only in a seed that nothing reads share it.
        shared = isinstance(config["seed"], int) and not re.search(r'\$\{[^"]*seed', json.dumps(config))
        seed = {"seed": config.pop("seed")} if shared else {}
        config = seed | json.loads(self._resolved(json.dumps(config)))
        if missing := [key for key, value in leaves(config) if value == MISSING]:
            raise SurfelError(f"This run needs {' and '.join(missing)}.")
        for key, value in leaves(config):
            # Pydantic would read it as 0 or 1.
            if isinstance(value, bool) and key not in self.switches and not _is_option(key):
                raise SurfelError(f"{key} cannot be {str(value).lower()}.")
        for key in self.path_keys:
            node, name = _parent(config, key)
            node[name] = node[name] and as_path(key, node[name])
        return config

    def _is_group(self, key: str) -> bool:
        return key in default_choices() or (
            key.partition(".")[0] not in self.defaults and bool(option_names(key, self.folders))
        )

    def _load(self, group: str, name: str) -> tuple[Choices, Config]:
        return load_option(group, name, self.folders)

    def _merge_files(self, typed: tuple[tuple[str, str], ...], device: str | None) -> str:
        """The defaults and the options' files, as JSON, which is quick to copy."""
        picks = {group: name for group, name in typed if (group, name) != ("effort", "auto")}
        for group, name in picks.items():
            find_option(group, name, self.folders)
        files, choices = self.merge(picks)
        # Hydra lets no data option pick the recipe or the effort, which come after it, so they are named as values.
        implied = {key: dict(typed).get(key, files.get(key)) for key in ("recipe", "effort") if not choices[key]}
        if implied.get("effort") == "auto":
            used = used_device(device or files.get("device", "auto"), files.get("cluster", {}).get("kind") == "slurm")
            implied["effort"] = "cpu" if used == "cpu" else "gpu"
        if any(implied.values()):
            files, choices = self.merge(picks | {group: name for group, name in implied.items() if name})

        if "plugins" in files:
            raise SurfelError("plugins runs code, so only the command line may set it.")
        for key, value in files.items():
            if value and key in choices and key not in self.defaults and key not in ("cluster", "tracker"):
                raise SurfelError(f"{key} is not a setting. Does {key}/{choices[key]}.yaml lack `# @package _global_`?")
            if key in choices and isinstance(self.defaults.get(key), dict) and not isinstance(value, dict):
                raise SurfelError(f"A file chooses {key}={value} by `- override /{key}: {value}` under `defaults:`.")
        config = merged(
            self.defaults, {key: value for key, value in files.items() if key in self.defaults or key not in choices}
        )
        config |= {key: choices[key] or self.defaults[key] for key in ("recipe", "effort")}
        self._name_parts(config, choices)
        by_recipe = self._option("recipe", "paper")[0] if choices["recipe"] == "paper" else {}
        for group, weight in _WORKING_WEIGHTS.items():
            asked = choices[group] and (group in picks or group not in by_recipe)
            if asked and config[group]["weight"] in (self.defaults[group]["weight"], "${data.paper_dist_weight}"):
                config[group] = config[group] | {"weight": f"${{nonzero:{config[group]['weight']},{weight}}}"}
        return json.dumps(config, default=str)

    def _name_parts(self, config: Config, choices: Choices) -> None:
        """An option with a Python file beside it is a part. Any other only gives values to the part that it names."""
        for kind, key in _PART_KEYS.items():
            chosen = str(choices[kind])
            name = chosen if part_file(kind, chosen, self.plugins) else config[kind][key]
            own = self._option(kind, name)[1].get(kind, {})
            if not part_file(kind, name, self.plugins):
                raise SurfelError(f"There is no {kind}/{name}.py among the plugins.")
            common = defaults(PART_SETTINGS[kind])
            if unknown := [option for option in config[kind] if option not in common | own]:
                hint = suggestion(unknown[0], common | own) or f" A part of your own needs {kind}/{chosen}.py."
                raise SurfelError(f"{kind}.{unknown[0]} is not a setting of {kind}={name}.{hint}")
            config[kind] = config[kind] | {k: v for k, v in own.items() if k not in config[kind]} | {key: name}

    def _listed_part(self, kind: str, name: str) -> Config:
        if name in _CURVES or not re.fullmatch(r"[A-Za-z]\w*", name):
            raise SurfelError(f"A {kind} cannot be named {name}: use a Python name other than {', '.join(_CURVES)}.")
        own = self._option(kind, name)[1].get(kind, {})
        if not part_file(kind, name, self.plugins):
            raise SurfelError(f"There is no {kind}/{name}.py in plugins=FOLDER.")
        return json.loads(json.dumps(defaults(PART_SETTINGS[kind]) | own))

    def _set(self, config: Config, key: str, text: str) -> None:
        try:
            node, name = _parent(config, key)
            old = node.get(name) if key.split(".")[-2:-1] in ([each] for each in _OPEN_MAPPINGS) else node[name]
        except (KeyError, TypeError, AttributeError):
            known = [*default_choices(), *(known for known, _ in leaves(config))]
            raise SurfelError(f"{key} is not a setting.{suggestion(key, known)}") from None
        is_text = (
            key in self.path_keys or key in self.names or (isinstance(old, str) and not old.startswith(("${", "???")))
        )
        value = as_text(text) if is_text else decode(text)
        node[name] = merged(old, value) if isinstance(old, dict) and isinstance(value, dict) else value


def checked(config: Config, typed: Collection[str] = ()) -> Settings:
    """The settings of a resolved config, which must be consistent. `typed` are the keys that the user set."""
    settings = settings_from(config)
    for name, term in (("dist", settings.dist), ("normal", settings.normal)):
        if term.form == "none" and term.weight:
            raise SurfelError(f"{name}.weight is {term.weight:g}, but {name}=none turns that loss off.")
    if settings.data.downscale and settings.data.max_pixels:
        raise SurfelError("data.downscale and data.max_pixels each set the photos' size. Give one of them.")
    for key, method in _MESHERS_KEYS.items():
        if f"mesh.{key}" in typed and settings.mesh.method != method and is_ours("mesh", settings.mesh.method):
            raise SurfelError(f"mesh.{key} is a setting of mesh={method}, not of mesh={settings.mesh.method}.")
    if not re.fullmatch(r"auto|cpu|cuda(:\d+)?", settings.device):
        raise SurfelError(f"device={settings.device} is not one of auto, cpu, cuda and cuda:N.")
    if len(given := [key for key in ("init", "surfels_file", "mesh_file") if getattr(settings, key)]) > 1:
        raise SurfelError(f"Give only one of {' and '.join(given)}.")
    return _as_trained(settings, typed) if settings.surfels_file and settings.surfels_file.is_file() else settings


def _as_trained(settings: Settings, typed: Collection[str]) -> Settings:
    """A model's file gives the rules and the background to draw it with, wherever the user has chosen no other."""
    from surfel.header import Header

    header = Header.read(cast(Path, settings.surfels_file))
    if header.raster is None:
        return settings
    chosen = {k: v for k, v in asdict(settings.raster).items() if f"raster.{k}" in typed or v != getattr(RELEASE, k)}
    train = settings.train
    if "train.background" not in typed:
        train = replace(train, background="white" if header.background == (1, 1, 1) else "black")
    return replace(settings, raster=replace(header.raster, **chosen), train=train)


def used_device(device: str, on_slurm: bool = False) -> str:
    """What `auto` stands for."""
    if device != "auto" or on_slurm:
        return "cuda" if device == "auto" else device
    import torch

    return "cuda" if torch.cuda.is_available() else "cpu"


def _names(kind: str, names: Any) -> list[str]:
    if not isinstance(names, list) or len(set(map(str, names))) < len(names):
        raise SurfelError(f"{kind} must list each extra {kind} once, as in {kind}=[a,b], and not be {names}.")
    return list(map(str, names))


def _is_option(key: str) -> bool:
    """Whether only a part or SLURM reads it."""
    kind, *rest = key.split(".")
    names = rest[1:] if kind in LISTED_KINDS else rest
    return "sbatch" in rest or (kind in PART_SETTINGS and bool(names) and names[0] not in defaults(PART_SETTINGS[kind]))


def _parent(config: Config, key: str) -> tuple[Config, str]:
    *path, name = key.split(".")
    for step in path:
        config = config[step]
    return config, name
