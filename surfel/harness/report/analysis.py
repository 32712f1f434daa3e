"""A sweep's verdicts: on each row against its baseline, and on a grid's main effects and interactions.

Each is a weighted sum of rows. All of a sweep's are corrected together, so that its whole report has one error rate.
"""

from collections import defaultdict
from dataclasses import dataclass, replace
from fractions import Fraction

from surfel.harness.report.formats import INCOMPLETE, MIXED
from surfel.harness.report.grid import Term, Weights, find_grid
from surfel.harness.report.means import Means
from surfel.harness.report.statistics import Effect, Runs, Scope, estimate, resolved, with_needed_count
from surfel.harness.store.sweep import Sweep


@dataclass(frozen=True)
class Comparison:
    verdict: str
    effect: Effect | None = None


class Analysis(Means):
    def __init__(self, sweep: Sweep, general: bool = False) -> None:
        super().__init__(sweep)
        self._scenes = self.scenes_with.get(self.primary, [])
        # One seed says nothing of the noise in a scene, but several scenes still say something of scenes in general.
        trained = [row for row in self.rows if row not in self.files] or self.files
        single = len(self._scenes) > 1 and any(len(self.runs(row, [x])) == 1 for row in trained for x in self._scenes)
        self.scope: Scope = "scenes in general" if general or single else "these scenes"
        self.grid = find_grid(self)
        terms = list(self.grid.terms()) if self.grid else []
        sums: dict[str | Term, Weights] = {
            row: {row: Fraction(1), base: Fraction(-1)} if row != base else {} for row, base in self.baselines.items()
        }
        sums |= {term: term.weights for term in terms}
        tests = {key: self._test(weights) for key, weights in sums.items()}
        self.comparisons = len({test for test in tests.values() if test}) + self.layout.left_out
        found = self._compare(sums, tests)
        self.terms = {term: found[term] for term in terms}
        self.verdicts = {row: found[row].verdict for row in self.rows}
        self.effects = {row: effect for row in self.rows if (effect := found[row].effect)}

    def _test(self, weights: Weights) -> frozenset:
        """What a sum asks. Rows that compute the same are one, and a multiple of a sum asks the same."""
        merged: Weights = defaultdict(Fraction)
        for row, weight in weights.items():
            merged[self.twins[row]] += weight
        rows = sorted(row for row, weight in merged.items() if weight)
        return frozenset((row, merged[row] / merged[rows[0]]) for row in rows)

    def _compare(
        self, sums: dict[str | Term, Weights], tests: dict[str | Term, frozenset]
    ) -> dict[str | Term, Comparison]:
        found, effects = {}, {}
        for key, weights in sums.items():
            if not weights:
                found[key] = Comparison("baseline")
            elif not tests[key]:
                found[key] = Comparison("no effect" if isinstance(key, Term) else "same as baseline")
            elif reason := self._withheld(key, weights):
                found[key] = Comparison(reason)
            else:
                effects[key] = estimate(self._sum(weights, 1), self._sum(weights, -1), self.scope)
        passed = resolved({tests[key]: effect for key, effect in effects.items()}, self.comparisons)
        for key, effect in effects.items():
            effect = with_needed_count(replace(effect, resolved=tests[key] in passed), self.comparisons)
            found[key] = Comparison(self._verdict(key, sums[key], effect), effect)
        return found

    def _sum(self, weights: Weights, sign: int) -> Runs:
        """Of the rows whose weights have this sign, for each scene and seed."""
        total: Runs = {scene: defaultdict(float) for scene in self._scenes}
        for row in _side(weights, sign):
            for scene, seeds in self._values(row, self._scenes, self.primary).items():
                for seed, value in seeds.items():
                    total[scene][seed] += abs(float(weights[row])) * value
        return total

    def _withheld(self, key: str | Term, weights: Weights) -> str:
        """Why there is no comparison, if there is none. Leaving out failed runs would favour the row that fails."""
        if not self.primary:
            return "no results"
        means = {row: self.mean(row, self._scenes, self.primary) for row in weights}
        if incomplete := [row for row, mean in means.items() if INCOMPLETE in mean.marks]:
            return "incomplete" if isinstance(key, Term) or key in incomplete else "baseline incomplete"
        if not all(mean.seeds for mean in means.values()):
            return "no figure"
        if any(MIXED in mean.marks for mean in means.values()):
            return "mixed versions"
        return "seeds differ" if isinstance(key, Term) and len({(*x.by_seed,) for x in means.values()}) > 1 else ""

    def _verdict(self, key: str | Term, weights: Weights, effect: Effect) -> str:
        """A mean that leaves out more of the large distances wins nothing by being lower."""
        if not effect.resolved:
            return "not resolved"
        if isinstance(key, Term) and key.is_interaction:
            return "interaction"
        metric, ours, theirs = self.metrics[self.primary], _side(weights, 1), _side(weights, -1)
        if effect.difference * metric.better > 0:
            return "discards more" if any(self._discards_more(ours, theirs, x) for x in metric.shares) else "better"
        return "baseline discards more" if any(self._discards_more(theirs, ours, x) for x in metric.shares) else "worse"


def _side(weights: Weights, sign: int) -> list[str]:
    return [row for row, weight in weights.items() if weight * sign > 0]
