"""The axes along which a sweep's rows differ: a full grid's effects, and the series along an axis of numbers."""

import math
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from fractions import Fraction
from itertools import combinations, product

from surfel.harness.config import LAUNCH_KEYS
from surfel.harness.report.means import Means
from surfel.harness.store.differences import flat
from surfel.harness.store.sweep import Run

UNSET = "default"  # the level of a key that a row leaves alone
_NO_AXES = ("data.scene", "seed", "data.root", "device", "plugins")

Levels = dict[str, str]  # by axis
Weights = dict[str, Fraction]  # by row. They sum to 0


@dataclass(frozen=True)
class Term:
    """A main effect or a two-way interaction, in the mean over all other axes.

    A main effect is a level less its axis's reference. An interaction is how much that grows at a second axis's level.
    """

    levels: tuple[tuple[str, str], ...]  # one or two axes, each with its level
    weights: Weights = field(compare=False)

    @property
    def name(self) -> str:
        return " × ".join(label({axis: level}) for axis, level in self.levels)

    @property
    def is_interaction(self) -> bool:
        return len(self.levels) > 1


@dataclass(frozen=True)
class Grid:
    cells: dict[str, Levels]  # by row: each combination of the axes' levels, once
    reference: Levels

    def terms(self) -> Iterator[Term]:
        others = {axis: [x for x in levels if x != self.reference[axis]] for axis, levels in _axes(self.cells).items()}
        for axes in (*combinations(others, 1), *combinations(others, 2)):
            for levels in product(*(others[axis] for axis in axes)):
                yield self._term(dict(zip(axes, levels, strict=True)))

    def _term(self, chosen: Levels) -> Term:
        def sign(cell: Levels) -> int:
            return math.prod((cell[x] == chosen[x]) - (cell[x] == self.reference[x]) for x in chosen)

        signs = {row: sign(cell) for row, cell in self.cells.items() if sign(cell)}
        averaged = len(signs) // 2 ** len(chosen)
        return Term(tuple(chosen.items()), {row: Fraction(own, averaged) for row, own in signs.items()})


def find_grid(means: Means) -> Grid | None:
    """The rows that fill a grid of two or more axes. Named rows can, by their overrides. Others may stand beside it."""
    alike: dict[tuple[str, ...], dict[str, Run]] = defaultdict(dict)
    for row, run in _first_runs(means).items():
        alike[tuple(sorted(swept(run)))][row] = run
    for runs, levels_of in product(alike.values(), (typed, swept)):
        found = {row: levels_of(run) for row, run in runs.items()}
        axes = _axes(found)
        cells = {row: {axis: own.get(axis, UNSET) for axis in axes} for row, own in found.items()}
        distinct = {tuple(cell.values()) for cell in cells.values()}
        if len(axes) > 1 and len(distinct) == len(cells) == math.prod(map(len, axes.values())):
            return Grid(cells, cells[max(cells, key=lambda row: means.baselines[row] == row)])
    return None


def numeric_axes(means: Means) -> Iterator[tuple[str, dict[str, dict[float, str]]]]:
    """Each key that takes several numbers, with its series: the rows that differ in nothing else, by its value."""
    runs = _first_runs(means)
    axes = _axes({row: typed(run) for row, run in runs.items()})
    for key in axes:
        series: dict[str, dict[float, str]] = defaultdict(dict)
        for row, run in runs.items():
            levels = swept(run) if key in run.axes else {x: own for x, own in typed(run).items() if x in axes}
            if (value := _number(key, means.runs(row))) is not None:
                series[label({x: own for x, own in levels.items() if x != key})].setdefault(value, row)
        if found := {name: dict(sorted(rows.items())) for name, rows in series.items() if len(rows) > 1}:
            yield key, found


def swept(run: Run) -> Levels:
    """Its named row, and its value of each swept key."""
    return {key: value for key, value in run.axes.items() if key not in ("data.scene", "seed")}


def typed(run: Run) -> Levels:
    """Each key that was given for it, and that can change its figures."""
    given = {key: value for key, _, value in (text.lstrip("+").partition("=") for text in run.overrides)}
    launch = (*LAUNCH_KEYS, "hydra")
    kept = {key: x for key, x in given.items() if key not in _NO_AXES and re.split("[./]", key)[0] not in launch}
    return kept | {key: value for key, value in swept(run).items() if key != "row"}


def label(levels: Levels) -> str:
    return " ".join(level if axis == "row" else f"{axis}={level}" for axis, level in levels.items())


def _first_runs(means: Means) -> dict[str, Run]:
    """By row. Among trained rows, somebody's file lies on no axis."""
    rows = [row for row in means.rows if row not in means.files] or means.files
    return {row: means.runs(row)[0] for row in rows}


def _axes(cells: dict[str, Levels]) -> dict[str, list[str]]:
    """The keys that vary, each with its levels."""
    keys = dict.fromkeys(key for cell in cells.values() for key in cell)
    levels = {key: list(dict.fromkeys(cell.get(key, UNSET) for cell in cells.values())) for key in keys}
    return {key: own for key, own in levels.items() if len(own) > 1}


def _number(key: str, runs: list[Run]) -> float | None:
    """The key's value in the settings of these runs, if that is one number."""
    first, *others = (flat(run.config).get(key) for run in runs)
    is_number = isinstance(first, int | float) and not isinstance(first, bool)
    return first if is_number and all(other == first for other in others) else None
