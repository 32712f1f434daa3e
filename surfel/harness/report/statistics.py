"""Whether a row differs from the baseline."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
from scipy import stats

LEVEL = 0.05
POWER = 0.8
MAX_NEEDED = 1000

Scope = Literal["these scenes", "scenes in general"]
Runs = dict[str, dict[int, float]]  # a row's values, by scene and seed


@dataclass(frozen=True)
class Effect:
    """A row's mean over scenes, less the baseline's. Where the noise cannot be estimated, `error` is NaN."""

    difference: float
    error: float
    degrees: float
    count: int  # of the seeds, or of the scenes, that the error shrinks with
    resolved: bool = False
    needed: int | None = None  # the count that would resolve a true difference of this size

    @property
    def interval(self) -> tuple[float, float]:
        """95 %, for this row alone."""
        reach = self.error * stats.t.isf(LEVEL / 2, self.degrees)
        return self.difference - reach, self.difference + reach

    @property
    def p_value(self) -> float:
        if self.difference == 0 or np.isnan(self.error):
            return 1.0
        return float(2 * stats.t.sf(abs(self.difference) / self.error, self.degrees)) if self.error else 0.0


def compare(rows: dict[str, Runs], baseline: Runs, scope: Scope, planned: int | None = None) -> dict[str, Effect]:
    """Holm's method keeps the chance of any false verdict among the `planned` rows under 5 %."""
    estimate = _on_these_scenes if scope == "these scenes" else _in_general
    effects = {name: estimate(runs, baseline) for name, runs in rows.items()}
    family = planned or len(rows)
    p_values = {name: effect.p_value for name, effect in effects.items()}
    for rank, name in enumerate(sorted(effects, key=p_values.__getitem__)):
        if p_values[name] > LEVEL / (family - rank):
            break
        effects[name] = replace(effects[name], resolved=True)
    return effects


def with_needed_count(effect: Effect, family: int) -> Effect:
    """Takes the difference and the noise seen as true, so it is a rough guide."""
    if effect.resolved or not effect.error > 0:
        return effect
    counts = np.arange(effect.count + 1, MAX_NEEDED + 1)
    degrees = effect.degrees * (counts - 1) / (effect.count - 1)
    reach = stats.t.isf(LEVEL / family / 2, degrees) + stats.t.ppf(POWER, degrees)
    enough = counts[abs(effect.difference) >= reach * effect.error * np.sqrt(effect.count / counts)]
    return replace(effect, needed=int(enough[0]) if len(enough) else None)


def _samples(ours: dict[int, float], theirs: dict[int, float]) -> list[np.ndarray]:
    """Samples whose means add up to one scene's difference: the pairs if the seeds match, and otherwise both rows."""
    if ours.keys() == theirs.keys():
        return [np.array([ours[seed] - theirs[seed] for seed in ours])]
    return [np.array(list(ours.values())), -np.array(list(theirs.values()))]


def _on_these_scenes(row: Runs, baseline: Runs) -> Effect:
    """Only the seeds are random. Each scene has its own noise, so the degrees of freedom are Satterthwaite's."""
    samples = [sample / len(baseline) for scene in baseline for sample in _samples(row[scene], baseline[scene])]
    difference, sizes = float(sum(sample.mean() for sample in samples)), np.array(list(map(len, samples)))
    if sizes.min() < 2:
        return Effect(difference, np.nan, np.nan, 1)
    variances = np.array([sample.var(ddof=1) for sample in samples]) / sizes
    least = int(sizes.min()) - 1
    degrees = variances.sum() ** 2 / (variances**2 / (sizes - 1)).sum() if variances.any() else 0
    # With few seeds the noisiest scene can look quiet by chance, and Satterthwaite then names winners too often
    # (7 % in place of 5 %). Giving up one sample's worth mends that.
    return Effect(difference, float(np.sqrt(variances.sum())), max(float(degrees) - least, least), least + 1)


def _in_general(row: Runs, baseline: Runs) -> Effect:
    """The scenes are a random sample too, so each counts as one observation, however many seeds it has."""
    means = np.array([sum(sample.mean() for sample in _samples(row[scene], baseline[scene])) for scene in baseline])
    if len(means) < 2:
        return Effect(float(means[0]), np.nan, np.nan, 1)
    return Effect(float(means.mean()), float(means.std(ddof=1) / np.sqrt(len(means))), len(means) - 1, len(means))
