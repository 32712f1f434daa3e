"""Grids as grids: the effects against plain array arithmetic, and against simulations whose truth is known."""

import csv
from itertools import combinations, product

import numpy as np
import pytest
from scipy import stats

from surfel.harness.plan.compose import plan
from surfel.harness.report.analysis import Analysis
from surfel.harness.report.build import save_report
from surfel.harness.report.grid import numeric_axes
from surfel.harness.report.page import effects
from surfel.harness.report.page.section import Section
from surfel.harness.report.summary import grid_effects, summary
from surfel.harness.store.layout import Layout
from tests.harness.sweeps import analyse, in_memory, texts, write_sweep


def grid_lines(values):
    """`values` has a dimension for each of the axes a, b, … and then for the scenes and the seeds."""
    for (*levels, scene, seed), value in np.ndenumerate(values):
        yield dict(zip("abcd", map(str, levels), strict=False)), f"scene{scene}", seed, float(value)


def verdicts(analysis):
    return {term.name: found.verdict for term, found in analysis.terms.items()}


def noise(rng, spreads=(1, 1), seeds=3):
    """Scenes differ far more than rows do, a seed moves all rows alike, and scenes can differ in their noise."""
    shape, spreads = (len(spreads), seeds), np.array(spreads)[:, None]
    common = 100 + 20 * rng.normal(size=spreads.shape) + 5 * rng.normal(size=shape)
    return common + spreads * rng.normal(size=(2, 2, 2, 2, *shape))


def names_any(analysis):
    found = [*analysis.effects.values(), *(each.effect for each in analysis.terms.values())]
    return any(effect.resolved for effect in found)


@pytest.mark.parametrize("general", [False, True])
def test_each_effect_and_interval_is_that_of_a_t_test_on_the_contrast(general):
    values = np.random.default_rng(0).normal(size=(3, 2, 2, 4, 3))
    found = {term.name: x.effect for term, x in Analysis(in_memory(grid_lines(values)), general).terms.items()}
    expected = {}
    for axes in (*combinations(range(3), 1), *combinations(range(3), 2)):
        for levels in product(*(range(1, values.shape[axis]) for axis in axes)):
            gaps = values
            for axis, level in zip(axes, levels, strict=True):
                gaps = gaps.take([level], axis) - gaps.take([0], axis)
            name = " × ".join(f"{'abc'[axis]}={level}" for axis, level in zip(axes, levels, strict=True))
            expected[name] = gaps.mean(axis=(0, 1, 2, 4) if general else (0, 1, 2)).ravel()
    assert list(found) == list(expected) and len(found) == 9
    for name, sample in expected.items():
        assert found[name].difference == pytest.approx(sample.mean())
        assert found[name].interval == pytest.approx(tuple(stats.ttest_1samp(sample, 0).confidence_interval()))


def test_of_grids_with_no_effect_at_most_5_percent_name_any():
    rng = np.random.default_rng(0)
    assert np.mean([names_any(Analysis(in_memory(grid_lines(noise(rng, (1, 4)))))) for _ in range(150)]) <= 0.05


def test_a_planted_main_effect_and_a_planted_interaction_are_found():
    rng, named = np.random.default_rng(0), []
    for _ in range(20):
        values = noise(rng, (1,) * 4)
        values[1] -= 1.5
        values[:, :, 0, 0] += 1.5  # c and d, with no main effect of either
        values[:, :, 1, 1] += 1.5
        found = verdicts(Analysis(in_memory(grid_lines(values))))
        named.append({name: verdict for name, verdict in found.items() if verdict != "not resolved"})
    assert named.count({"a=1": "better", "c=1 × d=1": "interaction"}) >= 18


def test_rounding_is_no_interaction():
    values = np.add.outer(np.add.outer([0.1, 0.7], [0.2, 0.3]), np.full((3, 3), 0.1))
    assert verdicts(Analysis(in_memory(grid_lines(values))))["a=1 × b=1"] == "not resolved"


def two_by_two(outcome=lambda a, b, seed: 1 + a + 0.01 * seed * (a + b + a * b), fields=lambda a, b, seed: {}):
    cells = product(range(2), range(2), range(3))
    return [({"a": str(a), "b": str(b)}, "x", n, outcome(a, b, n), fields(a, b, n)) for a, b, n in cells]


def test_an_axis_that_computes_nothing_has_no_effect_and_costs_no_power(tmp_path):
    lines = two_by_two(lambda a, b, n: 1 + a + 0.01 * a * n, lambda a, b, n: {"stages": f"{a}{n}"})
    analysis = analyse(tmp_path, lines)
    assert verdicts(analysis) == {"a=1": "worse", "b=1": "no effect", "a=1 × b=1": "no effect"}
    assert analysis.comparisons == 1


@pytest.mark.parametrize(
    ("last", "verdict"),
    [
        (("x", 2, None), "incomplete"),
        (("x", 2, "Killed."), "incomplete"),
        (("x", 2, 2.0, {"threshold": 2}), "mixed versions"),
        (("x", 7, 2.0), "seeds differ"),
    ],
)
def test_a_flawed_cell_withholds_every_effect(tmp_path, last, verdict):
    *lines, (axes, *_) = two_by_two()
    assert set(verdicts(analyse(tmp_path, [*lines, (axes, *last)])).values()) == {verdict}


def test_a_level_that_discards_more_is_not_better(tmp_path):
    lines = two_by_two(lambda a, b, n: {"chamfer": 5 - a + 0.01 * a * n, "completion_discarded": 0.3 * a})
    assert verdicts(analyse(tmp_path, lines))["a=1"] == "discards more"


def test_effects_are_from_the_baseline_and_are_written_in_every_form(tmp_path):
    report = save_report(write_sweep(tmp_path, two_by_two(), Layout(baseline="a=1 b=0")), page=False)
    assert texts(report.effects)["a=0"][:2] == ["-1.015 [-1.052, -0.978]", "better"]
    first, _, last = csv.DictReader((tmp_path / "tables/effects.csv").read_text().splitlines())
    assert (first["difference"], last["effect"], last["kind"]) == ("-1.015", "a=0 × b=1", "interaction")
    assert r"a=0 $\times$ b=1 &" in (tmp_path / "tables/effects.tex").read_text()
    assert "## Main effects and interactions" in (tmp_path / "report.md").read_text()
    save_report(write_sweep(tmp_path, two_by_two()[:6]), page=False)
    assert not list(tmp_path.glob("tables/effects.*"))


def named(rows):
    return [
        ({"row": row}, "x", n, 1 + len(own) + 0.01 * n * len(row), {"provenance": {"overrides": [*own, f"seed={n}"]}})
        for row, own in rows.items()
        for n in range(3)
    ]


def test_named_rows_are_a_grid_only_if_they_fill_one(tmp_path):
    rows = {"base": [], "L1": ["dist=l1"], "mine": ["+loss=[mine]"], "both": ["dist=l1", "loss=[mine]"]}
    rival = ({"row": "rival"}, "x", 0, 1.0, {"config": {"mesh_file": "/a.ply"}})
    found = verdicts(analyse(tmp_path, [*named(rows), rival]))
    assert list(found) == ["dist=l1", "loss=[mine]", "dist=l1 × loss=[mine]"]
    for other in (["dist=l1", "loss=[mine]", "depth=expected"], ["dist=l1"]):
        assert not grid_effects(analyse(tmp_path, named(rows | {"both": other}))).lines


def test_a_sweep_file_with_no_rows_is_a_grid():
    runs, *_ = plan(["sweep=grid", "data.scene=teapot", "seed=0"])
    assert len({run.row for run in runs}) == 16 and runs[0].row == "dist=ndc_sq depth=median ndc=far100 warmup=code"


WEIGHTS = [0.1, 0, 0.5, 0.05, 1e-5]


def weight_lines():
    return [
        ({"dist.weight": str(w), "depth": depth}, "x", n, w + len(depth) + 0.5 * n, {"config": {"dist": {"weight": w}}})
        for w, depth, n in product(WEIGHTS, ("median", "expected"), range(3))
    ]


def test_a_numeric_axis_gets_a_figure_and_every_figure_fits_a_column(tmp_path, monkeypatch):
    figures = {}
    monkeypatch.setattr(Section, "add", lambda self, name, figure, caption: figures.update({name: figure}))
    effects.draw(Section("Effects", analyse(tmp_path, weight_lines()), None))
    assert set(figures) == {"effects", "grid_effects", "axis_dist.weight"}
    assert all(figure.get_figwidth() <= 3.25 for figure in figures.values())
    (axes,) = figures["axis_dist.weight"].axes
    (line, _, (bars,)), _ = axes.containers
    assert line.get_xydata() == pytest.approx(np.array([(w, w + 6.5) for w in sorted(WEIGHTS)]))
    assert np.ptp(bars.get_segments()[0][:, 1]) == pytest.approx(1) and axes.get_xscale() == "symlog"
    assert [text.get_text() for text in figures["axis_dist.weight"].legends[0].texts] == [
        "depth=median",
        "depth=expected",
    ]


def test_named_rows_lie_on_a_numeric_axis_by_their_settings(tmp_path):
    rows = {"base": ([], 1000), "weak": (["dist.weight=10"], 10), "other": (["dist=l1", "dist.weight=3"], 3)}
    lines = [
        ({"row": row}, "x", 0, 1.0, {"provenance": {"overrides": own}, "config": {"dist": {"weight": weight}}})
        for row, (own, weight) in rows.items()
    ]
    assert list(numeric_axes(analyse(tmp_path, lines))) == [("dist.weight", {"": {10: "weak", 1000: "base"}})]


def test_rows_named_by_a_number_sort_by_its_value(tmp_path):
    values = ["0", "0.1", "0.05", "0.5", "0.25", "1e-3", "-2", "10"]
    table = summary(analyse(tmp_path, [({"w": value}, "x", 0, 1.0) for value in values]))
    assert [values[line] for line in np.argsort([ranks[0] for ranks in table.ranks])] == sorted(values, key=float)
