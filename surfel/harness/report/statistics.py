"""Whether a row differs from the baseline.

Both scopes use a plain t-test on paired differences, because it stays valid however much the noise differs between
scenes. Giving each scene its own variance, with Satterthwaite's degrees of freedom, does not: with three seeds and one
noisy scene in fifteen, that names a winner in a fifth of the tables that have none.

Somebody's file is one run of their method. Set against each of our seeds in turn, its own noise would count as none.
"""

from dataclasses import dataclass, replace
from typing import Literal, TypeVar

import numpy as np
from scipy import stats

LEVEL = 0.05
POWER = 0.8
MAX_NEEDED = 1000
ROUNDING = 1e-12  # of a figure's size; a difference of sums that is smaller is none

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
    lone: bool = False  # whether a side has a single run for each scene, so that more of our seeds may not help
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


def resolved(effects: dict[Key, Effect], family: int) -> list[Key]:
    """Holm's method keeps the chance of any false verdict under 5 %. `family` also counts those that were not made."""
    ranked = sorted(effects, key=lambda key: effects[key].p_value)
    for rank, key in enumerate(ranked):
        if effects[key].p_value > LEVEL / (family - rank):
            return ranked[:rank]
    return ranked


def with_needed_count(effect: Effect, family: int) -> Effect:
    """Takes the difference and the noise seen as true, so it is a rough guide."""
    if effect.resolved or effect.lone or not effect.error > 0:
        return effect
    counts = np.arange(effect.count + 1, MAX_NEEDED + 1)
    degrees = counts * effect.pairs / effect.count - 1
    reach = stats.t.isf(LEVEL / family / 2, degrees) + stats.t.ppf(POWER, degrees)
    enough = counts[abs(effect.difference) >= reach * effect.error * np.sqrt(effect.count / counts)]
    return replace(effect, needed=int(enough[0]) if len(enough) else None)


def estimate(row: Runs, baseline: Runs, scope: Scope) -> Effect:
    ours, theirs = (
        np.array([[runs[scene][seed] for seed in sorted(runs[scene])] for scene in baseline])
        for runs in (row, baseline)
    )
    scenes, (fewer, more) = len(ours), sorted((ours, theirs), key=np.size)
    seeds = fewer.shape[1]
    lone = scope == "these scenes" and seeds == 1
    if scope == "scenes in general" or (lone and scenes > 1):  # each scene counts once, however many seeds it has
        count = pairs = scenes
        variance = _variance_of_mean(ours.mean(axis=1) - theirs.mean(axis=1))
    elif lone:  # nothing shows the single run's noise, so it is taken to be that of the other side's runs
        count = pairs = more.size
        variance = _variance_of_mean(more.ravel()) * (1 + more.size)
    elif all(row[scene].keys() == baseline[scene].keys() for scene in baseline):
        count, pairs = seeds, ours.size
        variance = _variance_of_mean((ours - theirs).ravel())
    else:  # unpaired: each row's mean over scenes is one observation a seed, with the smaller row's degrees of freedom
        count = pairs = seeds
        variance = _variance_of_mean(ours.mean(axis=0)) + _variance_of_mean(theirs.mean(axis=0))
    difference = float(ours.mean() - theirs.mean())
    if abs(difference) <= ROUNDING * np.abs(theirs).max():
        difference = 0.0
    return Effect(difference, float(np.sqrt(variance)), pairs, count, lone)


def _variance_of_mean(sample: np.ndarray) -> float:
    return sample.var(ddof=1) / len(sample) if len(sample) > 1 else np.nan
