"""The page in Chromium, as a copy that lies alone in a folder."""

import io
import shutil

import numpy as np
import pytest
import trimesh
from PIL import Image

from surfel.harness.report.page import grids
from surfel.harness.report.page.section import Section
from surfel.harness.store.layout import Layout
from surfel.mesh.mesh import Mesh
from tests.harness import ball
from tests.harness.pages import Page, add_run, plan_sweep
from tests.harness.sweeps import write_sweep

pytestmark = pytest.mark.skipif(not shutil.which("chromium"), reason="chromium is not on the PATH")
LAPTOP, PHONE = {"width": 1366, "height": 768}, {"width": 390, "height": 800}


@pytest.fixture(scope="module")
def browser():
    with pytest.importorskip("playwright.sync_api").sync_playwright() as playwright:
        yield (started := playwright.chromium.launch(executable_path=shutil.which("chromium")))
        started.close()


@pytest.fixture
def mailed(browser, tmp_path_factory, monkeypatch):
    monkeypatch.setattr(Section, "add", lambda *_: None)
    monkeypatch.setattr(grids, "draw", lambda *_: None)
    tab, faults = browser.new_page(viewport=LAPTOP, permissions=["clipboard-read", "clipboard-write"]), []
    tab.on("pageerror", lambda error: faults.append(error))
    tab.on("requestfailed", lambda request: faults.append(request))

    def show(folder):
        tab.goto(f"file://{shutil.copy(Page(folder).path, tmp_path_factory.mktemp('inbox'))}")
        return tab

    yield show
    tab.close()
    assert not faults


def table(tab, title):
    return tab.locator("#tables section").filter(has=tab.get_by_role("heading", name=title))


def names(section):
    return section.locator("tbody td:first-child").all_inner_texts()


def test_the_last_of_twelve_rows_is_set_against_the_first_at_800_pixels(tmp_path, mailed):
    """Each row's mesh is a ball of its own size, so a screenshot tells which is shown."""
    ball.make_scene(tmp_path / "ball")
    sphere, radii = (
        trimesh.creation.icosphere(3),
        {f"row {n}": 1 if n == 0 else 0.5 if n == 11 else 0.7 for n in range(12)},
    )
    for row, radius in radii.items():
        run = add_run(tmp_path / "sweep", row, scene="ball", kind="folder", root=str(tmp_path), f1_distance=None)
        Mesh(ball.CENTRE + radius * ball.RADIUS * sphere.vertices, sphere.faces).save(run / "mesh.ply")
    plan_sweep(tmp_path / "sweep", Layout(views=["0", "2"]))
    tab = mailed(tmp_path / "sweep")
    frames = tab.locator("#panes figure:visible > div")

    def radius_in(frame):
        pixels = np.asarray(Image.open(io.BytesIO(frame.screenshot())).convert("L"))[2:-2, 2:-2]
        tangent = np.sqrt((pixels > 20).sum() / np.pi) / (ball.FOCAL * frame.bounding_box()["width"] / ball.WIDTH)
        return round(ball.DISTANCE * np.sin(np.arctan(tangent)), 1)

    assert radius_in(frames) == 1 and (place := frames.bounding_box())["width"] >= 800
    frames.click()
    assert radius_in(frames) == 0.5 and frames.bounding_box() == place
    assert frames.locator("img").evaluate("image => image.naturalWidth") >= 800
    assert tab.locator("#panes figcaption:visible").inner_text().startswith("B: row 11 seed 0")
    tab.keyboard.press("4")
    assert radius_in(frames) == 0  # the photo is black
    tab.locator("#thumbnails").get_by_role("button", name="row 5").click()
    tab.get_by_label("View").select_option(index=1)
    assert radius_in(frames) == 0.7

    tab.set_viewport_size({"width": 1680, "height": 1050})
    tab.get_by_label("Layout").select_option("beside")
    tab.locator("select[name=b]").select_option("row 11")
    assert [radius_in(frames.nth(side)) for side in (0, 1)] == [1, 0.5]
    left, right = (frames.nth(side).bounding_box() for side in (0, 1))
    assert left["y"] == right["y"] and left["width"] == right["width"] >= 800
    for size in ({"width": 1920, "height": 1080}, PHONE):
        tab.set_viewport_size(size)
        assert tab.evaluate("document.documentElement.scrollWidth") == size["width"]


def test_headings_sort_by_value_and_leave_what_is_missing_last(tmp_path, mailed):
    chamfers = {"0.5": 9, "0": 10, "0.25": "Killed.", "1e-3": 0.5, "0.1": 2, "0.05": 3}
    write_sweep(tmp_path, [({"w": weight}, "x", 0, outcome) for weight, outcome in chamfers.items()])
    summary, orders = table(mailed(tmp_path), "Summary"), []
    for column in (0, 1, 1, 1):
        summary.locator("th button").nth(column).click()
        orders.append(" ".join(names(summary)).replace("w=", ""))
    assert orders == [
        "0 1e-3 0.05 0.1 0.25 0.5",
        "1e-3 0.1 0.05 0.5 0 0.25",
        "0 0.5 0.05 0.1 1e-3 0.25",
        " ".join(chamfers),
    ]


def test_a_wide_table_names_its_baseline_and_keeps_each_heading_over_its_column(tmp_path, mailed):
    scans = [f"scan{number}" for number in (24, 37, 40, 55, 63, 65, 69, 83, 97, 105, 106, 110, 114, 118, 122)]
    lines = [(row, scan, seed, 1 + seed) for row in "ab" for scan in scans for seed in (0, 1)]
    write_sweep(tmp_path, lines, Layout(baseline="b", published="tab1"))
    section = table(mailed(tmp_path), "by scene")
    assert names(section)[:2] == ["a", "b baseline"]
    assert section.locator("tr.quoted").first.evaluate("row => getComputedStyle(row).fontStyle") == "italic"
    strays = section.locator(".scroll").evaluate("""(box) => {
      box.scrollIntoView({ block: "center" });
      box.scrollLeft = 150;
      const { left, right } = box.getBoundingClientRect();
      const top = (row) => row.getBoundingClientRect().top;
      const column = (x, row) => document.elementFromPoint(x, top(row) + 9).closest("th, td").cellIndex;
      const [head, line] = box.querySelector("table").rows;
      const places = Array.from({ length: (right - left) / 10 - 2 }, (_, step) => left + 3 + 10 * step);
      return [box.scrollLeft, column(places[0], line), places.filter((x) => column(x, head) !== column(x, line))];
    }""")
    assert strays == [150, 0, []]


def test_a_mean_shows_its_seeds_and_a_run_its_settings_and_latex_is_copied(tmp_path, mailed):
    for scene, seed, chamfer in [("x", 0, 1), ("y", 0, 2), ("x", 1, 3), ("y", 1, 8), ("x", 2, 5)]:
        add_run(tmp_path, "base", 1, scene, seed)
        add_run(tmp_path, "50% <b>", chamfer, scene, seed, overrides=["normal.weight=0.25"])
    add_run(tmp_path, "50% <b>", 1, "y", 2, failure="Killed.")
    tab = mailed(tmp_path)
    summary, dialog = table(tab, "Summary"), tab.locator("dialog")

    summary.get_by_role("link", name="3.500").click()
    assert [line.split() for line in dialog.locator("tr").all_inner_texts()] == [
        ["Seed", "x", "y", "mean"],
        ["0", "1.000", "2.000", "1.500"],
        ["1", "3.000", "8.000", "5.500"],
        ["2", "5.000", "-", "-"],
    ]
    dialog.get_by_text("y · seed 1").click()
    run = dialog.locator("details[open]")
    assert run.locator("dd mark").all_inner_texts() == ["normal.weight=0.25"]
    assert all(fact in run.inner_text() for fact in ("chamfer 8", "train 61.5", "c0ffee", "depth.kind=median"))
    dialog.get_by_role("button", name="Close").click()

    table(tab, "by scene").get_by_role("button", name="Copy LaTeX").click()
    tab.get_by_role("button", name="Copied").wait_for()
    assert tab.evaluate("navigator.clipboard.readText()") == (tmp_path / "tables/chamfer_by_scene.tex").read_text()
    tab.evaluate("delete Navigator.prototype.clipboard")  # as over plain HTTP
    summary.get_by_role("button", name="Copy LaTeX").click()
    assert dialog.locator("textarea").input_value() == (tmp_path / "report.tex").read_text()
