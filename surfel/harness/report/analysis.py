"""From a sweep's runs to its means and verdicts."""

from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd

from surfel.harness.report.runs import read_runs
from surfel.harness.report.statistics import Effect, Runs, Scope, compare, with_needed_count
from surfel.harness.store.metrics import METRICS

USUAL_METRICS = ["chamfer", "f1", "psnr_test", "ssim_test", "lpips_test", "psnr_train", "surfels", "train_minutes"]


@dataclass(frozen=True)
class Mean:
    """Over seeds, of the mean over scenes. Only the seeds that finished every one of the scenes count."""

    value: float  # NaN if there is none
    deviation: float  # NaN with fewer than two
    seeds: int
    runs: list[str]  # the folders of all the planned runs
    complete: bool
    odd: bool  # whether one of them has another protocol or code than most


class Analysis:
    def __init__(self, folder: Path, scope: Scope | None = None) -> None:
        self.folder = folder
        self.runs, self.layout = read_runs(folder)
        self.rows: list[str] = self.runs["row"].unique().tolist()
        self.scenes: list[str] = self.runs["scene"].unique().tolist()
        self.seed_count = int(self.runs.groupby(["row", "scene"]).size().min())
        self.baseline = self.layout.baseline or self.rows[0]
        self.title = self.layout.title or folder.name
        measured = [name for name in METRICS if self.runs[name].notna().any()]
        wanted = [name for name in self.layout.metrics if name in measured]
        self.metrics = wanted or [name for name in USUAL_METRICS if name in measured]
        self.primary = next((name for name in self.metrics if METRICS[name].better), None)
        # One seed says nothing of the noise in a scene, but several scenes still say something of scenes in general.
        self.scope: Scope = scope or (
            "scenes in general" if self.seed_count == 1 < len(self.scenes) else "these scenes"
        )
        self.runs["odd"] = self._odd_protocols() | self._odd_code()
        self._lines: dict[tuple[str, str], list[dict]] = {}
        for line in self.runs.to_dict("records"):
            self._lines.setdefault((line["row"], line["scene"]), []).append(line)

    def _odd_protocols(self) -> pd.Series:
        """Each scene may have its own threshold, so the usual protocol is found for each."""
        done = self.runs[self.runs["status"] == "done"]
        usual = done.groupby("scene")["protocol"].transform(lambda protocols: Counter(protocols).most_common(1)[0][0])
        return (done["protocol"] != usual).reindex(self.runs.index, fill_value=False)

    def _odd_code(self) -> pd.Series:
        counts = Counter(version for code in self.runs["code"] for version in code.items())
        usual = dict(version for version, _ in reversed(counts.most_common()))
        return self.runs["code"].map(lambda code: not code.items() <= usual.items()).astype(bool)

    def _values(self, row: str, scenes: list[str], metric: str) -> Runs:
        return {
            scene: {line["seed"]: line[metric] for line in self._lines.get((row, scene), []) if pd.notna(line[metric])}
            for scene in scenes
        }

    def mean(self, row: str, scenes: list[str], metric: str) -> Mean:
        values = self._values(row, scenes, metric)
        seeds = sorted(set.intersection(*(set(by_seed) for by_seed in values.values())))
        means = np.array([np.mean([values[scene][seed] for scene in scenes]) for seed in seeds])
        lines = [line for scene in scenes for line in self._lines.get((row, scene), [])]
        return Mean(
            means.mean() if len(means) else np.nan,
            means.std(ddof=1) if len(means) > 1 else np.nan,
            len(means),
            [line["name"] for line in lines],
            complete=len(means) * len(scenes) == len(lines) > 0,
            odd=any(line["odd"] for line in lines),
        )

    @cached_property
    def withheld(self) -> dict[str, str]:
        """Why a row gets no comparison. Leaving out failed runs would favour the row that fails."""
        if self.primary is None:
            return dict.fromkeys(self.rows, "no results")
        means = {row: self.mean(row, self.scenes, self.primary) for row in self.rows}
        base = means[self.baseline]
        return {
            row: "incomplete" if not (mean.complete and base.complete) else "mixed versions"
            for row, mean in means.items()
            if not (mean.complete and base.complete) or mean.odd or base.odd
        }

    @cached_property
    def effects(self) -> dict[str, Effect]:
        """Of the primary metric, for each row that can be compared with the baseline."""
        if self.primary is None:
            return {}
        values = {row: self._values(row, self.scenes, self.primary) for row in self.rows if row not in self.withheld}
        baseline, family = values.pop(self.baseline, {}), len(self.rows) - 1
        found = compare(values, baseline, self.scope, family)
        return {row: with_needed_count(effect, family) for row, effect in found.items()}

    def verdict(self, row: str) -> str:
        if row == self.baseline:
            return "baseline"
        if row in self.withheld:
            return self.withheld[row]
        effect = self.effects[row]
        if not effect.resolved:
            return "not resolved"
        return "better" if effect.difference * METRICS[str(self.primary)].better > 0 else "worse"
