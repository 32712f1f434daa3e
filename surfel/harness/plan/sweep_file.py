"""A named sweep: rows that need not form a grid, on several scenes and seeds."""

from dataclasses import dataclass, field
from pathlib import Path

import yaml
from pydantic import ConfigDict, with_config

from surfel.errors import SurfelError, suggestion
from surfel.harness.config import validate
from surfel.harness.plan.groups import SWEEPS, yaml_names
from surfel.harness.plan.overrides import Axis, Choice, parse


@dataclass(frozen=True)
class Row:
    name: str
    overrides: list[str] = field(default_factory=list)


@with_config(ConfigDict(extra="forbid"))
@dataclass(frozen=True)
class SweepFile:
    rows: list[Row]
    overrides: list[str] = field(default_factory=list)
    scenes: list[str] = field(default_factory=list)
    seeds: list[int] = field(default_factory=list)


def rows_of(sweep: str, typed: list[Axis]) -> list[tuple[str, list[Axis]]]:
    """Each row's name and axes. The command line beats the file, but may not touch what tells its rows apart."""
    path = _find(sweep)
    try:
        # The base loader leaves every value as text, so that the scene 2024_01_15 is no number.
        content = yaml.load(path.read_text(encoding="utf-8-sig"), yaml.BaseLoader)
        file = validate(SweepFile, content or {})
        names = [row.name for row in file.rows]
        if not names or len(set(names)) < len(names):
            raise SurfelError("it needs at least one row, and each row a name of its own.")
        common = _by_key(parse(file.overrides))
        own = [_by_key(parse(row.overrides)) for row in file.rows]
    except (yaml.YAMLError, UnicodeDecodeError, SurfelError) as error:
        raise SurfelError(f"In {path}: {' '.join(str(error).split())}") from error

    given = _by_key(typed)
    if clash := [key for key in given if any(key in axes for axes in own)]:
        raise SurfelError(f"{clash[0]} tells the rows of {path.name} apart, so the command line cannot set it.")
    other_data = "data" in given and given["data"] != common.get("data")
    if other_data:
        common = {key: axis for key, axis in common.items() if not key.startswith("data.")}
    if file.scenes:
        common["data.scene"] = [Choice("data.scene", scene) for scene in (["all"] if other_data else file.scenes)]
    if file.seeds:
        common["seed"] = [Choice("seed", str(seed)) for seed in file.seeds]
    return [(name, list((common | axes | given).values())) for name, axes in zip(names, own, strict=True)]


def _find(sweep: str) -> Path:
    names = yaml_names(SWEEPS)
    path = SWEEPS / f"{sweep}.yaml" if sweep in names else Path(sweep).expanduser()
    if not path.is_file():
        raise SurfelError(f"sweep={sweep} is neither a file nor one of {', '.join(names)}.{suggestion(sweep, names)}")
    return path


def _by_key(axes: list[Axis]) -> dict[str, Axis]:
    return {axis[0].key: axis for axis in axes}
