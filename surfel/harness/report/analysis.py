"""From a sweep's runs to its means and verdicts."""

from collections import Counter
from dataclasses import dataclass

import numpy as np

from surfel.errors import SurfelError
from surfel.harness.report.formats import DISCARDS, INCOMPLETE, MIXED
from surfel.harness.report.statistics import Effect, Runs, Scope, compare, with_needed_count
from surfel.harness.report.table import row_of, scene_of
from surfel.harness.store.metrics import LARGER_BY, METRICS, Metric, discards_much, figures, metrics_of, usual_metrics
from surfel.harness.store.sweep import Run, Sweep


@dataclass(frozen=True)
class Mean:
    """Over seeds, of the mean over scenes. Only the seeds that finished every one of the scenes count."""

    value: float | None
    deviation: float | None
    seeds: int
    runs: list[Run]  # all that were planned
    marks: str


class Analysis:
    """A sweep's rows, scenes and metrics, and how each row compares with its baseline."""

    def __init__(self, sweep: Sweep, general: bool = False) -> None:
        self.layout, self.title = sweep.layout, sweep.layout.title or sweep.folder.name
        self.results = {run: run.result() for run in sweep.runs}
        self.done = {run: result for run, result in self.results.items() if result and result.status == "done"}
        self._figures = {run: figures(result) for run, result in self.results.items()}
        self.rows: dict[str, dict[str, dict[int, Run]]] = {}  # the runs, by row, scene and seed
        for run in (run for run in sweep.runs if run.config):  # a damaged copy has no config, and so no place
            seeds = self.rows.setdefault(row_of(run), {}).setdefault(scene_of(run), {})
            if seeds.setdefault(run.config.get("seed", 0), run) is not run:
                raise SurfelError(f"{run.folder} repeats the row, scene and seed of another run.")
        self.scenes = list(dict.fromkeys(scene for scenes in self.rows.values() for scene in scenes))
        self.baselines = self._baselines()
        self.twins, self._mixed = self._twins(), self._mixed_runs()
        self._known = metrics_of(self.done.values())
        self.scenes_with = {name: self._scenes_with(name) for name in self._known}
        self.metrics = self._shown_metrics()
        self.primary = next((name for name, own in self.metrics.items() if own.better and self.has_mean(name)), "")
        # One seed says nothing of the noise in a scene, but several scenes still say something of scenes in general.
        scenes = self.scenes_with.get(self.primary, [])
        single = len(scenes) > 1 and any(len(self.runs(row, [scene])) == 1 for row in self.rows for scene in scenes)
        self.scope: Scope = "scenes in general" if general or single else "these scenes"
        # Rows that compute the same make one comparison, and none with each other.
        pairs = {row: (self.twins[row], self.twins[base]) for row, base in self.baselines.items()}
        self.comparisons = len({pair for pair in pairs.values() if pair[0] != pair[1]})
        self.verdicts = {row: self._withheld(row) for row in self.rows}
        pairs = {row: pair for row, pair in pairs.items() if not self.verdicts[row]}
        values = {row: self._values(row, scenes, self.primary) for row in self.rows}
        compared = {pair: (values[row], values[self.baselines[row]]) for row, pair in pairs.items()}
        found = compare(compared, self.scope, self.comparisons)
        self.effects = {row: with_needed_count(found[pair], self.comparisons) for row, pair in pairs.items()}
        self.verdicts |= {row: self._verdict(row, effect) for row, effect in self.effects.items()}

    @property
    def baseline_name(self) -> str:
        first, *others = dict.fromkeys(self.baselines.values())
        return "the baseline row with the same swept values" if others else f"the row {first}"

    def runs(self, row: str, scenes: list[str] | None = None) -> list[Run]:
        return [run for scene in scenes or self.scenes for run in self.rows[row].get(scene, {}).values()]

    def has_mean(self, metric: str) -> bool:
        return not self._known[metric].own_units or len(self.scenes_with[metric]) == 1

    def mean(self, row: str, scenes: list[str], metric: str) -> Mean:
        values, runs = self._values(row, scenes, metric), self.runs(row, scenes)
        seeds = sorted(set.intersection(*(set(by_seed) for by_seed in values.values())))
        means = np.array([np.mean([values[scene][seed] for scene in scenes]) for seed in seeds])
        marks = INCOMPLETE * (not len(seeds) * len(scenes) == len(runs) > 0) + MIXED * bool(self._mixed & {*runs})
        marks += DISCARDS * any(discards_much(self._figures[run], self.metrics[metric].shares) for run in runs)
        deviation = float(means.std(ddof=1)) if len(seeds) > 1 else None
        return Mean(float(means.mean()) if seeds else None, deviation, len(seeds), runs, marks)

    def _values(self, row: str, scenes: list[str], metric: str) -> Runs:
        found = {x: {seed: self._figures[run] for seed, run in self.rows[row].get(x, {}).items()} for x in scenes}
        return {x: {seed: own[metric] for seed, own in found[x].items() if metric in own} for x in scenes}

    def _scenes_with(self, metric: str) -> list[str]:
        """All but those whose finished runs all lack the metric, as a scene with no reference lacks F1."""
        done = {x: [run for row in self.rows for run in self.runs(row, [x]) if run in self.done] for x in self.scenes}
        return [x for x, runs in done.items() if not runs or any(metric in self._figures[run] for run in runs)]

    def _shown_metrics(self) -> dict[str, Metric]:
        """Those that the sweep lists, or else the usual ones; then the users' own, and discarded shares that matter."""
        known = {name: metric for name, metric in self._known.items() if self.scenes_with[name]}
        names = [name for name in self.layout.metrics if name in known]
        if not any(map(self.has_mean, names)):
            names += [name for name in usual_metrics(self.done.values()) if name in known]
        names += [name for name in known if name not in METRICS]
        pairs = [pair for row, base in self.baselines.items() for pair in ((row, base), (base, row))]
        for share in dict.fromkeys(share for name in names for share in known[name].shares if share in known):
            large = any(discards_much(values, [share]) for values in self._figures.values())
            names += [share] * (large or any(self._discards_more(*pair, share) for pair in pairs))
        return {name: known[name] for name in names}

    def _baselines(self) -> dict[str, str]:
        """Each row's is the baseline row that has the same values of the swept keys. A baseline is its own."""
        axes = {row: self.runs(row)[0].axes for row in self.rows}
        name = self.layout.baseline or next((own.get("row") for own in axes.values()), None)
        if not (named := [row for row in axes if name in (row, axes[row].get("row"))]) and name:
            raise SurfelError(f"The baseline {name} is not a row of {self.title}.")

        def agree(row: str, other: str) -> bool:
            keys = (axes[row].keys() & axes[other].keys()) - {"row", "data.scene", "seed"}
            return all(axes[row][key] == axes[other][key] for key in keys)

        found = {row: next((x for x in named if agree(row, x)), named[0]) for row in axes if row not in named}
        # In a plain grid nothing is paired up, and every row is compared with the first.
        used = set(found.values())
        return {row: found.get(row, row if row in used else named[0]) for row in axes}

    def _twins(self) -> dict[str, str]:
        """For each row, the first that computes just the same. Baselines come first."""
        first: dict[object, str] = {}
        twins = {}
        for row in sorted(self.rows, key=lambda row: self.baselines[row] != row):
            work = [frozenset(run.stages.items()) for run in self.runs(row)]
            twins[row] = first.setdefault(frozenset(work) if all(work) else row, row)
        return twins

    def _mixed_runs(self) -> set[Run]:
        """Those in which a scene's protocol, or the code of a stage or of a part, is not that of most runs."""
        versions = {run: {("protocol", scene_of(run)): x.scoring} | x.versions for run, x in self.done.items()}
        counts = Counter(version for own in versions.values() for version in own.items())
        usual = dict(version for version, _ in reversed(counts.most_common()))
        return {run for run, own in versions.items() if not own.items() <= usual.items()}

    def _withheld(self, row: str) -> str:
        """Why a row gets no comparison, if it gets none. Leaving out failed runs would favour the row that fails."""
        base = self.baselines[row]
        if self.twins[row] == self.twins[base]:
            return "baseline" if row == base else "same as baseline"
        if not self.primary:
            return "no results"
        ours, theirs = (self.mean(x, self.scenes_with[self.primary], self.primary).marks for x in (row, base))
        if INCOMPLETE in ours + theirs:
            return "incomplete" if INCOMPLETE in ours else "baseline incomplete"
        return "mixed versions" if MIXED in ours + theirs else ""

    def _verdict(self, row: str, effect: Effect) -> str:
        """A mean that leaves out more of the large distances wins nothing by being lower."""
        if not effect.resolved:
            return "not resolved"
        metric, base = self.metrics[self.primary], self.baselines[row]
        if effect.difference * metric.better > 0:
            return "discards more" if any(self._discards_more(row, base, x) for x in metric.shares) else "better"
        return "baseline discards more" if any(self._discards_more(base, row, x) for x in metric.shares) else "worse"

    def _discards_more(self, row: str, other: str, share: str) -> bool:
        """On any scene, in the mean over seeds."""
        ours, theirs = (self._values(x, self.scenes, share).values() for x in (row, other))
        pairs = [(list(a.values()), list(b.values())) for a, b in zip(ours, theirs, strict=True) if a and b]
        return any(np.mean(a) - np.mean(b) > LARGER_BY for a, b in pairs)
