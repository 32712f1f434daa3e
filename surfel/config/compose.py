"""Merges the defaults, the chosen options and the typed keys, and resolves them into a run's settings."""

import ctypes
import json
import re
import sys
from collections.abc import Collection, Iterable, Sequence
from dataclasses import asdict, replace
from functools import cache
from pathlib import Path
from typing import ClassVar, cast

from omegaconf import MISSING

from surfel.config import groups, schema
from surfel.config.folders import OUR_FOLDERS, Choices, default_choices, option_names
from surfel.config.groups import listed, load_option
from surfel.config.schema import LISTED_KINDS, PART_SETTINGS, Config, defaults, leaves, merged
from surfel.config.values import NAME_KEYS, as_path, as_text, decode, resolve_text, resolved
from surfel.errors import SurfelError, suggestion
from surfel.parts import is_ours, part_file
from surfel.settings import RELEASE, Data, MeshSettings, Settings

_PART_KEYS = {"data": "kind", "mesh": "method", "strategy": "name"}
_IMPLYING_KEYS = ("device", "cluster.kind", "surfels_file", "data.kind", "mesh.method", "strategy.name")
_MESHERS_KEYS = {"voxel_pixels": "tsdf", "resolution": "unbounded", "octree_depth": "poisson", "min_opacity": "poisson"}
_OPEN_KEYS = re.compile(r".*\.(priors|better|sbatch)\.[^.]+")  # the last name is the user's own
_CURVES = ("photometric", "distortion", "normal", "silhouette", "loss", "step", "surfels")
# Where the protocol turns a loss off, asking for one of its forms takes the first of these weights that is not 0.
_WORKING_WEIGHTS = {"dist": f"${{data.paper_dist_weight}},{Data.dist_weight}", "normal": Data.normal_weight}
_INSTEAD = {
    "filter": "raster.filter_variance", "split": "train.densify.split_size", "reset": "schedule.reset_interval",
    "start": "train.start.size and train.start.normals", "rates": "the keys under train.rates",
    "ending": "schedule.position_decay and schedule.densify_before", "ssim": "train.ssim_contrast",
    "experiment": "--config-dir FOLDER to name the folder that has experiment/NAME.yaml",
}  # fmt: skip


def configure(*overrides: str) -> Settings:
    """The settings of one run, from words such as "recipe=best" and "dist.weight=100", as on the command line."""
    if malformed := [text for text in overrides if "=" not in text]:
        raise SurfelError(f"Cannot read {malformed[0]!r}: write KEY=VALUE.")
    typed = {key.lstrip("+"): value for key, _, value in (text.partition("=") for text in overrides)}
    config = Composer(typed.get("plugins")).resolve(typed)
    refuse_idle_keys(typed, [config])
    return checked(config, typed)


class Composer:
    """Composes any number of runs from one set of folders, and shares the slow steps between them."""

    schemas: ClassVar[tuple[type, ...]] = (Settings,)

    def __init__(self, plugins: str | None = None, config_folder: Path | None = None) -> None:
        self.plugins = as_path("plugins", resolve_text(plugins or "null"))
        own = [folder for folder in (self.plugins, config_folder) if folder]
        if missing := [folder for folder in own if not folder.is_dir()]:
            raise SurfelError(f"There is no folder {missing[0]}.")
        self.folders = tuple(dict.fromkeys(folder.resolve() for folder in (*OUR_FOLDERS, *own)))
        self.defaults = {key: value for kind in self.schemas for key, value in defaults(kind).items()}
        self.path_keys = [key for kind in self.schemas for key in schema.path_keys(kind)]
        self.is_group, self._files = cache(self._is_group), cache(self._merge_files)
        self._option = cache(lambda group, name: load_option(group, name, self.folders))
        self._resolved = cache(lambda text: json.dumps(resolved(json.loads(text))))

    def merge(self, picks: dict[str, str]) -> tuple[Config, Choices]:
        return groups.merge_options(picks, self.folders)

    def draft(self, typed: dict[str, str], swept_losses: Collection[str] = ()) -> Config:
        """The config before its interpolations are resolved. `swept_losses` are those that it is compared with."""
        choosing = {key: text for key, text in typed.items() if self.is_group(key) or key in _IMPLYING_KEYS}
        config = json.loads(self._files(tuple(choosing.items())))
        chosen = {}
        for kind in LISTED_KINDS:
            from_files, added = listed(kind, config[kind]), listed(kind, decode(typed.get(kind, "null")))
            # `loss=[]` means no extra loss, except as the baseline of a sweep that adds one to the recipe's.
            is_baseline = kind == "loss" and bool({*swept_losses} - {*from_files})
            chosen[kind] = merged(from_files, added) if added or is_baseline or kind not in typed else {}
            # A key of a part that only other runs use is checked here too.
            mentioned: Config = {key.split(".")[1]: {} for key in typed if key.startswith(f"{kind}.")} | chosen[kind]
            config[kind] = {name: self._listed_part(kind, name, keys) for name, keys in mentioned.items()}
        for key, text in typed.items():
            if not self.is_group(key) and key not in LISTED_KINDS:
                self._set(config, key, text)
        for kind, names in chosen.items():
            config[kind] = listed(kind, {name: config[kind][name] for name in sorted(names)})
        return config

    def resolve(self, typed: dict[str, str], swept_losses: Collection[str] = ()) -> Config:
        config = self.draft(typed, swept_losses)
        # Resolving is slow, so runs that differ only in a seed that nothing reads share it.
        shared = isinstance(config["seed"], int) and not re.search(r"\$\{.*seed", json.dumps(config, indent=0))
        seed = {"seed": config.pop("seed")} if shared else {}
        config = seed | json.loads(self._resolved(json.dumps(config)))
        if missing := [key for key, value in leaves(config) if value == MISSING]:
            raise SurfelError(f"This run needs {' and '.join(missing)}.")
        for key in self.path_keys:
            node, name = _parent(config, key)
            node[name] = as_path(key, node[name])
        return config

    def _is_group(self, key: str) -> bool:
        is_setting = key.partition(".")[0] in self.defaults
        return key in default_choices() or (not is_setting and bool(option_names(key, self.folders)))

    def _merge_files(self, choosing: tuple[tuple[str, str], ...]) -> str:
        """The defaults and the options' files, as JSON, which is quick to copy."""
        names = {key: resolve_text(text) or text for key, text in choosing if self.is_group(key)}
        picks = {key: name.removesuffix(".yaml") for key, name in names.items() if (key, name) != ("effort", "auto")}
        files, choices = self.merge(picks)
        if implied := self._implied(dict(leaves(files)) | dict(choosing) | names, picks, choices):
            files, choices = self.merge(picks | implied)
        if files.get("plugins"):
            raise SurfelError("plugins runs code, so only the command line may set it.")
        for key in files.keys() & choices.keys():
            if files[key] and key not in (*self.defaults, "cluster", "tracker"):
                raise SurfelError(f"{key} is not a setting. Does {key}/{choices[key]}.yaml lack `# @package _global_`?")
            if isinstance(self.defaults.get(key), dict) and not isinstance(value := files[key], dict):
                raise SurfelError(f"A file chooses {key}={value} by `- override /{key}: {value}` under `defaults:`.")
        config = merged(self.defaults, {key: files[key] for key in files if key in self.defaults or key not in choices})
        config |= {key: choices[key] or self.defaults[key] for key in ("recipe", "effort")}
        for kind in _PART_KEYS:
            config[kind] = self._single_part(kind, str(choices[kind]), config[kind])
        # The paper's recipe names a form of the normal loss, but leaves its weight to the protocol.
        by_paper = self._option("recipe", "paper")[0] if choices["recipe"] == "paper" else {}
        for group, weight in _WORKING_WEIGHTS.items():
            asked = group in picks or choices[group] != by_paper.get(group)
            if asked and config[group]["weight"] in (self.defaults[group]["weight"], "${data.paper_dist_weight}"):
                config[group] = config[group] | {"weight": f"${{nonzero:{config[group]['weight']},{weight}}}"}
        return json.dumps(config, default=str)

    def _implied(self, values: Config, picks: dict[str, str], choices: Choices) -> dict[str, str]:
        """The options that values name. Hydra lets no data option pick the recipe, for one, which comes after it."""
        implied = {group: values[group] for group in ("recipe", "effort") if values.get(group) and not choices[group]}
        if values.get("surfels_file") not in (None, "null") and "recipe" in self._option("data", choices["data"])[1]:
            implied.pop("recipe", None)  # the data's recipe is for training, and does not say how to draw a given model
        if implied.get("effort") == "auto":
            device = used_device(str(resolve_text(values.get("device", "auto"))), values.get("cluster.kind") == "slurm")
            implied["effort"] = "cpu" if device == "cpu" else "gpu"
        for kind, key in _PART_KEYS.items():
            own = self._option(kind, choices[kind])[1].get(kind, {}).get(key)
            if (name := values.get(f"{kind}.{key}")) not in (None, own, choices[kind]):
                if kind in picks:
                    raise SurfelError(f"{kind}.{key}={name} contradicts {kind}={picks[kind]}.")
                implied[kind] = name
        return {group: str(name) for group, name in implied.items()}

    def _single_part(self, kind: str, option: str, keys: Config) -> Config:
        """An option with a Python file beside it is a part. Any other only gives values to the part that it names."""
        name = option if part_file(kind, option, self.plugins) else keys[_PART_KEYS[kind]]
        return self._part(kind, name, keys, f" A part of your own needs {kind}/{option}.py.") | {_PART_KEYS[kind]: name}

    def _listed_part(self, kind: str, name: str, keys: Config) -> Config:
        if name in _CURVES or not re.fullmatch(r"[A-Za-z]\w*", name):
            raise SurfelError(f"A {kind} cannot be named {name}: use a Python name other than {', '.join(_CURVES)}.")
        return json.loads(json.dumps(self._part(kind, name, keys)))  # a copy, since typed keys are set in it

    def _part(self, kind: str, name: str, keys: Config, advice: str = "") -> Config:
        own = defaults(PART_SETTINGS[kind]) | self._option(kind, name)[1].get(kind, {})
        if not part_file(kind, name, self.plugins):
            raise SurfelError(f"There is no {kind}/{name}.py in plugins=FOLDER.")
        if unknown := [key for key in keys if key not in own]:
            raise SurfelError(f"{unknown[0]} is not a setting of {kind}={name}.{suggestion(unknown[0], own) or advice}")
        return merged(own, keys)

    def _set(self, config: Config, key: str, text: str) -> None:
        try:
            node, name = _parent(config, key)
            old = node.get(name) if _OPEN_KEYS.fullmatch(key) else node[name]
        except (KeyError, TypeError, AttributeError):
            known = [*default_choices(), *(known for known, _ in leaves(config))]
            hint = f" Use {_INSTEAD[key]}." if key in _INSTEAD else suggestion(key.removeprefix("preset."), known)
            raise SurfelError(f"{key} is not a setting.{hint}") from None
        is_flag = key.startswith("cluster.sbatch.") and text in ("true", "false")
        is_name = NAME_KEYS.fullmatch(key) and not isinstance(old, dict | list) and not is_flag
        value = as_text(text) if is_name or key in self.path_keys else decode(text)
        node[name] = merged(old, value) if isinstance(old, dict) and isinstance(value, dict) else value


def refuse_idle_keys(typed: Iterable[str], configs: Sequence[Config]) -> None:
    for key in typed:
        kind, name, *_ = *key.split("."), None
        if kind in LISTED_KINDS and name and not any(name in config[kind] for config in configs):
            raise SurfelError(f"{key} has no effect without {kind}=[{name}].")


def checked(config: Config, typed: Collection[str] = ()) -> Settings:
    """The settings of a resolved config, which must be consistent. `typed` are the keys that the user set."""
    settings = schema.settings_from(config)
    for name, term in (("dist", settings.dist), ("normal", settings.normal)):
        if term.form == "none" and term.weight:
            raise SurfelError(f"{name}.weight is {term.weight:g}, but {name}=none turns that loss off.")
    if settings.data.downscale and settings.data.max_pixels:
        raise SurfelError("data.downscale and data.max_pixels each set the photos' size. Give one of them.")
    for key, method in _MESHERS_KEYS.items():
        is_changed = f"mesh.{key}" in typed and getattr(settings.mesh, key) != getattr(MeshSettings, key)
        if is_changed and settings.mesh.method != method and is_ours("mesh", settings.mesh.method):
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
    chosen = {}
    for key, value in asdict(settings.raster).items():
        ways_to_choose = {f"raster.{key}", key, "primitive" if key == "projection" else "recipe"}
        if ways_to_choose & {*typed} or value != getattr(RELEASE, key):
            chosen[key] = value
    train = settings.train
    if "train.background" not in typed:
        train = replace(train, background="white" if header.background == (1, 1, 1) else "black")
    return replace(settings, raster=replace(header.raster, **chosen), train=train)


def used_device(device: str, on_slurm: bool = False) -> str:
    """What `auto` stands for."""
    if device != "auto" or on_slurm:
        return "cuda" if device == "auto" else device
    if "torch" not in sys.modules:  # it takes seconds to import, and sees no GPU where there is no driver
        try:
            ctypes.CDLL("libcuda.so.1")
        except OSError:
            return "cpu"
    import torch

    return "cuda" if torch.cuda.is_available() else "cpu"


def _parent(config: Config, key: str) -> tuple[Config, str]:
    *path, name = key.split(".")
    for step in path:
        config = config[step]
    return config, name
