"""Extra losses: NAME.yaml and NAME.py in the `loss` folder of the user's plugins, or of our own."""

import re
from pathlib import Path
from typing import Any

import yaml
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from surfel.errors import SurfelError, suggestion
from surfel.harness.plan.groups import BUILT_IN_PLUGINS, built_in_losses, yaml_names
from surfel.harness.plan.overrides import Choice

# The columns of the curves.
_BUILT_IN_TERMS = ("photometric", "distortion", "normal", "silhouette", "loss", "step", "surfels")
_DEFAULTS = {"weight": "???", "after": 0, "priors": {}}


def is_loss_key(choice: Choice) -> bool:
    """Hydra never sees these: it would take the plugins' folder for a group, and knows none of a loss's keys."""
    return choice.key.partition(".")[0] == "loss"


def loss_settings(names: Any, plugins: Path | None, choices: list[Choice]) -> DictConfig:
    """Of the losses in `names`, or in a choice of `loss`. A choice for any other loss is checked, and dropped."""
    for choice in choices:
        if choice.key == "loss":
            names = OmegaConf.from_dotlist([f"loss={choice.value}"]).loss
    choices = [choice for choice in choices if choice.key != "loss"]
    if not OmegaConf.is_list(names) or len(set(map(str, names))) < len(names):
        raise SurfelError(f"loss must list each extra loss once, as in loss=[a,b], and not be {names}.")
    mentioned = [*map(str, names), *(choice.key.split(".")[1] for choice in choices)]
    losses = OmegaConf.create({name: _read(name, plugins) for name in mentioned})
    OmegaConf.set_struct(losses, True)
    for choice in choices:
        name = choice.key.split(".")[1]
        try:
            losses.merge_with_dotlist([str(choice).removeprefix("loss.")])
        except OmegaConfBaseException as error:
            keys = [f"loss.{name}.{key}" for key in losses[name]]
            raise SurfelError(f"{choice.key} is not a setting.{suggestion(choice.key, keys)}") from error
    return OmegaConf.masked_copy(losses, sorted(map(str, names)))


def _read(name: str, plugins: Path | None) -> DictConfig:
    if name in _BUILT_IN_TERMS or not re.fullmatch(r"[A-Za-z]\w*", name):
        raise SurfelError(f"A loss cannot be named {name}: use a Python name other than {', '.join(_BUILT_IN_TERMS)}.")
    ours = built_in_losses()
    if name in ours and plugins and any((plugins / "loss").glob(f"{name}.*")):
        raise SurfelError(f"{name} is a built-in loss. Give the one in {plugins / 'loss'} another name.")
    if not (home := BUILT_IN_PLUGINS if name in ours else plugins):
        needs = f"The loss {name} needs plugins=FOLDER, with loss/{name}.yaml and loss/{name}.py in it."
        raise SurfelError(needs + suggestion(name, ours))
    path = home / "loss" / f"{name}.yaml"
    for file in (path, path.with_suffix(".py")):
        if not file.is_file():
            raise SurfelError(f"There is no {file}.{suggestion(name, {*ours, *yaml_names(path.parent)} - {name})}")
    try:
        return DictConfig(
            _DEFAULTS | dict(OmegaConf.create(path.read_text(encoding="utf-8-sig")).items_ex(resolve=False))
        )
    except (yaml.YAMLError, UnicodeDecodeError, OmegaConfBaseException, AttributeError) as error:
        raise SurfelError(f"{path} must be YAML with keys and values: {' '.join(str(error).split())}") from error


def split_options(config: dict[str, Any]) -> dict[str, Any]:
    """One loss's settings, with the keys that only its own function reads set apart."""
    return {key: config[key] for key in _DEFAULTS} | {
        "options": {k: v for k, v in config.items() if k not in _DEFAULTS}
    }
