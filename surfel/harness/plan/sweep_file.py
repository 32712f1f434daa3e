"""A named sweep: rows that need not form a grid, on several scenes and seeds."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import yaml

from surfel.config.folders import SWEEPS, yaml_names
from surfel.config.schema import validate
from surfel.data.paths import locate
from surfel.errors import SurfelError, suggestion
from surfel.harness.config import LAUNCH_KEYS
from surfel.harness.plan.overrides import PATH_KEYS, Axes, parse
from surfel.harness.store.layout import Layout, check_tex

_SAME_PROTOCOL = ("data.root", "data.truth", "data.scene", "data.lpips", "seed", "device", "plugins")


@dataclass(frozen=True)
class Row:
    name: str
    overrides: list[str] = field(default_factory=list)
    tex: str | None = None  # its name in the LaTeX, which is not escaped
    published: str | None = None  # its name in the paper's table
    release: bool = False  # whether the release's own figures belong with it
    note: str | None = None  # how the paper's protocol differs for this row

    def __post_init__(self) -> None:
        check_tex(self.tex or "")


@dataclass(frozen=True)
class SweepFile:
    rows: list[Row] = field(default_factory=list)  # without any, the swept keys of `overrides` make the rows
    overrides: list[str] = field(default_factory=list)
    scenes: list[str] = field(default_factory=list)
    seeds: list[int] = field(default_factory=list)
    title: str = ""
    metrics: list[str] = field(default_factory=list)
    baseline: str | None = None
    views: list[str] = field(default_factory=list)
    groups: dict[str, list[str]] = field(default_factory=dict)
    published: str | None = None

    def __post_init__(self) -> None:
        names = [row.name for row in self.rows]
        if not (names or self.overrides):
            raise SurfelError("it needs at least one row, or `overrides` that sweep a key.")
        if len({*names} - {""}) < len(names):
            raise SurfelError("each row needs a name of its own.")
        if self.baseline not in (None, *names):
            raise SurfelError(f"its baseline {self.baseline} is not a row.{suggestion(str(self.baseline), names)}")

    def layout(self, changed: list[str]) -> Layout:
        """`changed` are the keys that the command line sets differently."""
        of_runs = [key for key in changed if re.split(r"[./]", key)[0] not in (*LAUNCH_KEYS, "hydra")]
        departures = [key for key in of_runs if key not in _SAME_PROTOCOL]
        tex_names = {row.name: row.tex for row in self.rows if row.tex}
        layout = Layout(self.title, self.metrics, self.baseline, self.views, tex_names, groups=self.groups)
        if not self.published or departures:
            return replace(layout, unpublished_because=departures if self.published else [])
        return replace(
            layout,
            published=self.published,
            published_rows={row.name: row.published for row in self.rows if row.published},
            published_notes={row.name: row.note for row in self.rows if row.note},
            release_row=next((row.name for row in self.rows if row.release), None),
        )


def rows_of(sweep: str, typed: Axes, folders: Sequence[Path]) -> tuple[dict[str, Axes], Layout]:
    """Each row's axes, by its name. The command line beats the file, but may not touch what tells its rows apart."""

    def axes_of(overrides: list[str]) -> Axes:
        # The file may have been written on Windows.
        texts = [text.replace("\\", "/") if text.partition("=")[0] in PATH_KEYS else text for text in overrides]
        if "plugins" in (axes := parse(texts, folders)):
            raise SurfelError("plugins runs code, so only the command line may set it.")
        return axes

    path = _find(sweep)
    try:
        file = validate(SweepFile, _read(path))
        common, own = axes_of(file.overrides), {row.name: axes_of(row.overrides) for row in file.rows}
        for key, listed in {"data.scene": "scenes", "seed": "seeds"}.items():
            if getattr(file, listed) and key in common:
                raise SurfelError(f"{key} is set by both `overrides` and `{listed}`.")
            if len({*getattr(file, listed)}) < len(getattr(file, listed)):
                raise SurfelError(f"`{listed}` has a value twice.")
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else "?"
        raise SurfelError(f"In {path}, line {line}: {error.problem}.") from error
    except (yaml.YAMLError, UnicodeDecodeError, SurfelError) as error:
        raise SurfelError(f"In {path}: {' '.join(str(error).split())}") from error

    if clash := [key for key in typed if any(key in axes for axes in own.values())]:
        raise SurfelError(f"{clash[0]} tells the rows of {path.name} apart, so the command line cannot set it.")
    changed = [key for key in typed if typed[key] != common.get(key)]
    if other_data := "data" in changed:
        common = {key: values for key, values in common.items() if not key.startswith("data.")}
        if file.published:  # its schedule is that of the paper's data
            common.pop("schedule", None)
    if file.scenes:
        common["data.scene"] = ["all"] if other_data else file.scenes
    if file.seeds:
        common["seed"] = list(map(str, file.seeds))
    return {name: common | axes | typed for name, axes in (own or {"": {}}).items()}, file.layout(changed)


def _read(path: Path) -> object:
    """Every value stays text, so that the scene 2024_01_15 is no number. YAML itself would let a key repeat."""

    def check(node: yaml.Node, is_top: bool = False) -> None:
        def refuse(at: yaml.Node, problem: str) -> None:
            raise yaml.MarkedYAMLError(problem=f"{problem}, as when a `-` is missing", problem_mark=at.start_mark)

        if isinstance(node, yaml.MappingNode):
            for number, (key, value) in enumerate(node.value):
                if any(key.value == earlier.value for earlier, _ in node.value[:number]):
                    refuse(key, f"`{key.value}` is given twice")
                if is_top and key.value == "name":
                    refuse(key, "`name` stands outside any row")
                check(value)
        elif isinstance(node, yaml.SequenceNode):
            for item in node.value:
                if isinstance(item, yaml.ScalarNode) and not item.style and item.start_mark.line < item.end_mark.line:
                    refuse(item, f"`{item.value}` runs over several lines")
                check(item)

    text = path.read_text(encoding="utf-8-sig")
    content = yaml.load(text, yaml.BaseLoader)  # which refuses a file that contains itself
    check(yaml.compose(text, yaml.BaseLoader), is_top=True)
    return content or {}


def _find(sweep: str) -> Path:
    names = yaml_names(SWEEPS)
    path = SWEEPS / f"{sweep}.yaml" if sweep in names else locate(Path(), str(Path(sweep).expanduser()))
    if not path.is_file():
        raise SurfelError(f"sweep={sweep} is neither a file nor one of {', '.join(names)}.{suggestion(sweep, names)}")
    return path
