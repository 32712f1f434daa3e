"""Makes one table's runs of several sweeps'."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field, replace
from pathlib import Path

from surfel.harness.report.grid import label, swept, typed
from surfel.harness.report.selection import renamed
from surfel.harness.report.table import scene_of
from surfel.harness.store.differences import flat
from surfel.harness.store.layout import Layout
from surfel.harness.store.sweep import UNNAMED, Run, Sweep

_NOT_OF_A_ROW = ("seed", "data.scene", "data.scenes", "data.root", "device", "plugins")

Runs = dict[tuple[str, int], Run]  # by scene and seed


@dataclass
class _Row:
    name: str
    settings: set[str]  # one for each way in which they follow the scene and the seed
    runs: Runs = field(default_factory=dict)
    sweeps: list[Sweep] = field(default_factory=list)

    def takes(self, other: "_Row") -> bool:
        """Whether the other is the same row: with the same figures for a scene and seed that both have finished."""
        shared = [(self.runs[place].result(), run.result()) for place, run in other.runs.items() if place in self.runs]
        agree = all(a.metrics == b.metrics for a, b in shared if a and b and a.status == b.status == "done")
        return agree and self.name == other.name and bool(self.settings & other.settings)


def joined(sweeps: list[Sweep], folder: Path) -> Sweep:
    """A row that several have stands once, with the scenes and seeds of all. Other rows of one name are told apart."""
    if len(sweeps) == 1:
        return replace(sweeps[0], folder=folder)
    rows: list[_Row] = []
    for new in (row for sweep in sweeps for row in _rows(sweep)):
        if old := next((row for row in rows if row.takes(new)), None):
            old.runs |= {x: run for x, run in new.runs.items() if x not in old.runs or not old.runs[x].is_done()}
            old.sweeps += new.sweeps
        else:
            rows.append(new)
    names = _names(rows)
    # Only the halves of one grid keep its axes. Otherwise a row could get a baseline of its own by chance.
    axes = {tuple(swept(run)) for row in rows for run in row.runs.values()}
    is_one_grid = len(axes) == 1 and names == [row.name for row in rows]
    runs, layouts = [], []
    for row, name in zip(rows, names, strict=True):
        for (scene, seed), run in row.runs.items():
            own = swept(run) if is_one_grid else {"row": name}
            runs.append(replace(run, axes=own | {"data.scene": scene, "seed": str(seed)}))
    for sweep in sweeps:
        own = {row.name: name for row, name in zip(rows, names, strict=True) if sweep in row.sweeps}
        layouts.append(sweep.layout if is_one_grid else renamed(sweep, own).layout)
    return Sweep(folder, runs, _layout(sweeps, layouts))


def _rows(sweep: Sweep) -> list[_Row]:
    found: dict[str, Runs] = defaultdict(dict)
    for run in (run for run in sweep.runs if run.config):
        found[run.row][scene_of(run), run.config.get("seed", 0)] = run
    return [_Row(name, set(map(_settings, runs.values())), runs, [sweep]) for name, runs in found.items()]


def _settings(run: Run) -> str:
    values = {key: value for key, value in flat(run.config).items() if key not in _NOT_OF_A_ROW}
    paths = {key: x.replace(scene_of(run), "SCENE") for key, x in values.items() if isinstance(x, str) and "/" in x}
    # An archive keeps only a file's last name, which says nothing of whose it is.
    whose = run.folder.parent if run.given_file and "/" not in run.given_file else None
    return repr([sorted((values | paths).items()), whose])


def _names(rows: list[_Row]) -> list[str]:
    """A row with no name, or with another's, goes by the keys that it alone was given, or else by its sweep."""
    given = [typed(next(iter(row.runs.values()))) for row in rows]
    counts = Counter(row.name for row in rows)
    names = []
    for row, own in zip(rows, given, strict=True):
        if row.name == UNNAMED:
            names.append(_distinct(row, own, given) or row.sweeps[0].name)
        elif counts[row.name] > 1:
            rivals = [keys for other, keys in zip(rows, given, strict=True) if other.name == row.name]
            names.append(f"{row.name} ({_distinct(row, own, rivals) or row.sweeps[0].name})")
        else:
            names.append(row.name)
    return [f"{x} ({names[: place + 1].count(x)})" if names.count(x) > 1 else x for place, x in enumerate(names)]


def _distinct(row: _Row, own: dict[str, str], all_given: list[dict[str, str]]) -> str:
    run = next(iter(row.runs.values()))
    if row.name == UNNAMED and run.given_file:
        path = Path(run.given_file)
        return path.parent.name if path.stem == scene_of(run) else f"{path.parent.name}/{path.name}".lstrip("/")
    return label({key: x for key, x in own.items() if any(other.get(key) != x for other in all_given)})


def _layout(sweeps: list[Sweep], layouts: list[Layout]) -> Layout:
    """The first sweep's, with the others' metrics and TeX names. Published figures need all to be by their protocol."""
    first = layouts[0]
    trained = [sweep.layout for sweep in sweeps if not all(run.given_file for run in sweep.runs)]
    return replace(
        first,
        metrics=list(dict.fromkeys(name for x in layouts for name in x.metrics)) if first.metrics else [],
        tex_names={row: name for layout in reversed(layouts) for row, name in layout.tex_names.items()},
        left_out=sum(layout.left_out for layout in layouts),
        published=first.published if all(layout.published == first.published for layout in trained) else None,
    )
