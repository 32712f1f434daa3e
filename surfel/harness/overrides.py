"""Expands a command line in Hydra's grammar into the rows of a sweep."""

import itertools
import math
from dataclasses import dataclass

from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Glob, Override
from hydra.errors import HydraException

from surfel.errors import SurfelError
from surfel.harness.groups import options_by_group

MAX_RUNS = 100_000

# Hydra's grammar rejects ordinary paths and reads the scene 2024_01_15 as a number, so it never sees these values.
PATH_KEYS = ("data.root", "data.truth", "out")
TEXT_KEYS = (*PATH_KEYS, "data.scene")


@dataclass(frozen=True)
class Choice:
    """One value of one key."""

    key: str
    value: str
    prefix: str = ""  # Hydra's +, ++ or ~

    def __str__(self) -> str:
        return f"{self.prefix}{self.key}={self.value}"


def expand(arguments: list[str]) -> tuple[list[str], list[tuple[Choice, ...]]]:
    """The keys that take several values, and every combination of the values."""
    axes = [_choices(argument) for argument in arguments]
    keys = [axis[0].key for axis in axes]
    for key in keys:
        if keys.count(key) > 1:
            raise SurfelError(f"{key} is given twice. To sweep it, write {key}=a,b.")
    if math.prod(map(len, axes)) > MAX_RUNS:
        raise SurfelError(f"The sweep has more than the limit of {MAX_RUNS} runs.")
    return [axis[0].key for axis in axes if len(axis) > 1], list(itertools.product(*axes))


def _choices(argument: str) -> list[Choice]:
    name, equals, text = argument.partition("=")
    key = name.lstrip("+~")
    prefix = name.removesuffix(key)
    if not equals or prefix == "~":
        raise SurfelError(f"Cannot read {argument!r}: write KEY=VALUE, and KEY=a,b with no spaces for a sweep.")
    if key in TEXT_KEYS:
        values = [text] if key in PATH_KEYS or _is_quoted(text) else text.split(",")
        values = [value[1:-1] if _is_quoted(value) else value for value in values]
    else:
        try:
            values = _sweep_values(OverridesParser.create().parse_overrides([argument])[0])
        except HydraException as error:
            raise SurfelError(f"Cannot read {argument!r}: {str(error).splitlines()[0]}.") from error
    if not values or not all(values):
        raise SurfelError(f"{argument!r} has an empty value.")
    return [Choice(key, value, prefix) for value in values]


def _is_quoted(text: str) -> bool:
    return len(text) > 1 and text[0] == text[-1] and text[0] in "'\"" and text[0] not in text[1:-1]


def _sweep_values(override: Override) -> list[str]:
    if not override.is_sweep_override():
        return [override.get_value_element_as_str()]
    if isinstance(pattern := override.value(), Glob):
        return pattern.filter(options_by_group().get(override.key_or_group, []))
    return list(itertools.islice(override.sweep_string_iterator(), MAX_RUNS + 1))
