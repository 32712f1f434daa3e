"""Reads a command line in Hydra's grammar into axes: the values that each key takes."""

import itertools
import re

from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Glob
from hydra.errors import HydraException

from surfel.config.compose import Composer
from surfel.config.groups import option_names
from surfel.config.schema import PATH_KEYS as RUN_PATH_KEYS
from surfel.config.values import unquoted
from surfel.errors import SurfelError

MAX_RUNS = 100_000

# Hydra's grammar rejects ordinary paths and reads the scene 2024_01_15 as a number, so it never sees these values.
PATH_KEYS = (*RUN_PATH_KEYS, "out", "sweep", "hydra.run.dir", "hydra.sweep.dir")
_SWEPT_NAMES = ("data.scene", "data.photos")
_NAMES = re.compile(r"(cluster|hydra\.launcher|tracker)\.(?!cpu_jobs).+")

Axes = dict[str, list[str]]


def parse(arguments: list[str], composer: Composer | None = None) -> Axes:
    axes: Axes = {}
    for argument in arguments:
        name, equals, text = argument.partition("=")
        if name.startswith("~"):
            raise SurfelError(f"{argument}: no key can be deleted here. Set it to null, or choose another option.")
        if not equals:
            raise SurfelError(f"Cannot read {argument!r}: write KEY=VALUE, and KEY=a,b with no spaces for a sweep.")
        if (key := name.lstrip("+")) in axes:
            raise SurfelError(f"{key} is given twice. To sweep it, write {key}=a,b.")
        axes[key] = values = _values(key, text, composer)
        if not values or not all(values):
            raise SurfelError(f"{argument!r} has an empty value.")
        if len({*values}) < len(values):
            raise SurfelError(f"{argument!r} has a value twice.")
    return axes


def _values(key: str, text: str, composer: Composer | None) -> list[str]:
    if key in _SWEPT_NAMES and unquoted(text) == text:
        return [unquoted(value) for value in re.split(r",(?![^{]*\})", text)]
    if key in (*PATH_KEYS, *_SWEPT_NAMES) or _NAMES.fullmatch(key):
        return [unquoted(text)]
    try:
        override = OverridesParser.create().parse_overrides([f"{key}={text}"])[0]
        if not override.is_sweep_override():
            return [text]
        if isinstance(pattern := override.value(), Glob):
            return pattern.filter(option_names(key, composer.folders) if composer else option_names(key))
        if override.is_interval_sweep():
            raise SurfelError(f"{key}={text} needs a sampler. Drive `harness.run` from Optuna, as the manual shows.")
        return list(itertools.islice(override.sweep_string_iterator(), MAX_RUNS + 1))
    except HydraException as error:
        raise SurfelError(f"Cannot read '{key}={text}': {str(error).splitlines()[0]}.") from error
