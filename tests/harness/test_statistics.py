"""The verdicts against scipy's own tests, and against simulations whose truth is known."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from surfel.harness.report import statistics
from surfel.harness.report.statistics import with_needed_count

THESE, GENERAL = "these scenes", "scenes in general"


def compare(rows, baseline, scope):
    effects = {name: statistics.estimate(row, baseline, scope) for name, row in rows.items()}
    passed = statistics.resolved(effects, len(rows))
    return {name: replace(effect, resolved=name in passed) for name, effect in effects.items()}


def runs(values, first_seed=0):
    return {f"scene{index}": dict(enumerate(map(float, seeds), first_seed)) for index, seeds in enumerate(values)}


@given(seed=st.integers(0, 999), count=st.integers(2, 9))
def test_one_scene_is_the_paired_t_test_and_one_seed_that_over_scenes(seed, count):
    ours, theirs = np.random.default_rng(seed).normal(size=(2, count))
    expected = stats.ttest_rel(ours, theirs)
    for scope, shape in [(THESE, (1, count)), (GENERAL, (count, 1))]:
        (effect,) = compare({"row": runs(ours.reshape(shape))}, runs(theirs.reshape(shape)), scope).values()
        assert effect.p_value == pytest.approx(expected.pvalue)
        assert effect.interval == pytest.approx(tuple(expected.confidence_interval()))


def simulate(rng, scope, rows, noise, seeds, shift=0.0, interaction=0.0):
    """Scenes differ far more than rows do, and a seed moves all rows alike, so only a paired test can see anything."""
    shape = (len(noise), seeds)
    common = rng.normal(size=(len(noise), 1)) * 50 + rng.normal(size=shape) * 5

    def row(offset):
        by_scene = interaction * rng.normal(size=(len(noise), 1))
        return runs(common + offset + by_scene + np.array(noise)[:, None] * rng.normal(size=shape))

    return compare({index: row(shift * (index == 0)) for index in range(rows)}, row(0), scope)


@pytest.mark.parametrize(
    ("scope", "rows", "noise", "seeds", "interaction"),
    [
        (THESE, 5, [1], 3, 0),
        (THESE, 5, [1, 1, 1, 1], 3, 0),
        (THESE, 5, [1, 5], 3, 0),
        (THESE, 8, [0.3, 1, 1, 6], 2, 0),
        (THESE, 5, [1] * 14 + [12], 3, 0),
        (GENERAL, 5, [0.3, 1, 1, 2, 2, 3], 3, 3),
    ],
)
def test_of_2000_tables_with_no_effect_few_name_a_winner(scope, rows, noise, seeds, interaction):
    rng = np.random.default_rng(0)
    tables = (simulate(rng, scope, rows, noise, seeds, interaction=interaction) for _ in range(2000))
    share = np.mean([any(effect.resolved for effect in table.values()) for table in tables])
    print(f"{share:.2%} name a winner")
    assert share <= 0.065


def test_a_verdict_about_these_scenes_is_not_one_about_scenes_in_general():
    """Each row really differs on each scene, by amounts that average to nothing over all possible scenes."""
    rng = np.random.default_rng(0)
    tables = [simulate(rng, THESE, 5, [1] * 4, 6, interaction=5) for _ in range(100)]
    assert np.mean([any(effect.resolved for effect in table.values()) for table in tables]) > 0.5


@pytest.mark.parametrize(("scope", "scenes"), [(THESE, 4), (GENERAL, 8)])
def test_a_planted_effect_is_found_and_its_interval_covers_it(scope, scenes):
    rng = np.random.default_rng(0)
    planted = [simulate(rng, scope, 5, [1] * scenes, 3, shift=3)[0] for _ in range(300)]
    assert np.mean([effect.resolved and effect.difference > 0 for effect in planted]) > 0.9
    assert np.mean([effect.interval[0] < 3 < effect.interval[1] for effect in planted]) > 0.92


def test_the_count_needed_gives_about_the_power_promised():
    gaps = np.array([[-1.0, 0, 1]]) * 2**0.5 + 1  # the noise of a difference in `simulate`, and an effect of 1
    (effect,) = compare({"row": runs(gaps)}, runs(0 * gaps), THESE).values()
    needed, rng = with_needed_count(effect, family=3).needed, np.random.default_rng(0)
    assert 0.74 < np.mean([simulate(rng, THESE, 3, [1], needed, shift=1)[0].resolved for _ in range(500)]) < 0.9


def test_equal_rows_and_single_runs_resolve_nothing():
    for ours, theirs in [([[1, 2, 3]], [[1, 2, 3]]), ([[1]], [[9]])]:
        for scope in (THESE, GENERAL):
            assert not compare({"row": runs(ours)}, runs(theirs), scope)["row"].resolved


def test_unpaired_seeds_get_welch_s_error():
    ours, theirs = [0.77, 0.79, 0.81, 0.9], [0.78, 0.80, 0.82]
    (effect,) = compare({"row": runs([ours], first_seed=7)}, runs([theirs]), THESE).values()
    expected = stats.ttest_ind(ours, theirs, equal_var=False)
    assert effect.difference / effect.error == pytest.approx(expected.statistic) and effect.p_value >= expected.pvalue
