"""A sweep's runs as rows and scenes, and their means."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from surfel.errors import SurfelError
from surfel.harness.report.formats import DISCARDS, INCOMPLETE, MIXED
from surfel.harness.report.statistics import Runs
from surfel.harness.report.table import scene_of
from surfel.harness.store.metrics import LARGER_BY, METRICS, Metric, discards_much, figures, metrics_of, usual_metrics
from surfel.harness.store.sweep import Run, Sweep


@dataclass(frozen=True)
class Mean:
    """Over seeds, of the mean over scenes. Only the seeds that finished every one of the scenes count."""

    by_seed: dict[int, float]
    runs: list[Run]  # all that were planned
    marks: str

    @property
    def seeds(self) -> int:
        return len(self.by_seed)

    @property
    def value(self) -> float | None:
        return float(np.mean([*self.by_seed.values()])) if self.by_seed else None

    @property
    def deviation(self) -> float | None:
        return float(np.std([*self.by_seed.values()], ddof=1)) if self.seeds > 1 else None


class Means:
    """A sweep's rows, scenes and metrics, and each row's baseline."""

    def __init__(self, sweep: Sweep) -> None:
        self.layout, self.name = sweep.layout, sweep.name
        self.title = sweep.layout.title or sweep.name
        self.results = {run: run.result() for run in sweep.runs}
        self.done = {run: result for run, result in self.results.items() if result and result.status == "done"}
        self._figures = {run: figures(result) for run, result in self.results.items()}
        self.rows: dict[str, dict[str, dict[int, Run]]] = {}  # the runs, by row, scene and seed
        for run in (run for run in sweep.runs if run.config):  # a damaged copy has no config, and so no place
            seeds = self.rows.setdefault(run.row, {}).setdefault(scene_of(run), {})
            if seeds.setdefault(run.config.get("seed", 0), run) is not run:
                raise SurfelError(f"{run.folder} repeats the row, scene and seed of another run.")
        self.files = [row for row in self.rows if self._is_file(row)]
        for row in self.files:  # each counts once, whichever seeds it stood for
            self.rows[row] = {x: {0: max(self.runs(row, [x]), key=self.done.__contains__)} for x in self.rows[row]}
        self.scenes = list(dict.fromkeys(scene for scenes in self.rows.values() for scene in scenes))
        self.baselines = self._baselines()
        self.twins, self.mixed = self._twins(), self._mixed_runs()
        self._known = metrics_of(self.done.values())
        self.scenes_with = {name: self._scenes_with(name) for name in self._known}
        self.metrics = self._shown_metrics()
        self.primary = next((name for name, own in self.metrics.items() if own.better and self.has_mean(name)), "")

    @property
    def baseline_name(self) -> str:
        first, *others = dict.fromkeys(self.baselines.values())
        return "the baseline row with the same swept values" if others else f"the row {first}"

    def runs(self, row: str, scenes: list[str] | None = None) -> list[Run]:
        return [run for scene in scenes or self.scenes for run in self.rows[row].get(scene, {}).values()]

    def has_mean(self, metric: str) -> bool:
        return not self._known[metric].own_units or len(self.scenes_with[metric]) == 1

    def columns(self, metric: str) -> list[tuple[str, list[str]]]:
        """Each scene that has the metric and each mean over scenes, with the scenes behind it."""
        scenes = self.scenes_with[metric]
        means = [*self.layout.groups.items(), ("mean", scenes)] if self.has_mean(metric) else []
        return [*((scene, [scene]) for scene in scenes), *((name, x) for name, x in means if x and {*x} <= {*scenes})]

    def seed_count(self, row: str) -> int:
        """Of those that finished every scene."""
        counts = (self.mean(row, self.scenes_with[name], name).seeds for name in (self.primary, *self.metrics) if name)
        return next(filter(None, counts), 0)

    def mean(self, row: str, scenes: list[str], metric: str) -> Mean:
        values, runs = self._values(row, scenes, metric), self.runs(row, scenes)
        seeds = sorted(set.intersection(*(set(by_seed) for by_seed in values.values())))
        by_seed = {seed: float(np.mean([values[scene][seed] for scene in scenes])) for seed in seeds}
        # A figure that a row cannot have, as a mesh has no PSNR, is not a missing one.
        absent = not any(values.values()) and all(run in self.done for run in runs)
        planned = all(scene in self.rows[row] for scene in scenes)
        complete = planned and (absent or len(seeds) * len(scenes) == len(runs))
        marks = INCOMPLETE * (not complete) + MIXED * bool(seeds and self.mixed & {*runs})
        marks += DISCARDS * any(discards_much(self._figures[run], self.metrics[metric].shares) for run in runs)
        return Mean(by_seed, runs, marks)

    def _is_file(self, row: str) -> bool:
        """Whether it is one given file for each scene, whatever the seed."""
        for seeds in self.rows[row].values():
            contents = {frozenset(run.stages.items()) or run.given_file for run in seeds.values()}
            if len(contents) > 1 or not all(run.given_file for run in seeds.values()):
                return False
        return True

    def _values(self, row: str, scenes: list[str], metric: str) -> Runs:
        found = {x: {seed: self._figures[run] for seed, run in self.rows[row].get(x, {}).items()} for x in scenes}
        return {x: {seed: own[metric] for seed, own in found[x].items() if metric in own} for x in scenes}

    def _scenes_with(self, metric: str) -> list[str]:
        """All but those whose finished runs all lack the metric, as a scene with no reference lacks F1.

        A file's run shows that only where nothing is trained: a mesh has no PSNR on any scene.
        """
        scenes = []
        for scene in self.scenes:
            runs = [run for row in self.rows for run in self.runs(row, [scene])]
            telling = [run for run in runs if not run.given_file] or runs
            if any(metric in self._figures[run] for run in runs) or not any(run in self.done for run in telling):
                scenes.append(scene)
        return scenes

    def _shown_metrics(self) -> dict[str, Metric]:
        """Those that the sweep lists, or else the usual ones; then the users' own, and discarded shares that matter."""
        known = {name: metric for name, metric in self._known.items() if self.scenes_with[name]}
        names = [name for name in self.layout.metrics if name in known]
        if not any(map(self.has_mean, names)):
            names += [name for name in usual_metrics(self.done.values()) if name in known]
        names += [name for name in known if name not in METRICS and not self.layout.only_listed]
        pairs = [pair for row, base in self.baselines.items() for pair in (([row], [base]), ([base], [row]))]
        for share in dict.fromkeys(share for name in names for share in known[name].shares if share in known):
            large = any(discards_much(values, [share]) for values in self._figures.values())
            names += [share] * (large or any(self._discards_more(*pair, share) for pair in pairs))
        return {name: known[name] for name in names}

    def _baselines(self) -> dict[str, str]:
        """Each row's is the baseline row that has the same values of the swept keys. A baseline is its own."""
        axes = {row: self.runs(row)[0].axes for row in self.rows}
        name = self.layout.baseline or next((own.get("row") for own in axes.values()), None)
        if not (named := [row for row in axes if name in (row, axes[row].get("row"))]) and name:
            raise SurfelError(f"The baseline {name} is not a row of {self.title}. Its rows are: {'; '.join(axes)}")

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
        """Those in which a scene's protocol or truth, or the code of a stage or of a part, is not that of most runs."""
        versions = {run: {("protocol", scene_of(run)): x.scoring} | x.versions for run, x in self.done.items()}
        for run in (run for run in self.done if run.inputs.get("score")):
            versions[run]["truth", scene_of(run)] = str(run.inputs["score"])
        counts = Counter(version for own in versions.values() for version in own.items())
        usual = dict(version for version, _ in reversed(counts.most_common()))
        return {run for run, own in versions.items() if not own.items() <= usual.items()}

    def _discards_more(self, rows: Sequence[str], others: Sequence[str], share: str) -> bool:
        """On any scene, in the mean over the rows and seeds."""
        for scene in self.scenes:
            ours, theirs = (
                [value for row in side for value in self._values(row, [scene], share)[scene].values()]
                for side in (rows, others)
            )
            if ours and theirs and np.mean(ours) - np.mean(theirs) > LARGER_BY:
                return True
        return False
