"""Tables from result files alone."""

import csv
import shutil
import subprocess

import pytest

from surfel.harness.config import plain
from surfel.harness.plan.compose import plan, plan_one
from surfel.harness.plan.groups import REPORTS, SWEEPS, yaml_names
from surfel.harness.report.analysis import Analysis
from surfel.harness.report.formats import save_tables
from surfel.harness.report.published import quotations
from surfel.harness.report.tables import tables
from surfel.harness.store.layout import Layout
from surfel.harness.store.metrics import METRICS
from surfel.harness.store.result import Result
from surfel.harness.store.sweep import Run, Sweep
from tests.harness.commands import TINY, call

CONFIG = plain(plan_one(["data=dtu", "data.root=/dtu", "data.scene=scan24"]))
DTU = [f"scan{number}" for number in (24, 37, 40, 55, 63, 65, 69, 83, 97, 105, 106, 110, 114, 118, 122)]


def sweep(folder, lines, layout=None):
    """Each line is a row, scene, seed, a Chamfer distance or None (missing) or a reason, and then changes."""
    runs = []
    for number, (row, scene, seed, value, *changes) in enumerate(lines):
        config = CONFIG | {"seed": seed, "data": CONFIG["data"] | {"scene": scene}}
        runs.append(Run(folder / str(number), {"row": row}, [], config, {}, {}, []))
        fields = {
            "axes": {"row": row},
            "config": config,
            "protocol": "dtu",
            "provenance": {"stages": {"train": {"code": "a"}}},
        }
        if isinstance(value, str):
            Result(status="failed", reason=value, **fields).save(runs[-1].folder)
        elif value is not None:
            Result(status="done", metrics={"chamfer": value}, **fields | dict(*changes)).save(runs[-1].folder)
    Sweep(folder, runs, layout or Layout()).save()
    return Analysis(folder)


def texts(table):
    return {line.cells[0].text: [cell.text for cell in line.cells[1:]] for line in table.lines}


def test_unpaired_seeds_give_mean_sd_and_n_and_no_winner(tmp_path):
    values = {"a": {0: 0.78, 1: 0.80, 2: 0.82}, "b": {3: 0.77, 4: 0.79, 5: 0.81}}
    analysis = sweep(tmp_path, [(row, "scan24", seed, value) for row in values for seed, value in values[row].items()])
    found = texts(tables(analysis)[0])
    assert found["a"][:2] == ["0.800 ± 0.020", "3"] and found["b"][:2] == ["0.790 ± 0.020", "3"]
    assert found["b"][2].startswith("-0.010 [") and found["b"][3] == "not resolved" and int(found["b"][4]) > 30


def test_verdicts_follow_the_metric_s_direction_and_say_what_they_are_about(tmp_path):
    shifts = {"base": 0, "lower": -0.1, "higher": 0.1}
    lines = [
        (row, scene, seed, 1 + place + shift * (1 + 0.01 * seed + 0.02 * place))
        for row, shift in shifts.items()
        for place, scene in enumerate(DTU[:3])
        for seed in range(3)
    ]
    analysis = sweep(tmp_path, lines)
    assert [analysis.verdict(row) for row in shifts] == ["baseline", "better", "worse"]
    assert "about these scenes" in " ".join(tables(analysis)[0].notes)
    assert "verdicts are about scenes in general" in " ".join(tables(Analysis(tmp_path, "scenes in general"))[0].notes)


@pytest.mark.parametrize("absent", [None, "It ran out of memory."])
def test_14_of_15_scans_give_no_mean_and_no_verdict(tmp_path, absent):
    lines = [(row, scene, 0, absent if (row, scene) == ("b", "scan97") else 1.0) for row in "ab" for scene in DTU]
    summary, by_scene, unfinished = map(texts, tables(sweep(tmp_path, lines)))
    assert (summary["a"][0], summary["b"][0], summary["b"][3]) == ("1.000", "- †", "incomplete")
    assert by_scene["b"].count("1.000") == 14 and by_scene["b"][-1] == "- †"
    assert unfinished["b"] == ["scan97", "0", "failed" if absent else "missing", absent or ""]


def test_a_missing_seed_marks_the_mean(tmp_path):
    lines = [
        ("a", scene, seed, None if (scene, seed) == ("scan37", 1) else 1.0 + seed)
        for scene in DTU[:2]
        for seed in range(3)
    ]
    assert texts(tables(sweep(tmp_path, lines))[0])["a"] == ["2.000 ± 1.414 †", "2"]


@pytest.mark.parametrize("change", [{"protocol": "tnt/release"}, {"provenance": {"stages": {"train": {"code": "b"}}}}])
def test_another_protocol_or_code_never_shares_a_column_unmarked(tmp_path, change):
    lines = [(row, "scan24", seed, 1.0 + seed, change if row == "c" else {}) for row in "abc" for seed in range(2)]
    summary = tables(sweep(tmp_path, lines))[0]
    assert ["‡" in cells[0] for cells in texts(summary).values()] == [False, False, True]
    assert texts(summary)["c"][3] == "mixed versions" and any(note.startswith("‡") for note in summary.notes)


def test_published_figures_stand_beside_ours_only_for_the_same_data_and_protocol(tmp_path):
    def quoted(scenes, *overrides):
        layout = plan(["sweep=table1", "data.root=/dtu", "seed=0", "data.scene=scan24", *overrides]).layout
        found = tables(sweep(tmp_path, [("2DGS-30k", scene, 0, 1.0) for scene in scenes], layout))
        return {name: cells for name, cells in texts(found[-1]).items() if "quoted" in name}, " ".join(found[0].notes)

    everything, notes = quoted(DTU, "cluster=slurm")
    assert list(everything)[:2] == ["paper: 2DGS-30k (quoted)", "release (quoted)"] and "arXiv 2403.17888v3" in notes
    assert [everything[name][-1] for name in list(everything)[:2]] == ["0.80", "0.74"]
    assert quoted(["scan24", "scan901"])[0]["paper: 2DGS-30k (quoted)"] == ["0.48", "", ""]
    assert quoted(["scan901"])[0] == quoted(DTU, "data=demo")[0] == {}
    nothing, notes = quoted(DTU, "data.downscale=4")
    assert nothing == {} and "data.downscale" in notes


@pytest.mark.parametrize(
    "name", [name for name in yaml_names(SWEEPS) if name.startswith(("table", "paper")) and name != "table8"]
)
def test_each_published_row_that_a_sweep_names_exists(name):
    runs, _, layout = plan([f"sweep={name}", "data.root=/data", "seed=0"])
    found = quotations(layout, list({run.settings.data.scene for run in runs}))
    assert {quotation.after for quotation in found} >= {*layout.published_rows, layout.release_row} - {None} != set()
    assert all(any(metric == METRICS[layout.metrics[0]].published_as for _, metric in each.values) for each in found)


NAMES = ["50%_<b>&", "=1+1", r"[x] \input{y} $z$ ^~# é|", "*a*"]


def test_names_stay_text_in_markdown_and_csv(tmp_path):
    save_tables(sweep(tmp_path, [(name, "@scene", 0, 1.0) for name in NAMES]))
    markdown = (tmp_path / "report.md").read_text()
    assert r"50%\_\<b\>\&" in markdown and r"\*a\*" in markdown and r"é\|" in markdown
    lines = list(csv.DictReader((tmp_path / "report.csv").read_text().splitlines()))
    assert [line["row"] for line in lines[::2]] == [NAMES[0], "'=1+1", *NAMES[2:]] and lines[0]["scene"] == "'@scene"


@pytest.mark.skipif(not (shutil.which("pdflatex") and shutil.which("pdftotext")), reason="needs LaTeX and poppler")
def test_the_latex_compiles_and_names_stay_text(tmp_path):
    save_tables(
        sweep(tmp_path, [(name, "a_b", seed, 1.0 + seed if seed < 2 else name) for name in NAMES for seed in range(3)])
    )
    sources = "\\clearpage\n".join(
        file.read_text() for file in [tmp_path / "report.tex", *REPORTS.glob("*/report.tex")]
    )
    preamble = r"\documentclass{article}\usepackage[T1]{fontenc}\usepackage{lmodern,booktabs,graphicx}"
    (tmp_path / "paper.tex").write_text(f"{preamble}\\begin{{document}}\n{sources}\\end{{document}}")
    subprocess.run(["pdflatex", "-halt-on-error", "paper.tex"], cwd=tmp_path, check=True, stdin=subprocess.DEVNULL)
    printed = subprocess.check_output(["pdftotext", "-layout", tmp_path / "paper.pdf", "-"], text=True)
    assert all(text in printed for text in ("50%_<b>&", "=1+1", r"[x] \input{y} $z$", "*a*"))


def test_the_committed_tables_are_rebuilt_byte_for_byte(tmp_path):
    committed = sorted(file for suffix in ("md", "csv", "tex") for file in REPORTS.glob(f"*/report.{suffix}"))
    shutil.copytree(REPORTS, tmp_path / "reports", ignore=shutil.ignore_patterns("report.*", "figures"))
    call("report", "--no-page", cwd=tmp_path)
    assert len(committed) == 3 * len(list(REPORTS.glob("*/sweep.json"))) > 0
    for file in committed:
        assert (tmp_path / file.relative_to(REPORTS.parent)).read_bytes() == file.read_bytes(), file


def test_an_archive_gives_the_same_tables_and_names_no_path(tmp_path):
    call("run", *TINY, "train.iterations=5", "seed=0,1", "dist=none,l1", "cluster.cpu_jobs=2", cwd=tmp_path)
    call("report", "--no-page", cwd=tmp_path)
    (original,) = tmp_path.glob("runs/*/report.csv")
    call("report", original.parent, "--archive", tmp_path / "kept", "--no-page")
    assert (tmp_path / "kept/report.csv").read_bytes() == original.read_bytes()
    files = [file for file in (tmp_path / "kept").rglob("*") if file.is_file()]
    assert len(files) == 12 and not any(tmp_path.parent.name in file.read_text() for file in files)
    assert "exists" in call("report", original.parent, "--archive", tmp_path / "kept", status=1)
