"""Reads a command line in Hydra's grammar into axes: the values that each key takes."""

import itertools
from dataclasses import dataclass

from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Glob, Override
from hydra.errors import HydraException

from surfel.errors import SurfelError
from surfel.harness.plan.groups import options_by_group

MAX_RUNS = 100_000

# Hydra's grammar rejects ordinary paths and reads the scene 2024_01_15 as a number, so it never sees these values.
PATH_KEYS = ("data.root", "data.truth", "out", "plugins")
TEXT_KEYS = (*PATH_KEYS, "sweep", "data.scene", "data.photos", "cluster.partition", "cluster.constraint")
_SWEPT_TEXT_KEYS = ("data.scene", "data.photos")


@dataclass(frozen=True)
class Choice:
    """One value of one key."""

    key: str
    value: str
    prefix: str = ""  # Hydra's +, ++ or ~

    def __str__(self) -> str:
        return f"{self.prefix}{self.key}={self.value}"


Axis = list[Choice]


def parse(arguments: list[str]) -> list[Axis]:
    axes = [_choices(argument) for argument in arguments]
    keys = [axis[0].key for axis in axes]
    for key in keys:
        if keys.count(key) > 1:
            raise SurfelError(f"{key} is given twice. To sweep it, write {key}=a,b.")
    return axes


def _choices(argument: str) -> list[Choice]:
    name, equals, text = argument.partition("=")
    key = name.lstrip("+~")
    prefix = name.removesuffix(key)
    if not equals or prefix == "~":
        raise SurfelError(f"Cannot read {argument!r}: write KEY=VALUE, and KEY=a,b with no spaces for a sweep.")
    if key in TEXT_KEYS:
        values = [text] if key not in _SWEPT_TEXT_KEYS or _is_quoted(text) else text.split(",")
        values = list(map(unquoted, values))
    else:
        try:
            values = _sweep_values(OverridesParser.create().parse_overrides([argument])[0])
        except HydraException as error:
            raise SurfelError(f"Cannot read {argument!r}: {str(error).splitlines()[0]}.") from error
    if not values or not all(values):
        raise SurfelError(f"{argument!r} has an empty value.")
    return [Choice(key, value, prefix) for value in values]


def unquoted(text: str) -> str:
    """Users of Hydra are in the habit of quoting a path twice."""
    return text[1:-1] if _is_quoted(text) else text


def _is_quoted(text: str) -> bool:
    return len(text) > 1 and text[0] == text[-1] and text[0] in "'\"" and text[0] not in text[1:-1]


def _sweep_values(override: Override) -> list[str]:
    if not override.is_sweep_override():
        return [override.get_value_element_as_str()]
    if isinstance(pattern := override.value(), Glob):
        return pattern.filter(options_by_group().get(override.key_or_group, []))
    return list(itertools.islice(override.sweep_string_iterator(), MAX_RUNS + 1))
