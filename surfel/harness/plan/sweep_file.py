"""A named sweep: rows that need not form a grid, on several scenes and seeds."""

from dataclasses import dataclass, field, fields, replace
from pathlib import Path

import yaml
from pydantic import ConfigDict, with_config

from surfel.data.paths import locate
from surfel.errors import SurfelError, suggestion
from surfel.harness.config import Launch, validate
from surfel.harness.plan.groups import SWEEPS, yaml_names
from surfel.harness.plan.overrides import PATH_KEYS, Axis, Choice, parse
from surfel.harness.store.layout import Layout
from surfel.harness.store.metrics import METRICS

_LAUNCH = [field.name for field in fields(Launch)]
_SAME_PROTOCOL = ("data.root", "data.truth", "data.scene", "data.lpips", "seed", "device", "plugins")


@dataclass(frozen=True)
class Row:
    name: str
    overrides: list[str] = field(default_factory=list)
    published: str | None = None  # its name in the paper's table
    release: bool = False  # whether the release's own figures belong with it


@with_config(ConfigDict(extra="forbid"))
@dataclass(frozen=True)
class SweepFile:
    rows: list[Row]
    overrides: list[str] = field(default_factory=list)
    scenes: list[str] = field(default_factory=list)
    seeds: list[int] = field(default_factory=list)
    title: str = ""
    metrics: list[str] = field(default_factory=list)
    baseline: str | None = None
    groups: dict[str, list[str]] = field(default_factory=dict)
    published: str | None = None

    def __post_init__(self) -> None:
        names = [row.name for row in self.rows]
        if not names or len(set(names)) < len(names):
            raise SurfelError("it needs at least one row, and each row a name of its own.")
        if self.baseline not in (None, *names):
            raise SurfelError(f"its baseline {self.baseline} is not a row.{suggestion(str(self.baseline), names)}")
        for metric in set(self.metrics) - set(METRICS):
            raise SurfelError(f"{metric} is not a metric.{suggestion(metric, METRICS)}")

    def layout(self, changed: list[str]) -> Layout:
        """`changed` are the keys that the command line sets differently."""
        departures = [key for key in changed if key.partition(".")[0] not in _LAUNCH and key not in _SAME_PROTOCOL]
        layout = Layout(self.title, self.metrics, self.baseline, self.groups)
        if not self.published or departures:
            return replace(layout, unpublished_because=departures if self.published else [])
        return replace(
            layout,
            published=self.published,
            published_rows={row.name: row.published for row in self.rows if row.published},
            release_row=next((row.name for row in self.rows if row.release), None),
        )


def rows_of(sweep: str, typed: list[Axis]) -> tuple[list[tuple[str, list[Axis]]], Layout]:
    """Each row's name and axes. The command line beats the file, but may not touch what tells its rows apart."""
    path = _find(sweep)
    try:
        # The base loader leaves every value as text, so that the scene 2024_01_15 is no number.
        content = yaml.load(path.read_text(encoding="utf-8-sig"), yaml.BaseLoader)
        file = validate(SweepFile, content or {})
        common = _axes(file.overrides)
        own = [_axes(row.overrides) for row in file.rows]
        if any("plugins" in axes for axes in (common, *own)):
            raise SurfelError("plugins runs code, so only the command line may set it.")
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else "?"
        raise SurfelError(f"In {path}, line {line}: {error.problem}.") from error
    except (yaml.YAMLError, UnicodeDecodeError, SurfelError) as error:
        raise SurfelError(f"In {path}: {' '.join(str(error).split())}") from error

    given = _by_key(typed)
    if clash := [key for key in given if any(key in axes for axes in own)]:
        raise SurfelError(f"{clash[0]} tells the rows of {path.name} apart, so the command line cannot set it.")
    changed = [key for key in given if given[key] != common.get(key)]
    if other_data := "data" in changed:
        common = {key: axis for key, axis in common.items() if not key.startswith("data.")}
    if file.scenes:
        common["data.scene"] = [Choice("data.scene", scene) for scene in (["all"] if other_data else file.scenes)]
    if file.seeds:
        common["seed"] = [Choice("seed", str(seed)) for seed in file.seeds]
    rows = [(row.name, list((common | axes | given).values())) for row, axes in zip(file.rows, own, strict=True)]
    return rows, file.layout(changed)


def _find(sweep: str) -> Path:
    names = yaml_names(SWEEPS)
    path = SWEEPS / f"{sweep}.yaml" if sweep in names else locate(Path(), str(Path(sweep).expanduser()))
    if not path.is_file():
        raise SurfelError(f"sweep={sweep} is neither a file nor one of {', '.join(names)}.{suggestion(sweep, names)}")
    return path


def _axes(overrides: list[str]) -> dict[str, Axis]:
    """The file may have been written on Windows."""
    return _by_key(
        parse([text.replace("\\", "/") if text.partition("=")[0] in PATH_KEYS else text for text in overrides])
    )


def _by_key(axes: list[Axis]) -> dict[str, Axis]:
    return {axis[0].key: axis for axis in axes}
