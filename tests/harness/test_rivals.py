"""Other people's files as rows, several sweeps in one table, and the choice of what a table shows."""

import csv
from itertools import product

import numpy as np
import pytest
from scipy import stats

from surfel import harness
from surfel.errors import SurfelError
from surfel.harness.plan.compose import plan
from surfel.harness.report.analysis import Analysis
from surfel.harness.report.join import joined
from surfel.harness.report.selection import Selection, selected
from surfel.harness.report.statistics import estimate
from surfel.harness.report.summary import by_scene, changes, summary
from surfel.harness.store.layout import Layout
from surfel.harness.store.sweep import Sweep
from surfel.harness.verbs import report
from tests.harness.sweeps import analyse, texts, write_sweep

OURS = [0.8, 0.9, 1.0]


def file(path, **fields):
    return {"config": {"mesh_file": path}, **fields}


def trained(row, shift=0.0, scenes="x", seeds=range(3), **fields):
    values = product(scenes, seeds)
    return [(row, x, n, {"chamfer": OURS[n] + shift, "psnr_train": 30 + n}, fields) for x, n in values]


def test_a_file_is_planned_once_unless_its_path_follows_the_seed(tmp_path):
    rows = "[{name: a}, {name: b, overrides: ['mesh_file=${data.scene}']}, {name: c, overrides: ['mesh_file=${seed}']}]"
    (tmp_path / "s.yaml").write_text(f"rows: {rows}\nscenes: [teapot, chair]\nseeds: [0, 1]\nviews: [3]")
    runs, _, layout = plan([f"sweep={tmp_path}/s.yaml"])
    assert [[run.row for run in runs].count(row) for row in "abc"] == [4, 2, 4] and layout.views == ["3"]


@pytest.mark.parametrize("seeds", [[0, 1, 2], [5]])
def test_a_file_has_one_figure_and_an_interval_that_allows_for_its_own_noise(tmp_path, seeds):
    analysis = analyse(tmp_path, trained("ours") + [("theirs", "x", n, 1.3, file("/r/x.ply")) for n in seeds])
    chamfer, psnr, count, _, verdict, needed = texts(summary(analysis))["theirs"]
    assert (chamfer, psnr, count, verdict, needed) == ("1.300", "-", "file", "not resolved", "")
    reach = stats.t.isf(0.025, 2) * 0.1 * (1 + 1 / 3) ** 0.5  # of the prediction interval for one more run
    assert analysis.effects["theirs"].interval == pytest.approx((0.4 - reach, 0.4 + reach))
    assert stats.ttest_1samp(OURS, 1.3).pvalue < 0.05  # which is what its figure, repeated for each seed, would give


def test_files_for_each_seed_are_runs_like_any(tmp_path):
    lines = trained("ours") + [("theirs", "x", n, 2 + n, file(f"/r/{n}.ply")) for n in range(3)]
    assert texts(summary(analyse(tmp_path, lines)))["theirs"][:3] == ["3.000 ± 1.000", "-", "3"]


def test_on_several_scenes_a_file_is_tested_over_them_and_our_rows_keep_their_seeds(tmp_path):
    theirs = {"x": 1.2, "y": 1.5, "z": 1.3}
    lines = trained("ours", scenes=theirs) + trained("other", 0.1, theirs)
    analysis = analyse(tmp_path, lines + [("theirs", x, 0, theirs[x], file(f"/r/{x}.ply")) for x in theirs])
    assert analysis.scope == "these scenes" and analysis.effects["other"].pairs == 9
    assert analysis.effects["theirs"].p_value == pytest.approx(stats.ttest_1samp([*theirs.values()], 0.9).pvalue)
    assert texts(changes(analysis))["theirs"][1] == "mesh_file null → /r/SCENE.ply"


@pytest.mark.parametrize(("noise", "theirs"), [([1], 1), ([1, 1, 1, 1], 1), ([1, 1, 1, 1], 5), ([1] * 14 + [12], 1)])
def test_a_file_of_a_method_that_is_no_different_is_seldom_called_so(noise, theirs):
    rng = np.random.default_rng(0)

    def runs(seeds, scale):
        return {str(x): dict(enumerate(scale * spread * rng.normal(size=seeds))) for x, spread in enumerate(noise)}

    found = [estimate(runs(1, theirs), runs(3, 1), "these scenes") for _ in range(1000)]
    ratios = np.array([abs(effect.difference) / effect.error for effect in found])
    assert np.mean(ratios > stats.t.isf(0.025, found[0].pairs - 1)) <= 0.065  # 5 %, and twice the simulation's error


def test_a_metric_that_a_row_cannot_have_gives_it_no_verdict_and_no_mark(tmp_path):
    lines = [*trained("ours"), ("theirs", "x", 0, 1.3, file("/x.ply"))]
    table = summary(analyse(tmp_path, lines, Layout(metrics=["psnr_train"])))
    assert texts(table)["theirs"] == ["-", "0", "", "no figure", ""] and "†" not in table.text()


def test_a_file_does_not_hide_a_scene_on_which_our_runs_failed(tmp_path):
    lines = trained("a") + trained("b", 1) + [(row, "y", 0, "Killed.") for row in "ab"]
    lines += [("theirs", x, 0, 1.3, file(f"/{x}.ply")) for x in "xy"]
    assert analyse(tmp_path, lines, Layout(metrics=["psnr_train"])).verdicts["b"] == "incomplete"


def test_tables_by_scene_name_the_baseline(tmp_path):
    analysis = analyse(tmp_path, trained("a", scenes="xy") + trained("b", scenes="xy"), Layout(baseline="b"))
    table = next(by_scene(analysis))
    assert [line[0].baseline for line in table.lines] == [False, True] and "The baseline is b." in table.notes


def join(tmp_path, *sweeps, layout=None):
    written = [write_sweep(tmp_path / f"s{n}-0123abcd", x, None if n else layout) for n, x in enumerate(sweeps)]
    return Analysis(joined(written, tmp_path / "table"))


def given(*overrides, **config):
    return {"provenance": {"overrides": [*overrides, "out=/x"]}, "config": config}


def test_a_row_of_several_sweeps_stands_once_with_all_their_seeds_and_scenes(tmp_path):
    first = [*trained("base", seeds=[0, 1]), ("base", "x", 2, "Killed."), *trained("a", 1, "xy")]
    analysis = join(tmp_path, first, trained("base", scenes="xy") + trained("b", 2, "xy"))
    found = {row: cells[0] for row, cells in texts(summary(analysis)).items()}
    assert found == {"base": "0.900 ± 0.100", "a": "1.900 ± 0.100", "b": "2.900 ± 0.100"}


@pytest.mark.parametrize(
    ("second", "names"),
    [
        (trained("a", 1, seeds=[2], **given("recipe=best", recipe="best")), ["a", "a (recipe=best)"]),
        (trained("a", 1, seeds=[2], config={"recipe": "best"}), ["a (s0)", "a (s1)"]),
        (trained("a", 1), ["a (s0)", "a (s1)"]),
    ],
)
def test_rows_that_share_only_a_name_are_never_averaged(tmp_path, second, names):
    assert list(join(tmp_path, trained("a", seeds=[0, 1]), second).rows) == names


def test_unnamed_runs_go_by_their_keys_and_files_by_their_folder(tmp_path):
    paths = [f"/pgsr/{x}/mesh.ply" for x in "uv"], [f"/gof/{x}.ply" for x in "uv"]
    scored = [[({}, x, 0, 1.0, file(path))] for own in paths for x, path in zip("uv", own, strict=True)]
    ours = [trained({}, 0, "uv", **given("data=dtu")), trained({}, 1, "uv", **given("data=dtu", "recipe=best", a=1))]
    analysis = join(tmp_path, *ours, *scored)
    assert list(analysis.rows) == ["default", "recipe=best", "pgsr", "gof"] and analysis.files == ["pgsr", "gof"]
    assert not any("†" in cells[0] for cells in texts(summary(analysis)).values())


def test_the_halves_of_a_grid_make_the_grid(tmp_path):
    halves = [[x for b in "01" for x in trained({"a": a, "b": b})] for a in "01"]
    assert [term.name for term in join(tmp_path, *halves).terms] == ["a=1", "b=1", "a=1 × b=1"]


def test_published_figures_stay_beside_files_but_not_beside_runs_of_another_protocol(tmp_path):
    layout = plan(["sweep=table1", "data.root=/dtu", "seed=0", "data.scene=scan24"]).layout
    ours = trained("2DGS-30k", scenes=["scan24"])
    for other, quoted in [([({}, "scan24", 0, 1.0, file("/a.ply"))], True), (trained("b", scenes=["scan24"]), False)]:
        tables = by_scene(join(tmp_path, ours, other, layout=layout))
        assert any("paper: 2DGS-30k (quoted)" in texts(table) for table in tables) == quoted


def test_another_truth_is_marked(tmp_path):
    sweep = write_sweep(tmp_path, trained("a") + trained("b") + trained("c"))
    for run in sweep.runs:
        run.inputs["score"] = "other" if run.row == "c" else "usual"
    assert list(Analysis(sweep).verdicts.values()) == ["baseline", "not resolved", "mixed versions"]


def test_hiding_rows_does_not_make_a_verdict(tmp_path):
    gaps = np.array([-0.01, 0, 0.01]) - stats.t.isf(0.02, 2) * 0.01 / 3**0.5  # p = 0.04
    close = [("close", "x", n, OURS[n] + gaps[n]) for n in range(3)]
    assert analyse(tmp_path / "two", trained("base") + close).verdicts["close"] == "better"
    sweep = write_sweep(tmp_path / "three", trained("base") + trained("idle") + close)
    part = Analysis(selected(sweep, Selection(rows=["close", "base"])))
    assert list(part.verdicts.items()) == [("close", "not resolved"), ("base", "baseline")]


@pytest.fixture
def two(tmp_path):
    lines = trained("a", 0, "xy") + trained("b, c", 1, "xy") + trained("d", 2, "xy")
    rival = [({}, x, 0, {"chamfer": 2, "mine": 1}, file(f"/secret/gof/{x}.ply")) for x in "xy"]
    return [str(write_sweep(tmp_path / name, own).folder) for name, own in [("ours", lines), ("rival", rival)]]


def column(path, name):
    return list(dict.fromkeys(line[name] for line in csv.DictReader(path.read_text().splitlines())))


@pytest.mark.parametrize("place", ["--into", "--archive"])
def test_the_command_joins_and_chooses(tmp_path, two, place):
    choices = ["--rows", "GOF", "b, c", "--baseline", "b, c", "--metrics", "psnr_train,chamfer", "--scenes", "y"]
    names = ["--rename", "gof", "GOF", "--tex", "GOF", r"GOF~\cite{gof}", "--title", "Main", "--view", "7"]
    report.main([*two, place, str(folder := tmp_path / "main"), "--no-page", *choices, *names])
    if place == "--archive":  # which remembers the choices
        (folder / "report.csv").unlink()
        report.main([str(folder), "--no-page"])
        assert Sweep.load(folder).layout.views == ["7"] and "secret" not in (folder / "archive.json").read_text()
    found = [column(folder / "report.csv", name) for name in ("row", "baseline", "metric", "scene", "file")]
    assert found == [["GOF", "b, c"], ["b, c"], ["psnr_train", "chamfer"], ["y", "mean"], ["True", "False"]]
    assert all(text in (folder / "report.tex").read_text() for text in (r"GOF~\cite{gof} &", "{Main.", "{tab:main}"))
    assert not list(tmp_path.glob("ours/report.*"))


def test_choosing_in_place_leaves_the_table_of_runs_whole(tmp_path, two):
    report.main([two[0], "--no-page", "--rows", "d,a"])
    assert column(tmp_path / "ours/report.csv", "row") == ["d", "a"]
    assert column(tmp_path / "ours/table.csv", "row") == ["a", "b, c", "d"]
    assert list(harness.results(*two).sweep.unique()) == ["ours", "rival"]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--rows", "z"], "no row z. It has: a; b, c; d"),
        (["--metrics", "chamfre"], "Did you mean chamfer"),
        (["--scenes", "z"], "no scene z"),
        (["--baseline", "z"], "no row z"),
        (["--baseline", "a,d"], "no row a,d"),
        (["--baseline", "a", "--rows", "d"], "not among the chosen"),
        (["--rename", "a", "d"], "a name of its own"),
        (["--tex", "a", "{"], "unmatched"),
    ],
)
def test_a_bad_choice_is_named_and_writes_nothing(tmp_path, two, words, message):
    with pytest.raises(SurfelError, match=message):
        report.main([two[0], "--archive", str(tmp_path / "new"), *words])
    assert not (tmp_path / "new").exists()


def test_one_sweep_s_report_is_not_written_over_another_s(two):
    with pytest.raises(SurfelError, match="is a sweep's folder"):
        report.main([*two, "--into", two[0]])
