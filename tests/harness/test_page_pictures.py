import re
import shutil
import sys
from dataclasses import replace

import numpy as np
import pytest
import trimesh
from scipy.io import savemat

from surfel import Benchmark, configure
from surfel.demo import ensure_scene
from surfel.demo.truth import MM_PER_UNIT, ORIGIN_MM
from surfel.harness.report.page import cloud, curves, effects, gallery, grids, views
from surfel.harness.report.page.section import Section
from surfel.harness.store.layout import Layout
from surfel.mesh.mesh import Mesh
from surfel.mesh.tracer import Tracer
from surfel.ply import write_vertices
from surfel.scene import View
from tests.harness import ball
from tests.harness.pages import Page, add_run, plan_sweep
from tests.support import disks, pinhole

SQUARE_CENTRE, SQUARE_REACH = np.array([0.1, 0.2, 0]), 0.15
ALL_KINDS = ["Mesh", "Error", "Render", "Normals"]


@pytest.fixture(autouse=True)
def small(monkeypatch):
    """Small pictures, and no plots."""
    monkeypatch.setattr(views, "PIXELS", 1)
    monkeypatch.setattr(views, "LEAST_WIDTH", 240)
    for module, name in [(effects, "draw"), (curves, "draw_training"), (curves, "draw_precision_and_recall")]:
        monkeypatch.setattr(module, name, lambda section: None)


@pytest.fixture
def figures(monkeypatch):
    """The figures by name, in place of their files."""
    found = {}
    monkeypatch.setattr(Section, "save", lambda self, name, figure, dpi: found.update({name: figure}))
    return found


@pytest.fixture(scope="module")
def flat_root(tmp_path_factory):
    """The built-in teapot, whose truth is now the plane z = 0, observed only where x is under 0.2."""
    root = tmp_path_factory.mktemp("flat")
    truth = shutil.copytree(ensure_scene(configure().data.root, "teapot"), root / "teapot") / "truth"
    plane = np.mgrid[-20:80:0.5, -20:80:0.5, 0:1].reshape(3, -1).T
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


def middle(mask):
    return (np.argwhere(mask).mean(axis=0) + 0.5) / mask.shape


def test_names_stay_text_and_the_page_needs_no_other_file(tmp_path, flat_root):
    scene, rows = "../<u>$^$ #", ["50%_<b>&", "=1+1", r"$\nocommand$", "</script>", '_"{{ x }}']
    root = tmp_path / "data" / "root"
    root.mkdir(parents=True)
    (root / scene).resolve().symlink_to(flat_root / "teapot")
    data = {"scene": scene, "kind": "folder", "root": str(root), "f1_distance": None}
    for index, row in enumerate(rows):
        add_square(add_run(tmp_path, row, name=f"a:#?% '\"{index}", **data))
    add_run(tmp_path, rows[1], scene=scene, seed=1, failure="<img src=x> & more")
    page = Page(tmp_path)

    assert {*rows, "<img src=x> & more"} <= set(page.texts)
    assert {row["name"] for row in page.scenes[scene]["rows"]} == {*rows}
    assert not {"b", "u"} & set(page.tags) and page.tags.count("script") == 3
    assert not re.search(r"https?:|url\(|@import", page.html)
    assert page.addresses and all(address.startswith(("#", "data:")) for address in page.addresses)
    assert all(f'id="{address[1:]}"' in page.html for address in page.addresses if address.startswith("#"))
    assert len(list(tmp_path.glob("figures/grid_*"))) == 2


def test_rows_and_the_truth_are_seen_from_one_camera_and_errors_on_one_scale(tmp_path, flat_root, figures):
    add_square(add_run(tmp_path, "near", seed=0, failure="Killed.", root=str(flat_root)), 9)
    add_square(add_run(tmp_path, "near", 7, seed=2, root=str(flat_root)), 9)
    add_square(add_run(tmp_path, "near", 0.25, seed=1, root=str(flat_root)), 1)
    add_square(add_run(tmp_path, "far", root=str(flat_root), downscale=2), 2.5)
    page = Page(tmp_path)

    scene = page.scenes["teapot"]
    assert scene["error"] == {"white": 1, "whiteIs": "the F1 distance", "unit": "mm"}
    assert scene["rows"][0]["about"] == "seed 1 · Chamfer (mm) 0.250" and len(scene["views"]) == 4
    truth = page.pictures("Truth")[0][..., 0] > 30
    for row, paleness in [("near", 1), ("far", 0.25)]:  # white at 1 mm, and red at 3
        mesh, error, render = (page.pictures(row, kind)[0] for kind in ALL_KINDS[:3])
        on_mesh, observed = mesh[..., 0] > 30, error[..., 0] > 140
        red, green, _ = np.median(error[observed], axis=0)
        assert green / red == pytest.approx(paleness, abs=0.05)
        assert observed.mean() / on_mesh.mean() == pytest.approx(5 / 6, abs=0.07)
        assert middle(render[..., 0] > 128) == pytest.approx(middle(on_mesh), abs=0.01)
        assert truth[on_mesh].all() and truth.sum() / on_mesh.sum() == pytest.approx((100 / 60) ** 2, rel=0.1)
    sheet, bar = figures["grid_teapot"].axes
    assert len(sheet.images) == 2 + 2 * 4 and "near (seed 1)" in [text.get_text() for text in sheet.texts]
    assert (bar.get_xlim(), bar.get_xlabel()) == ((0, 3), "Distance to the truth (mm)")


@pytest.mark.parametrize(
    ("lack", "kinds", "note"),
    [
        ("mesh.ply", ["Render", "Normals"], ""),
        ("surfels.ply", ["Mesh", "Error"], ""),
        ("open3d", ["Render", "Normals"], "needs Open3D"),
        ("truth", ["Mesh", "Render", "Normals"], "No error picture: Scoring needs these missing files"),
        ("data", None, "No pictures of teapot: There is no scene folder"),
    ],
)
def test_only_what_cannot_be_drawn_is_left_out(tmp_path, flat_root, figures, monkeypatch, lack, kinds, note):
    data = {"root": str(tmp_path / "moved" if lack in ("data", "truth") else flat_root)}
    if lack == "truth":
        shutil.copytree(flat_root, data["root"], ignore=shutil.ignore_patterns("truth"))
    if lack == "data":
        data["kind"] = "dtu"  # a built-in scene would be generated again
    if lack == "open3d":
        monkeypatch.setitem(sys.modules, "open3d", None)
    run = add_run(tmp_path, "only", **data)
    add_square(run)
    (run / lack).unlink(missing_ok=True)
    plan_sweep(tmp_path, Layout(views=["3"]))
    page = Page(tmp_path)
    assert note in page.text and ('class="omitted">No' in page.html or "left out<" in page.html) == bool(note)
    assert page.scenes.get("teapot", {}).get("kinds") == kinds


def test_a_damaged_mesh_costs_only_its_own_pictures(tmp_path, flat_root, figures):
    for row in "ab":
        add_square(add_run(tmp_path, row, name=row, root=str(flat_root)))
    (tmp_path / "a/mesh.ply").write_text("ply")
    plan_sweep(tmp_path, Layout(views=["3"]))
    page = Page(tmp_path)
    assert "No mesh picture: a/mesh.ply" in page.text
    drawn = [[page.pictures(row, kind)[0] is not None for kind in ALL_KINDS] for row in "ab"]
    assert drawn == [[False, False, True, True], [True] * 4]


def test_a_capture_far_from_the_origin_is_drawn_from_the_views_that_are_named(tmp_path, figures):
    scene = ball.make_scene(tmp_path / "ball")
    run = ball.make_run(tmp_path / "sweep/a", scene, axes={"row": "a"})
    plan_sweep(run.parent, Layout(views=["5.png", "2", "nowhere"]))
    page = Page(run.parent)
    assert [view["name"] for view in page.scenes["ball"]["views"]] == ["5.png (training)", "2.png (training)"]
    assert "no view nowhere" in page.text and page.scenes["ball"]["kinds"] == ["Mesh", "Render", "Normals"]
    disc = np.pi * (ball.FOCAL * 240 / ball.WIDTH) ** 2 / (ball.DISTANCE**2 - 1)
    assert [(mesh[..., 0] > 20).sum() for mesh in page.pictures("a", "Mesh")] == pytest.approx([disc] * 2, rel=0.03)

    (scene / "truth").mkdir()
    shutil.copy(run / "mesh.ply", scene / "truth")
    (scene / "truth/protocol.yaml").write_text(f"tau: {ball.RADIUS / 100}")
    page.path.unlink()
    page = Page(run.parent)
    assert np.array_equal(page.pictures("Truth"), page.pictures("a", "Mesh"))
    red, _, blue = page.pictures("a", "Error")[0][45, 60]
    assert red < 20 and blue > 180


def test_photos_that_are_stored_on_their_side_stand_up(tmp_path, figures, monkeypatch):
    run = ball.make_run(tmp_path / "sweep/a", ball.make_scene(tmp_path / "ball"), axes={"row": "a"})
    plan_sweep(run.parent, Layout(views=["0"]))
    # As if the photos' tags said that the top is at their right, where the first camera sees the ball's y axis.
    monkeypatch.setattr(Benchmark, "up", lambda self, points: ball.TILT.apply([0, 1, 0]))
    page = Page(run.parent)
    (mesh,), (render,), (photo,) = page.pictures("a", "Mesh"), page.pictures("a", "Render"), page.pictures("Photo")
    assert mesh.shape == (320, 240, 3) and render.shape == photo.shape == (ball.WIDTH, ball.HEIGHT, 3)
    assert middle(render[..., 0] > 150)[1] < 0.4 < 0.6 < middle(render[..., 2] > 150)[1]  # the red top is at the left


def test_a_large_sweep_gives_up_kinds_and_views_but_no_row_or_scene(tmp_path, monkeypatch):
    rows, scenes = "abc", [f"scene{number}" for number in range(gallery.FIGURE_SCENES + 1)]
    most = 3 * (len(rows) + 1) * len(scenes)  # pictures
    monkeypatch.setattr(grids, "draw", lambda *_: None)
    monkeypatch.setattr(gallery, "BUDGET", most * gallery.LEAST_BYTES)
    first = ball.make_run(tmp_path / "run", ball.make_scene(tmp_path / "ball"))
    for scene in scenes:
        (tmp_path / scene).symlink_to("ball")
        for row in rows:
            run = add_run(tmp_path / "sweep", row, scene=scene, kind="folder", root=str(tmp_path), f1_distance=None)
            for name in ("mesh.ply", "surfels.ply"):
                (run / name).symlink_to(first / name)
    page = Page(tmp_path / "sweep")
    assert "left out, to keep the page small" in page.text and list(page.scenes) == scenes
    for scene in page.scenes.values():
        assert scene["kinds"] == ["Mesh"] and len(scene["views"]) == 3
        assert [None not in row["pictures"]["Mesh"] for row in scene["rows"]] == [True] * len(rows)


def test_a_picture_is_drawn_again_only_if_what_it_shows_has_changed(tmp_path, flat_root, figures, monkeypatch):
    casts, cast = [], Tracer.cast
    monkeypatch.setattr(Tracer, "cast", lambda *arguments: casts.append(1) or cast(*arguments))

    def report(title):
        casts.clear()
        plan_sweep(tmp_path, Layout(title=title, views=["3"]))
        return Page(tmp_path).pictures("a", "Error")[0], len(casts)

    add_square(run := add_run(tmp_path, "a", root=str(flat_root)))
    (first, all_casts), (second, no_casts) = report("First"), report("Second")
    assert (all_casts, no_casts) == (3, 0) and np.array_equal(first, second)
    for file in (tmp_path / gallery.CACHE).iterdir():
        file.write_bytes(file.read_bytes()[:-9])
    assert np.array_equal(report("Cut short")[0], first)
    add_square(run, 3)
    raised, count = report("Cut short")
    assert count == 2 and not np.array_equal(raised, first)


@pytest.mark.parametrize("most", [3000, 20_000])
def test_a_scanned_cloud_looks_as_its_surface_does(monkeypatch, most):
    monkeypatch.setattr(cloud, "MAX_POINTS", most)
    sphere = trimesh.creation.icosphere(5).apply_translation([0, 0, 3])
    surface = Mesh(np.array(sphere.vertices), np.array(sphere.faces))
    made = cloud.facets(surface.vertices)
    ours, true = (Tracer(mesh).cast(pinhole(90, 90, 100)) for mesh in (made, surface))
    assert len(made.faces) <= most and ours.mask[true.mask].all() and ours.mask.sum() < 1.04 * true.mask.sum()
    assert np.percentile(np.abs(ours.shades - true.shades)[true.mask], 95) < 0.1


@pytest.mark.parametrize("facing", [1, -1], ids=["room", "object"])
def test_the_views_look_all_round_however_the_photos_crowd_one_side(facing):
    angles = np.radians([*np.linspace(0, 20, 40), *range(30, 360, 15)])
    all_views = []
    for angle in angles:
        pose = trimesh.transformations.rotation_matrix(angle, [0, 1, 0])
        pose[2, 3] = -facing
        all_views.append(View(str(angle), pinhole(8, 6, 8, world_to_camera=pose), None))
    chosen = np.sort([float(view.name) for view in views.spread_views(all_views, 4)])
    assert np.degrees(np.diff(chosen, append=chosen[0] + 2 * np.pi)) == pytest.approx([90] * 4, abs=30)
    assert len(views.spread_views([all_views[0], replace(all_views[0], name="again"), all_views[-1]], 4)) == 2
