import copy
import json
import os
import re
import shutil
import subprocess
import sys
from html.parser import HTMLParser
from urllib.parse import unquote

import numpy as np
import pytest
from matplotlib.text import Text
from scipy.io import savemat

from surfel import configure
from surfel.config.schema import plain
from surfel.demo import ensure_scene
from surfel.demo.truth import MM_PER_UNIT, ORIGIN_MM
from surfel.harness.report.build import save_report
from surfel.harness.report.page import curves, grids
from surfel.harness.report.page.section import MAX_SCENES, Section
from surfel.harness.store.layout import Layout
from surfel.harness.store.result import Result
from surfel.harness.store.sweep import Run, Sweep
from surfel.mesh.mesh import Mesh
from surfel.ply import write_vertices
from tests.harness.sweeps import MEASURED, write_sweep
from tests.support import disks

SQUARE_CENTRE, SQUARE_REACH = np.array([0.1, 0.2, 0]), 0.15


@pytest.fixture(scope="module")
def config():
    return plain(configure())


@pytest.fixture
def add_run(tmp_path, config):
    """Writes a run's result and curves, in the folder `tmp_path`."""

    def add(row, chamfer=1.0, scene="teapot", seed=0, failure=None, name=None, **data):
        folder = tmp_path / (name or f"run{len(list(tmp_path.iterdir())):03}")
        settings = copy.deepcopy(config) | {"seed": seed}
        settings["data"] |= {"scene": scene, **data}
        result = Result(status="failed" if failure else "done", reason=failure, axes={"row": row}, config=settings)
        result.provenance = {"commit": "c0ffee", "overrides": [f"seed={seed}"]}
        if not failure:
            result.protocol = None if data.get("kind") == "folder" else "dtu"
            result.surfels, result.seconds = 100, {"train": 61.5}
            result.metrics = {"chamfer": chamfer}
            result.curves = {"distance": [1, 2], "precision": [0.5, 0.9], "recall": [0.25 * seed, 0.8]}
        result.save(folder)
        (folder / "curves.csv").write_text(f"step,surfels,loss,normal\n50,10,{chamfer},\n100,20,0.1,0.01\n")
        return folder

    return add


@pytest.fixture
def figures(monkeypatch):
    """The figures by name, in place of their files."""
    found = {}
    monkeypatch.setattr(Section, "add", lambda self, name, figure, caption: found.update({name: figure}))
    return found


@pytest.fixture(scope="module")
def flat_root(tmp_path_factory):
    """The built-in teapot, whose truth is now the plane z = 0, observed only where x is under 0.2."""
    root = tmp_path_factory.mktemp("flat")
    truth = shutil.copytree(ensure_scene(configure().data.root, "teapot"), root / "teapot") / "truth"
    plane = np.mgrid[-20:80:0.2, -20:80:0.2, 0:1].reshape(3, -1).T
    write_vertices(truth / "points.ply", ["x", "y", "z"], plane + ORIGIN_MM)
    box = ORIGIN_MM + np.array([[-99.5] * 3, [39.5, 99.5, 99.5]])
    savemat(truth / "ObsMask.mat", {"ObsMask": np.ones((140, 200, 200), bool), "BB": box, "Res": 1.0})
    return root


def add_square(folder, height_mm=0.0):
    """A square mesh above the plane, and one red surfel at its centre."""
    centre = SQUARE_CENTRE + np.array([0, 0, height_mm / MM_PER_UNIT])
    corners = centre + SQUARE_REACH * np.array([[-1, -1, 0], [1, -1, 0], [1, 1, 0], [-1, 1, 0]])
    Mesh(corners, np.array([[0, 1, 2], [0, 2, 3]]), np.zeros((4, 3), np.uint8)).save(folder / "mesh.ply")
    disks(centre, 0.05, 0.99, colors=(1.0, 0.0, 0.0)).save(folder / "surfels.ply")


def plan_sweep(folder, layout, missing=()):
    """Gives the folder a manifest of its results, and of a run of each `missing` row that has none."""
    runs = Sweep.load(folder).runs
    runs += [Run(folder / row, {"row": row}, [f"{row}=1"], runs[0].config, {}, {}, []) for row in missing]
    Sweep(folder, runs, layout).save()


class Page(HTMLParser):
    def __init__(self, folder):
        super().__init__()
        self.tags, self.addresses, self.texts = [], [], []
        self.path = save_report(Sweep.load(folder)).page
        self.html = self.path.read_text(encoding="utf-8")
        self.feed(self.html)
        self.text = " ".join(self.texts)

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.addresses += [value for name, value in attributes if name in ("href", "src")]

    def handle_data(self, data):
        self.texts.append(data.strip())


def texts_in(figure):
    return [text.get_text() for text in figure.findobj(Text)]


def images_in(figure):
    return [image for axes in figure.axes for image in axes.images]


def test_names_stay_text_and_every_link_is_local_and_leads_somewhere(tmp_path, add_run, flat_root):
    scene, rows = "../<u>$^$ #", ["50%_<b>&", "=1+1", r"$\nocommand$", "</script>", '_"{{ x }}']
    root = tmp_path / "data" / "root"
    root.mkdir(parents=True)
    (root / scene).resolve().symlink_to(flat_root / "teapot")
    runs = [
        add_run(row, scene=scene, name=f"a:#?% '\"{index}", kind="folder", root=str(root), f1_distance=None)
        for index, row in enumerate(rows)
    ]
    add_square(runs[2])
    add_run(rows[1], scene=scene, seed=1, failure="<img src=x> & more")
    page = Page(tmp_path)

    assert {*rows, "<img src=x> & more"} <= set(page.texts)
    assert not {"b", "u"} & set(page.tags)
    assert (page.tags.count("script"), page.tags.count("img")) == (1, 4)
    assert not re.search(r"https?:|url\(|@import", page.html)
    files = {tmp_path / unquote(address) for address in page.addresses if not address.startswith(("#", "data:"))}
    assert all(file.is_file() for file in files)
    assert {runs[2] / "mesh.ply", *(tmp_path / "figures").iterdir()} <= files
    assert len(list(tmp_path.glob("figures/grid_*"))) == 2
    assert all(f'id="{address[1:]}"' in page.html for address in page.addresses if address.startswith("#"))


def test_an_archive_gives_the_same_bytes_again_without_torch_open3d_or_pyplot(tmp_path, add_run):
    add_run("a")
    add_run("b", 2)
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


def test_a_sweep_with_no_finished_run_says_why_it_has_no_figures(tmp_path, add_run):
    add_run("a", failure="Out of memory.")
    plan_sweep(tmp_path, Layout(title="Nothing yet"), missing=["later"])
    page = Page(tmp_path)
    assert {"Nothing yet", "Out of memory.", "failed", "missing", "later=1", "commit c0ffee"} <= set(page.texts)
    for start in ("0 of 2 runs done", "No effects", "No pictures", "No precision", "No training curves"):
        assert start in page.text
    assert "img" not in page.tags


def test_effects_show_interval_direction_and_verdict_in_the_colour_of_the_rows_curves(tmp_path, add_run, figures):
    for seed, noise in enumerate([-0.01, 0, 0.01]):
        add_run("_good", 0.5 + noise, seed=seed)
        add_run("base", seed=seed)
        add_run("broken", seed=seed, failure="Killed." if seed else None)
    plan_sweep(tmp_path, Layout(baseline="base"))
    Page(tmp_path)

    axes = figures["effects"].axes[0]
    _, interval, dot = axes.lines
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
        b"step,loss\n50,inf\n",
        b"step,loss\n50,x\n",
        b"\xff\0\n",
    ],
)
def test_curves_are_means_over_finished_seeds_and_a_damaged_file_is_named(tmp_path, add_run, figures, damage):
    add_run("a", 1, seed=0)
    add_run("a", 2, seed=1)
    add_run("a", 9, seed=2, failure="Killed.")
    (add_run("a", seed=3, name="torn") / "curves.csv").write_bytes(damage)
    assert re.search(r"No curve of a on teapot: (Cannot read )?torn/curves.csv", Page(tmp_path).text)
    panels = {axes.get_title(): axes for name in figures for axes in figures[name].axes}
    (loss,) = panels["loss"].lines
    assert loss.get_xydata().tolist() == [[50, 1.5], [100, 0.1]]
    assert panels["recall"].lines[0].get_xydata().tolist() == [[1, pytest.approx(1 / 3)], [2, pytest.approx(0.8)]]


def test_a_large_sweep_draws_only_so_much_and_keeps_its_baseline(tmp_path, add_run, figures):
    rows = [f"row {index}" for index in range(curves.MAX_ROWS + 1)]
    for row in rows:
        for scene in range(MAX_SCENES + 1):
            add_run(row, scene=f"scene{scene}")
    plan_sweep(tmp_path, Layout(baseline=rows[-1]))
    page = Page(tmp_path)
    assert "first 21 of the 22 rows" in page.text and "first 4 of the 5 scenes" in page.text
    assert len(figures["precision_recall"].axes) == 2 * 4
    assert [text.get_text() for text in figures["training"].legends[0].texts] == [rows[-1], *rows[:-2]]


def test_the_grid_shows_known_offsets_on_one_scale_from_one_camera(tmp_path, add_run, flat_root, figures):
    add_square(add_run("near", seed=0, failure="Killed.", root=str(flat_root)), 9)
    add_square(add_run("near", seed=1, root=str(flat_root)), 1)
    add_square(add_run("far", root=str(flat_root)), 2.5)
    Page(tmp_path)

    images = images_in(figures["grid_teapot"])
    assert {"near (seed 1)", "Distance to the truth (mm)"} <= set(texts_in(figures["grid_teapot"]))
    for offset, line in [(1, images[:6]), (2.5, images[6:])]:
        _, render, _, mesh, _, error = (image.get_array() for image in line)
        assert error.compressed() == pytest.approx(offset, abs=0.011)
        assert line[-1].get_clim() == (0, 3)
        on_mesh = mesh[..., 0] > 0
        assert error.count() / on_mesh.sum() == pytest.approx(5 / 6, abs=0.04)  # the share that is observed
        assert np.argwhere(render[..., 0] > 128).mean(0) == pytest.approx(np.argwhere(on_mesh).mean(0), abs=2)


@pytest.mark.parametrize(
    ("lack", "headings", "note"),
    [
        ("mesh.ply", ["Photo", "Render", "Normals"], "No mesh or error picture: the run has no mesh.ply."),
        ("surfels.ply", ["Photo", "Mesh", "Error"], "No render: the run has no surfels.ply."),
        ("open3d", ["Photo", "Render", "Normals"], "needs Open3D"),
        ("truth", ["Photo", "Render", "Normals", "Mesh"], "No error picture: Scoring needs these missing files"),
        ("alignment", ["Photo", "Render", "Normals", "Mesh"], "No error picture: on Tanks and Temples"),
        ("data", [], "No pictures of teapot: There is no scene folder"),
    ],
)
def test_the_grid_leaves_out_only_what_it_cannot_draw(
    tmp_path, add_run, flat_root, figures, monkeypatch, lack, headings, note
):
    data = {"root": str(tmp_path / "moved" if lack in ("data", "truth") else flat_root)}
    if lack == "truth":
        shutil.copytree(flat_root, data["root"], ignore=shutil.ignore_patterns("truth"))
    if lack == "data":
        data["kind"] = "dtu"  # a built-in scene would be generated again
    if lack == "alignment":
        data |= {"kind": "tnt", "f1_distance": None, "tau": 0.01, "sampling": "release"}
    if lack == "open3d":
        monkeypatch.setitem(sys.modules, "open3d", None)
    run = add_run("only", **data)
    add_square(run)
    (run / lack).unlink(missing_ok=True)
    page = Page(tmp_path)
    assert note in page.text and "the sweep has one row" in page.text
    drawn = figures["grid_teapot"].texts[:-1] if "grid_teapot" in figures else []
    assert [text.get_text() for text in drawn] == headings


def test_large_models_end_the_pictures_early(tmp_path, add_run, flat_root, figures, monkeypatch):
    monkeypatch.setattr(grids, "MAX_BYTES", 100)
    for scene in ("teapot", "chair"):
        add_square(add_run("a", scene=scene, root=str(flat_root)))
    assert "No pictures from chair on" in Page(tmp_path).text
    assert [name for name in figures if name.startswith("grid")] == ["grid_teapot"]


def test_no_figure_says_mm_of_a_scene_in_its_own_units(tmp_path, figures):
    scores = {"distance": [1, 2], "precision": [0.5, 0.9], "recall": [0.2, 0.8]}
    lines = [
        (row, scene, 0, {"f1": 0.5, "chamfer": 2}, MEASURED | {"curves": scores}) for row in "ab" for scene in "xy"
    ]
    write_sweep(tmp_path, lines)
    page = Page(tmp_path)
    shown = " ".join([*page.texts[3:], *(text for figure in figures.values() for text in texts_in(figure))])
    assert "distance (scene units)" in shown and "Difference in F1" in shown and not re.search(r"\bmm\b", shown)


CLICKS = """<script>
const table = document.querySelector("table"), seen = {orders: []};
const rows = () => [...table.tBodies[0].rows];
const names = (some) => some.map((row) => row.cells[0].textContent);
for (const column of [1, 1, 1, 0]) {
  table.querySelectorAll("th button")[column].click();
  seen.orders.push(names(rows()));
}
seen.italic = names([...document.querySelectorAll("tr")].filter((row) => getComputedStyle(row).fontStyle == "italic"));
rows().find((row) => row.cells[0].textContent == "nine").querySelector("a").click();
seen.shown = document.querySelector("dialog[open]").innerText;
document.body.textContent = encodeURIComponent(JSON.stringify(seen));
</script>"""


@pytest.mark.skipif(not shutil.which("chromium"), reason="chromium is not on the PATH")
def test_in_a_browser_a_heading_sorts_and_a_cell_opens_its_runs(tmp_path, add_run, figures):
    for seed in (0, 1):
        add_run("ten", 10, "scan24", seed)
        add_run("lost", 1, "scan24", seed, failure="Killed.")
        add_run("nine", 9, "scan24", seed, name=f"nine-{seed}")
        add_run("zero", 0, "scan24", seed)
    plan_sweep(tmp_path, Layout(baseline="ten", published="tab1"))
    driven = tmp_path / "driven.html"
    driven.write_text(Page(tmp_path).html.replace("</body>", f"{CLICKS}</body>"), encoding="utf-8")
    flags = "headless disable-gpu disable-quic no-first-run disable-background-networking disable-component-update"
    flags += " disable-sync dump-dom" + " no-sandbox" * (os.geteuid() == 0)
    command = ["chromium", *(f"--{flag}" for flag in flags.split()), f"--user-data-dir={tmp_path / 'profile'}"]
    dom = subprocess.run([*command, driven.as_uri()], capture_output=True, text=True, check=True, timeout=180).stdout
    seen = json.loads(unquote(re.search(r"<body>(\S+)", dom)[1].partition("<")[0]))

    assert seen["orders"] == [
        ["zero", "nine", "ten", "lost"],
        ["ten", "nine", "zero", "lost"],
        ["nine", "ten", "lost", "zero"],
        ["lost", "nine", "ten", "zero"],
    ]
    assert re.findall(r"(\w+) · scan24 · seed (\d)", seen["shown"]) == [("nine", "0"), ("nine", "1")]
    assert all(fact in seen["shown"] for fact in ("nine-1", "chamfer 9", "train 61.5", "seed=1", "c0ffee"))
    assert seen["italic"] and all(name.endswith("(quoted)") for name in seen["italic"])
