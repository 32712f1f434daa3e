"""The LaTeX, as text and as pdfLaTeX sets it in a two-column article."""

import re
import shutil
import subprocess
from itertools import product

import pytest

from surfel.config.folders import REPORTS
from surfel.harness.report.build import save_report
from surfel.harness.report.summary import by_scene, summary
from surfel.harness.store.layout import Layout
from tests.harness.sweeps import analyse, write_sweep

DTU = [f"scan{number}" for number in (24, 37, 40, 55, 63, 65, 69, 83, 97, 105, 106, 110, 114, 118, 122)]
NAMES = ["50%_<b>&", "=1+1", r"[x] \input{y} $z$ ^~# é|", "*a*", "(b) c--d", 'λ≤Ω "ß" Dvořák 汉 ą \U0001f600']


def bold(table):
    return [line.partition(" & ")[0] for line in table.tex.splitlines() if r"\textbf" in line]


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ({"a": 1.0, "b": 0.5, "c": 0.7}, ["b"]),
        ({"a": 1.0, "b": 0.5004, "c": 0.4996}, ["b", "c"]),
        ({"a": 1.0, "b": 1.0}, []),
        ({"a": 1.0}, []),
        ({"a": {"f1": 0.2}, "b": {"f1": 0.9}}, ["b"]),
        ({"a": 1.0, "b": {"chamfer": 0.5, "completion_discarded": 0.7}}, []),
        ({"a": 1.0, "b": 0.5, "c": "Killed."}, ["b"]),
    ],
)
def test_the_best_is_bold_with_its_ties_unless_it_is_in_doubt(tmp_path, values, expected):
    assert bold(summary(analyse(tmp_path, [(row, "x", 0, value) for row, value in values.items()]))) == expected


def test_a_table_has_a_label_arrows_and_true_signs_and_nothing_for_planning(tmp_path):
    def figures(shift, seed):
        return {"chamfer": 1 + shift * (1 + seed / 100), "f1": 0.5, "mine": -2e-6, "surfels": 9}

    lines = [(row, x, n, figures(shift, n)) for row, shift in [("a-1", 0), ("b", -0.5)] for x in "xy" for n in range(3)]
    folder = tmp_path / "my_idea-1f3a9c02"
    save_report(write_sweep(folder, lines, Layout(tex_names={"b": r"$\beta$"})), page=False)
    files = {file.stem: file.read_text() for file in folder.rglob("*.tex")}
    labels = {name: re.findall(r"\\label\{(.*)\}", text) for name, text in files.items()}
    assert labels["report"] == ["tab:my-idea"] and labels["f1_by_scene"] == ["tab:my-idea-f1-by-scene"]
    assert all(text.count(r"\caption") == 1 and not re.search("1f3a9c02|needed", text) for text in files.values())
    assert r"Method & Chamfer (mm) $\downarrow$ & F1 $\uparrow$ & Surfels & mine & $\Delta$" in files["report"]
    assert all(text in files["report"] for text in ("a-1 &", r"$\beta$ &", "$-$0.505 [$-$", r"$-$2${\times}10^{-6}$"))


def test_swept_keys_get_a_column_each(tmp_path):
    lines = [({"dist": dist, "shift": shift}, "x", 0, 1.0) for dist, shift in product(["ndc_sq", "l1"], ["-1", "1"])]
    tex = summary(analyse(tmp_path, lines)).tex
    assert "dist & shift & Chamfer" in tex and r"ndc\_sq & $-$1 & 1.000" in tex and r"\begin{table}" in tex


def wide(scenes):
    return [
        (row, scene, n, 1 + n / 7) for row in ("2DGS-30k with a long name", "b") for scene in scenes for n in (0, 1)
    ]


def test_dtu_s_scans_fit_one_block_and_more_scenes_go_on_in_others(tmp_path):
    dtu, many = (next(by_scene(analyse(tmp_path, wide(x)))).tex for x in (DTU, [f"scene{n}" for n in range(30)]))
    assert dtu.count(r"\toprule") == 1 and "Method & 24 & 37" in dtu and r"\pm" not in dtu
    assert many.count(r"\toprule") > 1 and many.count("1.071") == 2 * 31


@pytest.mark.skipif(not (shutil.which("pdflatex") and shutil.which("pdftotext")), reason="needs LaTeX and poppler")
def test_it_compiles_in_two_columns_and_names_stay_text(tmp_path):
    def compile_(body):
        preamble = r"\documentclass[twocolumn]{article}\usepackage[T1]{fontenc}\usepackage{booktabs,graphicx}"
        (tmp_path / "paper.tex").write_text(f"{preamble}\\begin{{document}}\n{body}\\end{{document}}")
        command = ["pdflatex", "-halt-on-error", "paper.tex"]
        return subprocess.run(command, cwd=tmp_path, stdin=subprocess.DEVNULL).returncode == 0

    if not compile_(r"a \textit{b} \textbackslash{} $\pm$"):
        pytest.skip("this LaTeX lacks booktabs, graphicx or the T1 fonts")
    lines = [(name, "a_b", n, {"chamfer": 1 + n, name: 2} if n < 2 else name) for name in NAMES for n in range(3)]
    save_report(write_sweep(tmp_path / "names", lines, Layout(title=NAMES[2])), page=False)
    save_report(write_sweep(tmp_path / "wide", wide(DTU), Layout(tex_names={"b": r"\emph{Ours}"})), page=False)
    files = [*tmp_path.glob("*/**/*.tex"), *REPORTS.glob("*/report.tex")]
    assert compile_("\\clearpage\n".join(file.read_text() for file in files))
    assert not re.search("Overfull|multiply", (tmp_path / "paper.log").read_text(errors="replace"))
    printed = subprocess.check_output(["pdftotext", "-layout", tmp_path / "paper.pdf", "-"], text=True)
    assert all(text in printed for text in ("50%_<b>&", "=1+1", r"[x] \input{y} $z$", "*a*", "(b) c--d", "Ours"))
