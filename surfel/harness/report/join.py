"""Makes one table's runs of several sweeps'."""

from collections import Counter, defaultdict
from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import Path

from surfel.harness.report.grid import label, swept, typed
from surfel.harness.report.selection import renamed
from surfel.harness.report.table import for_any_scene, scene_of
from surfel.harness.store.differences import flat
from surfel.harness.store.layout import Layout
from surfel.harness.store.sweep import UNNAMED, Run, Sweep

_NOT_OF_A_ROW = ("seed", "data.scene", "data.scenes", "data.root", "device", "plugins")

Runs = dict[tuple[str, int], Run]  # by scene and seed


@dataclass
class _Row:
    name: str
    settings: set[str]  # one for each way in which they follow the scene and the seed
    runs: Runs
    sweeps: list[Sweep]

    @property
    def first(self) -> Run:
        return next(iter(self.runs.values()))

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
    paths = {key: for_any_scene(x, run) for key, x in values.items() if isinstance(x, str) and "/" in x}
    # An archive keeps only a file's last name, which says nothing of whose it is.
    whose = run.folder.parent if run.given_file and "/" not in run.given_file else None
    return repr([sorted((values | paths).items()), whose])


def _names(rows: list[_Row]) -> list[str]:
    """Each row gets the first of its choices that no other has in the same place. The rest are numbered."""
    choices = [_choices(row, rows) for row in rows]
    counts = Counter(choice for own in choices for choice in enumerate(own))
    names = [next((x for place, x in enumerate(own) if counts[place, x] == 1), own[0]) for own in choices]
    return [f"{x} ({names[: place + 1].count(x)})" if names.count(x) > 1 else x for place, x in enumerate(names)]


def _choices(row: _Row, rows: list[_Row]) -> list[str]:
    """Its own name, or else its files' folder or the keys that set it apart; then the same with more words."""
    sweep = row.sweeps[0].name
    if row.name == UNNAMED and row.first.given_file:
        path = Path(for_any_scene(row.first.given_file, row.first))
        above = [part for part, inner in pairwise(path.parts) if "SCENE" in inner]
        return [above[0] if above else path.stem, str(path), f"{path} ({sweep})"]
    given = [typed(x.first) for x in rows if (not x.first.given_file if row.name == UNNAMED else x.name == row.name)]
    keys = label({key: x for key, x in typed(row.first).items() if any(other.get(key) != x for other in given)})
    if row.name == UNNAMED:
        return [keys or UNNAMED] * 2 + [f"{keys or UNNAMED} ({sweep})"]
    return [row.name, f"{row.name} ({keys})" if keys else row.name, f"{row.name} ({sweep})"]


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
