"""Reads a command line in Hydra's grammar into axes: the values that each key takes."""

import itertools
from collections.abc import Sequence
from pathlib import Path

from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Glob
from hydra.errors import HydraException

from surfel.config.folders import OUR_FOLDERS, option_names
from surfel.config.schema import path_keys
from surfel.config.values import NAME_KEYS, unquoted
from surfel.errors import SurfelError
from surfel.settings import Settings

MAX_RUNS = 100_000

# Hydra's grammar rejects ordinary paths, so it never sees these values.
PATH_KEYS = (*path_keys(Settings), "out", "sweep", "hydra.run.dir", "hydra.sweep.dir")

Axes = dict[str, list[str]]


def parse(arguments: list[str], folders: Sequence[Path] = OUR_FOLDERS) -> Axes:
    axes: Axes = {}
    for argument in arguments:
        name, equals, text = argument.partition("=")
        if name.startswith("~"):
            raise SurfelError(f"{argument}: no key can be deleted here. Set it to null, or choose another option.")
        if not equals:
            raise SurfelError(f"Cannot read {argument!r}: write KEY=VALUE, and KEY=a,b with no spaces for a sweep.")
        if (key := name.lstrip("+")) in axes:
            raise SurfelError(f"{key} is given twice. To sweep it, write {key}=a,b.")
        axes[key] = values = _values(key, text, folders)
        if not values or not all(values):
            raise SurfelError(f"{argument!r} has an empty value.")
        if len({*values}) < len(values):
            raise SurfelError(f"{argument!r} has a value twice.")
    return axes


def _values(key: str, text: str, folders: Sequence[Path]) -> list[str]:
    if key in PATH_KEYS or (NAME_KEYS.fullmatch(key) and not key.startswith(("data.", "loss."))):
        return [unquoted(text)]
    if NAME_KEYS.fullmatch(key):
        return [unquoted(value) for value in _split(text)]
    if "${" in text:  # Hydra's grammar has no nested interpolations
        return _split(text)
    try:
        override = OverridesParser.create().parse_overrides([f"{key}={text}"])[0]
        if not override.is_sweep_override():
            return [text]
        if isinstance(pattern := override.value(), Glob):
            return pattern.filter(option_names(key, folders))
        if override.is_interval_sweep():
            raise SurfelError(f"{key}={text} needs a sampler. Drive `harness.run` from Optuna, as the manual shows.")
        return list(itertools.islice(override.sweep_string_iterator(), MAX_RUNS + 1))
    except HydraException as error:
        raise SurfelError(f"Cannot read '{key}={text}': {str(error).splitlines()[0]}.") from error


def _split(text: str) -> list[str]:
    """At the commas that stand outside any brackets. A text that is quoted whole is one value."""
    values, depth = [""], int(unquoted(text) != text)
    for character in text:
        depth += (character in "{[") - (character in "}]")
        if character == "," and not depth:
            values.append("")
        else:
            values[-1] += character
    return values
