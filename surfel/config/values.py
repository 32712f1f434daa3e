"""Values as they are typed, and the interpolations in them."""

import json
import re
from datetime import datetime
from functools import cache
from pathlib import Path
from typing import Any, cast

from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from surfel.config.schema import Config
from surfel.data.paths import locate
from surfel.errors import SurfelError

# These stay text. YAML and Hydra would read the scene or the account 2024_012 as a number, and drop its underscore.
NAME_KEYS = re.compile(
    r"out|sweep|data\.(root|truth|scenes?|photos)|loss\.(\w+\.)?priors\..+|(cluster|tracker|hydra\.launcher)\..+"
)
_STARTED = datetime.now()
_INTERPOLATION = re.compile(r"\$\{[A-Za-z_.].*\}")


def _times(value: Any, factor: float) -> Any:
    return type(value)(value * factor) if isinstance(value, int | float) else None


def _by_scene(values: Any, otherwise: Any, *, _root_: DictConfig) -> Any:
    scene = Path(OmegaConf.select(_root_, "data.scene", default="") or "").name.lower()
    return next((value for name, value in values.items() if str(name).lower() == scene), otherwise)


OmegaConf.register_new_resolver("times", _times, replace=True)
OmegaConf.register_new_resolver("by_scene", _by_scene, replace=True)
OmegaConf.register_new_resolver("nonzero", lambda *values: next(filter(None, values), 0), replace=True)
OmegaConf.register_new_resolver("unless", lambda other, value: value if other is None else None, replace=True)
if not OmegaConf.has_resolver("now"):  # a program that uses Hydra itself keeps Hydra's
    OmegaConf.register_new_resolver("now", lambda pattern: _STARTED.strftime(pattern))


def unquoted(text: str) -> str:
    """Users of Hydra are in the habit of quoting a value twice."""
    is_quoted = len(text) > 1 and text[0] == text[-1] and text[0] in "'\"" and text[0] not in text[1:-1]
    return text[1:-1] if is_quoted else text


def decode(text: str) -> Any:
    """A typed value as Hydra reads it."""
    if text.isdecimal():
        return int(text)
    if "${" in text:
        return f"${{oc.decode:{json.dumps(text)}}}" if text[0] in "[{" else unquoted(text)
    return json.loads(_decoded(text))


@cache
def _decoded(text: str) -> str:
    try:
        config = OmegaConf.to_container(DictConfig({"text": text, "value": "${oc.decode:${text}}"}), resolve=True)
        return json.dumps(cast(Config, config)["value"])
    except OmegaConfBaseException:
        return json.dumps(text)


def as_text(text: str) -> str | None:
    """A name or a path as typed. Only what looks like an interpolation, and is no file's name, is one."""
    if text == "null":
        return None
    text = unquoted(text)
    if _INTERPOLATION.search(text) and not Path(text).exists():
        return text
    return re.sub(r"(\\*)\$\{", lambda match: match[1] * 2 + r"\${", text)


def resolve_text(text: str) -> str | None:
    """A name or a path that is needed before any run is composed, so it can read only the environment."""
    return resolved({"path": as_text(text)})["path"]


def as_path(key: str, text: Any) -> Path | None:
    """Data is found however another system spelled its path."""
    if text is None:
        return None
    path = Path(str(text)).expanduser().absolute()
    found = locate(Path(), str(path)) if key.startswith("data.") else path
    return found if found.exists() else path


def resolved(config: Config) -> Config:
    try:
        return cast(Config, OmegaConf.to_container(DictConfig(config), resolve=True))
    except OmegaConfBaseException as error:
        reason = str(error).splitlines()[0].rpartition("while resolving interpolation: ")[2].rstrip(".")
        raise SurfelError(f"In {error.full_key}: {reason}.") from error
