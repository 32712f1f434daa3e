"""Whether a row differs from the baseline.

Both scopes use a plain t-test on paired differences, because it stays valid however much the noise differs between
scenes. Giving each scene its own variance, with Satterthwaite's degrees of freedom, does not: with three seeds and one
noisy scene in fifteen, that names a winner in a fifth of the tables that have none.
"""

from dataclasses import dataclass, replace
from typing import Literal, TypeVar

import numpy as np
from scipy import stats

LEVEL = 0.05
POWER = 0.8
MAX_NEEDED = 1000

Key = TypeVar("Key")
Scope = Literal["these scenes", "scenes in general"]
Runs = dict[str, dict[int, float]]  # a row's values, by scene and seed; the same seeds in each scene


@dataclass(frozen=True)
class Effect:
    """A row's mean, less the baseline's. With a single pair, `error` is NaN."""

    difference: float
    error: float
    pairs: int
    count: int  # of the seeds, or for scenes in general of the scenes
    resolved: bool = False
    needed: int | None = None  # the count that would resolve a true difference of this size

    @property
    def interval(self) -> tuple[float, float]:
        """95 %, for this row alone."""
        reach = self.error * stats.t.isf(LEVEL / 2, self.pairs - 1)
        return self.difference - reach, self.difference + reach

    @property
    def p_value(self) -> float:
        if self.difference == 0 or np.isnan(self.error):
            return 1.0
        return float(2 * stats.t.sf(abs(self.difference) / self.error, self.pairs - 1)) if self.error else 0.0


def compare(pairs: dict[Key, tuple[Runs, Runs]], scope: Scope, planned: int | None = None) -> dict[Key, Effect]:
    """Compares each row with its baseline. Holm's method keeps the chance of any false verdict under 5 %."""
    effects = {name: _effect(row, baseline, scope) for name, (row, baseline) in pairs.items()}
    family = planned or len(pairs)
    for rank, name in enumerate(sorted(effects, key=lambda name: effects[name].p_value)):
        if effects[name].p_value > LEVEL / (family - rank):
            break
        effects[name] = replace(effects[name], resolved=True)
    return effects


def with_needed_count(effect: Effect, family: int) -> Effect:
    """Takes the difference and the noise seen as true, so it is a rough guide."""
    if effect.resolved or not effect.error > 0:
        return effect
    counts = np.arange(effect.count + 1, MAX_NEEDED + 1)
    degrees = counts * effect.pairs / effect.count - 1
    reach = stats.t.isf(LEVEL / family / 2, degrees) + stats.t.ppf(POWER, degrees)
    enough = counts[abs(effect.difference) >= reach * effect.error * np.sqrt(effect.count / counts)]
    return replace(effect, needed=int(enough[0]) if len(enough) else None)


def _effect(row: Runs, baseline: Runs, scope: Scope) -> Effect:
    ours, theirs = (
        np.array([[runs[scene][seed] for seed in sorted(runs[scene])] for scene in baseline])
        for runs in (row, baseline)
    )
    scenes, seeds = ours.shape
    if scope == "scenes in general":  # as a sample of all scenes, each counts once, however many seeds it has
        count, pairs = scenes, scenes
        samples = [ours.mean(axis=1) - theirs.mean(axis=1)]
    elif all(row[scene].keys() == baseline[scene].keys() for scene in baseline):
        count, pairs = seeds, ours.size
        samples = [(ours - theirs).ravel()]
    else:  # unpaired: each row's mean over scenes is one observation a seed, with the smaller row's degrees of freedom
        count = pairs = min(seeds, theirs.shape[1])
        samples = [ours.mean(axis=0), theirs.mean(axis=0)]
    variance = sum(sample.var(ddof=1) / len(sample) for sample in samples) if pairs > 1 else np.nan
    return Effect(float(ours.mean() - theirs.mean()), float(np.sqrt(variance)), pairs, count)
