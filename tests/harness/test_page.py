import os
import re
import shutil
import subprocess
import sys

import pytest
from matplotlib.text import Text

from surfel.harness.report.page import curves
from surfel.harness.report.page.section import COLUMN, MAX_SCENES, Section
from surfel.harness.store.layout import Layout
from tests.harness.pages import Page, add_run, plan_sweep
from tests.harness.sweeps import MEASURED, write_sweep


@pytest.fixture
def figures(monkeypatch):
    """The figures by name, in place of their files."""
    found = {}
    monkeypatch.setattr(Section, "add", lambda self, name, figure, caption: found.update({name: figure}))
    return found


def texts_in(figure):
    return [text.get_text() for text in figure.findobj(Text)]


def test_an_archive_gives_the_same_bytes_again_without_torch_open3d_or_pyplot(tmp_path):
    add_run(tmp_path, "a")
    add_run(tmp_path, "b", 2)
    assert "No pictures: no finished run has its model or its mesh here." in Page(tmp_path).texts
    written = {file: file.read_bytes() for file in [tmp_path / "report.html", *(tmp_path / "figures").iterdir()]}
    assert len(written) == 7
    shutil.rmtree(tmp_path / "figures")
    (tmp_path / "matplotlibrc").write_text("text.usetex: True\naxes.facecolor: red\n")
    script = """
import sys
from surfel.harness.verbs.report import main
main(["."])
assert not {"torch", "open3d", "matplotlib.pyplot"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True, env=os.environ | {"TZ": "Asia/Tokyo"})
    assert all(file.read_bytes() == content for file, content in written.items())


def test_a_sweep_with_no_finished_run_says_why_it_has_no_figures(tmp_path):
    add_run(tmp_path, "a", failure="Out of memory.")
    plan_sweep(tmp_path, Layout(title="Nothing yet"), missing=["later"])
    page = Page(tmp_path)
    assert {"Nothing yet", "Out of memory.", "failed", "missing", "later=1", "commit c0ffee"} <= set(page.texts)
    for start in ("0 of 2 runs done", "No effects", "No pictures", "No precision", "No training curves"):
        assert start in page.text
    assert "img" not in page.tags


def test_effects_show_interval_direction_and_verdict_in_the_colour_of_the_rows_curves(tmp_path, figures):
    for seed, noise in enumerate([-0.01, 0, 0.01]):
        add_run(tmp_path, "_good", 0.5 + noise, seed=seed)
        add_run(tmp_path, "base", seed=seed)
        add_run(tmp_path, "broken", seed=seed, failure="Killed." if seed else None)
    plan_sweep(tmp_path, Layout(baseline="base"))
    Page(tmp_path)

    axes = figures["effects"].axes[0]
    interval, dot = (line for line in axes.lines if line.get_transform() is axes.transData)  # and not the rules
    assert interval.get_xdata() == pytest.approx([-0.52484, -0.47516], abs=1e-5)
    assert dot.get_xdata() == pytest.approx([-0.5])
    assert axes.get_title("left") == "← better"
    assert {"_good", "better", "broken", "incomplete"} <= set(texts_in(figures["effects"]))
    for name in ("training", "precision_recall"):
        assert [text.get_text() for text in figures[name].legends[0].texts] == ["base", "_good", "broken"]
        colors = [line.get_color() for line in figures[name].axes[0].lines]
        assert colors[1] == interval.get_color() and len(set(colors)) == 3


@pytest.mark.parametrize(
    "damage",
    [
        b"",
        b"step,loss\n",
        b"step,loss\n50,7\n100,7.",
        b"loss\n7\n",
        b"step,normal\n50,inf\n",
        b"step,loss\n50,x\n",
        b"\xff\0\n",
    ],
)
def test_curves_are_means_over_finished_seeds_and_a_damaged_file_is_named(tmp_path, figures, damage):
    add_run(tmp_path, "a", 1, seed=0)
    add_run(tmp_path, "a", 2, seed=1)
    add_run(tmp_path, "a", 9, seed=2, failure="Killed.")
    (add_run(tmp_path, "a", seed=3, name="torn") / "curves.csv").write_bytes(damage)
    assert re.search(r"No curve of a on teapot: (Cannot read )?torn/curves.csv", Page(tmp_path).text)
    panels = {axes.get_title(): axes for name in figures for axes in figures[name].axes}
    (photometric,) = panels["photometric"].lines
    assert photometric.get_xydata().tolist() == [[50, 1.5], [100, 0.1]]
    assert panels["recall"].lines[0].get_xydata().tolist() == [[1, pytest.approx(1 / 3)], [2, pytest.approx(0.8)]]


def test_a_weight_sweep_s_curves_are_unweighted_whichever_version_stored_them(tmp_path, figures):
    for row, weight, fit, is_old in [("old", 0.5, 0.2, True), ("new", 2, 0.1, False), ("old too", 4, 0.05, True)]:
        folder = add_run(tmp_path, row, overrides=[f"normal.weight={weight}"])
        lines = ["50,9,0.3,0.3,", f"100,9,{0.3 + weight * fit},0.3,{weight * fit if is_old else fit}"]
        (folder / "curves.csv").write_text("\n".join(["step,surfels,loss,photometric,normal", *lines, ""]))
    Page(tmp_path)
    panels = {axes.get_title(): axes for axes in figures["training"].axes}
    assert list(panels) == ["surfels", "photometric", "normal"] and figures["training"].get_figwidth() == COLUMN
    assert [line.get_ydata()[-1] for line in panels["normal"].lines] == pytest.approx([0.2, 0.1, 0.05])


def test_a_missing_run_of_the_baseline_is_blamed_on_the_baseline(tmp_path, figures):
    lines = [(row, "x", seed, None if (row, seed) == ("a", 1) else 1 + seed) for row in "abc" for seed in (0, 1)]
    write_sweep(tmp_path, lines)
    page = Page(tmp_path)
    assert page.texts.count("baseline incomplete") == 2 and "incomplete" not in page.texts
    assert "No effects: no row can be compared with the baseline (baseline incomplete)." in page.texts


def test_a_large_sweep_draws_only_so_much_and_keeps_its_baseline(tmp_path, figures):
    rows = [f"row {index}" for index in range(curves.MAX_ROWS + 1)]
    for row in rows:
        for scene in range(MAX_SCENES + 1):
            add_run(tmp_path, row, scene=f"scene{scene}")
    plan_sweep(tmp_path, Layout(baseline=rows[-1]))
    page = Page(tmp_path)
    assert "first 21 of the 22 rows" in page.text and "first 4 of the 5 scenes" in page.text
    assert len(figures["precision_recall"].axes) == 2 * 4
    assert [text.get_text() for text in figures["training"].legends[0].texts] == [rows[-1], *rows[:-2]]


def test_no_figure_says_mm_of_a_scene_in_its_own_units(tmp_path, figures):
    scores = {"distance": [1, 2], "precision": [0.5, 0.9], "recall": [0.2, 0.8]}
    lines = [
        (row, scene, 0, {"f1": 0.5, "chamfer": 2}, MEASURED | {"curves": scores}) for row in "ab" for scene in "xy"
    ]
    write_sweep(tmp_path, lines)
    page = Page(tmp_path)
    shown = " ".join([*page.texts[3:], *(text for figure in figures.values() for text in texts_in(figure))])
    assert "distance (scene units)" in shown and "Difference in F1" in shown and not re.search(r"\bmm\b", shown)
