"""A report rebuilds or removes its own files, and leaves the user's alone."""

import csv
import os
import shutil
from dataclasses import replace
from pathlib import Path

import pytest
from matplotlib.figure import Figure

from surfel.harness.report import outputs
from surfel.harness.report.build import save_report
from surfel.harness.report.page import section
from surfel.harness.report.table import save_table
from surfel.harness.store.layout import Layout
from surfel.harness.store.sweep import Sweep
from tests.harness.commands import TINY, call, only_sweep
from tests.harness.sweeps import write_sweep

TABLES = ["table.md", "table.csv", "report.md", "report.tex", "report.csv"]
PAGE = ["report.html", "figures/effects.png", "figures/effects.pdf"]
FIRST = Path(__file__).with_name("first_report")  # tables as the first version wrote them
LINES = [(row, "x", n, {"chamfer": x + n * x / 100, "f1": x / 4}) for row, x in [("a", 2), ("b", 1)] for n in range(3)]


@pytest.fixture(scope="module")
def reported(tmp_path_factory):
    folder = tmp_path_factory.mktemp("reported") / "sweep"  # as its copies are named, since LaTeX labels hold that
    folder.mkdir()
    save_report(write_sweep(folder, LINES, Layout(title="First")))
    return folder


@pytest.fixture
def sweep(tmp_path, reported):
    """A sweep whose report is written."""
    return Sweep.load(shutil.copytree(reported, tmp_path / "sweep"))


def contents(folder):
    return {name: (folder / name).read_bytes() for name in TABLES + PAGE if (folder / name).is_file()}


def test_the_user_s_own_files_stay_and_ours_go_beside_them(tmp_path, reported):
    write_sweep(tmp_path, LINES)
    (tmp_path / "sweep.json").unlink()
    (tmp_path / "figures").mkdir()
    names = [*TABLES, *PAGE, "report.surfel.tex", "figures/training.pdf"]
    for name in names:
        (tmp_path / name).write_text("| task | status |\n|:--|:--|\n| write | done |\n")
    output = call("report", tmp_path)
    assert {(tmp_path / name).read_text()[:6] for name in names} == {"| task"}
    assert all(f"{name} was written or edited by someone else" in output for name in TABLES + PAGE)
    assert "better" in (tmp_path / "report.surfel.surfel.tex").read_text() and "report.surfel.html" in output
    assert "figures/effects.surfel.pdf" in (tmp_path / "report.surfel.html").read_text()


def test_our_files_that_the_user_edited_stay_until_the_user_removes_them(sweep, caplog):
    for name in TABLES + PAGE:
        with (sweep.folder / name).open("ab") as file:
            file.write(b"\n")
    edited = contents(sweep.folder)
    for page in (False, True):
        report = save_report(replace(sweep, layout=Layout(title="Second")), page)
        assert contents(sweep.folder) == edited and all(name in caplog.text for name in edited)
    assert "Second" in report.page.read_text() and "Second" in report.files[0].read_text()
    (sweep.folder / "report.md").unlink()
    assert save_report(sweep, page=False).files[0].name == "report.md"
    assert not (sweep.folder / "report.surfel.md").exists()


def test_a_link_or_a_folder_in_the_way_stays(tmp_path):
    sweep = write_sweep(tmp_path, LINES)
    (tmp_path / "report.tex").symlink_to("nowhere")
    (tmp_path / "report.md").mkdir()
    (tmp_path / "figures").write_text("mine")
    report = save_report(sweep)
    assert [file.name for file in report.files] == ["report.surfel.md", "report.surfel.tex", "report.csv"]
    assert (tmp_path / "report.tex").is_symlink() and (tmp_path / "figures.surfel/effects.pdf").exists()


def test_a_job_that_is_killed_between_its_files_leaves_none_that_looks_edited(sweep, monkeypatch, caplog):
    with monkeypatch.context() as patch:
        patch.setattr(outputs.Outputs, "finish", lambda self: None)
        save_table(replace(sweep, runs=sweep.runs[:2]))
    save_table(sweep)
    assert not caplog.text and "| b " in (sweep.folder / "table.md").read_text()


@pytest.mark.parametrize("edit", [None, "later", "appended"])
def test_the_first_version_s_files_are_rebuilt_unless_edited(sweep, caplog, edit):
    for record in sweep.folder.glob(".*.sha256"):
        record.unlink()
    for file in FIRST.iterdir():
        shutil.copyfile(file, sweep.folder / file.name)
    (sweep.folder / "table.csv").write_bytes(b"dist,chamfer,status\r\nl1,2.9,done\r\n")
    Figure((10, 0.1)).savefig(sweep.folder / "figures/effects.png", dpi=200)
    file = sweep.folder / "report.md"
    if edit == "later":
        file.write_text(file.read_text().replace("3.276", "**3.276**"))
        os.utime(file, (0, file.stat().st_mtime + 60))
    if edit == "appended":
        file.write_text(file.read_text() + "\nL1 looks good.\n")
    before = contents(sweep.folder)
    save_report(sweep, page=False)
    after = contents(sweep.folder)
    assert list(after) == TABLES and [name for name in after if after[name] == before[name]] == ["report.md"] * bool(
        edit
    )
    assert len(caplog.records) == bool(edit)
    assert (sweep.folder / ".report.tex.old").read_bytes() == before["report.tex"]


def change(sweep, kind):
    if kind == "deleted":
        (sweep.runs[-1].folder / "result.json").unlink()
    if kind == "curves":
        (sweep.runs[0].folder / "curves.csv").write_text("step,loss\n1,2\n")
    layouts = {"title": {"title": "Second"}, "baseline": {"baseline": "b"}, "metrics": {"metrics": ["f1"]}}
    return replace(sweep, layout=replace(sweep.layout, **layouts.get(kind, {})))


@pytest.mark.parametrize("page", [True, False])
@pytest.mark.parametrize("kind", ["title", "baseline", "metrics", "deleted", "curves", "general"])
def test_after_a_change_the_files_are_those_of_a_fresh_report(tmp_path, sweep, kind, page):
    before = contents(sweep.folder)
    sweep = change(sweep, kind)
    sweep.save()
    fresh = shutil.copytree(
        sweep.folder, tmp_path / "fresh/sweep", ignore=shutil.ignore_patterns("*report.*", "table.*", "fig*")
    )
    for folder in (sweep.folder, fresh):
        save_report(Sweep.load(folder), page, general=kind == "general")
    after = contents(sweep.folder)
    assert after == contents(fresh) and after.get("report.html") != before["report.html"]
    assert ("report.html" in after, "figures/effects.pdf" in after) == (page, page and kind != "deleted")


def test_an_unchanged_sweep_draws_nothing_whatever_its_files_times(sweep, monkeypatch):
    monkeypatch.setattr(section.Section, "add", lambda *_: pytest.fail("it drew again"))
    times = [(sweep.folder / name).stat().st_mtime_ns for name in TABLES + PAGE]
    (sweep.runs[0].folder / "result.json").touch()
    assert save_report(sweep).page == save_report(sweep, page=False).page == sweep.folder / "report.html"
    assert times == [(sweep.folder / name).stat().st_mtime_ns for name in TABLES + PAGE]


def test_a_sweep_s_file_with_a_baseline_and_a_swept_key_is_reported_and_follows_its_edits(tmp_path):
    file, rows = tmp_path / "mine.yaml", "rows: [{name: a}, {name: b, overrides: [mesh.depth=expected]}]\n"
    words = [
        *TINY[:-1],
        "until=mesh",
        "train.iterations=20",
        "mesh.voxel=0.05,0.06",
        f"sweep={file}",
        f"out={tmp_path}",
    ]

    def report(layout):
        file.write_text(rows + layout)
        said = call("run", *words)
        folder = only_sweep(tmp_path).folder
        lines = csv.DictReader((folder / "report.csv").read_text().splitlines())
        verdicts = {(line["row"], line["baseline"], line["metric"]) for line in lines if line["verdict"]}
        return said, verdicts, (folder / "report.html").read_text()

    def pairs(baseline):
        return {
            (f"{row} mesh.voxel={x}", f"{baseline} mesh.voxel={x}", "psnr_train") for row in "ab" for x in (0.05, 0.06)
        }

    _, verdicts, page = report("title: Before\nbaseline: b\nmetrics: [psnr_train, surfels]")
    assert verdicts == pairs("b") and "Before" in page and "Surfels" in page
    said, verdicts, page = report("title: After\nbaseline: a\nmetrics: [psnr_train]")
    assert verdicts == pairs("a") and "After" in page and "Before" not in page and "Surfels" not in page
    assert "Run 1" not in said
