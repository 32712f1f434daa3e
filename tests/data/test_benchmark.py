import shutil
import subprocess
import sys
from dataclasses import fields, replace
from importlib import import_module

import numpy as np
import pytest
import torch
from PIL import Image

from surfel import SurfelError
from surfel.data.benchmark import Benchmark
from surfel.data.load import load_capture, load_scene
from surfel.files import cache_folder
from surfel.frame import SceneFrame
from surfel.mesh.mesh import Mesh
from surfel.scene import Scene, View
from surfel.settings import Data
from surfel.sfm import tasks
from tests.data.captures import look, on_ball

pytestmark = pytest.mark.usefixtures("without_pycolmap")
CORNERS = np.array([[0, -1, -1], [0, 1, -1], [0, 1, 1], [0, -1, 1]], float)
WALL = Mesh(CORNERS, np.array([[0, 1, 2], [0, 2, 3]]), np.zeros((4, 3), np.uint8))


def settings(kind, root, **keys):
    unset = dict.fromkeys(field.name for field in fields(Data) if field.name not in ("scenes", "options"))
    return Data(**unset | {"kind": kind, "root": root, "lpips": False} | keys)


def part(kind, root, **keys):
    return import_module(f"surfel.plugins.data.{kind}").Benchmark(settings(kind, root, **keys))


def with_truth(folder, protocol=b"tau: 0.05"):
    (folder / "truth").mkdir(parents=True)
    WALL.save(folder / "truth/mesh.ply")
    if protocol is not None:
        (folder / "truth/protocol.yaml").write_bytes(protocol)
    return folder


def test_photos_are_decoded_when_first_read(ball, tmp_path):
    file = ball.as_colmap(tmp_path) / "images/03.png"
    file.write_bytes(file.read_bytes()[:200])
    scene = part("m360", tmp_path).load()
    assert (scene.views[0].image.numpy() == ball.photos[0]).all() and scene.views[0].mask is None
    assert replace(scene.views[0], name="other").image is scene.views[0].image
    with pytest.raises(SurfelError, match=r"03\.png"):
        scene.decode()


def test_a_digest_follows_the_scene_as_loaded_and_not_its_files(ball, tmp_path):
    scene = part("m360", ball.as_colmap(tmp_path / "a"), holdout=3).load()
    Image.fromarray(ball.photos[0]).save(ball.as_colmap(tmp_path / "b") / "images/00.png", compress_level=0)
    assert scene.digest() == load_scene(tmp_path / "b", 1, holdout=3).digest()

    first, *rest = scene.views
    edits = {
        "name": "x",
        "camera": rest[0].camera,
        "image": first.image.flip(0),
        "mask": torch.ones(48, 64, dtype=torch.bool),
        "warp": replace(first.warp, orientation=3),
    }
    changes = {
        "views": scene.views[::-1],
        "points": scene.points + 1,
        "point_colors": scene.point_colors + 1,
        "test_views": scene.test_views[:1],
        "frame": SceneFrame(scale=2),
        "is_object": True,
        "extent_limits": (0, 5),
        "poses": "found",
        "ignores_masked": True,
    }
    assert {*edits} == {each.name for each in fields(View)} and {*changes} == {each.name for each in fields(Scene)}
    others = [replace(scene, views=(replace(first, **{key: value}), *rest)) for key, value in edits.items()]
    others += [replace(scene, **{key: value}) for key, value in changes.items()]
    assert len({each.digest() for each in [scene, *others]}) == len(others) + 1


def test_a_users_class_depends_on_every_file_that_it_might_read(ball, tmp_path):
    class Mine(Benchmark):
        def score(self, mesh):
            return {"faces": len(mesh.faces)}

    class OwnLoader(Mine):
        def load(self, background=(0, 0, 0)):
            return load_scene(self.folder, 2)

    folder, truth = ball.as_colmap(tmp_path / "scene"), with_truth(tmp_path / "elsewhere")
    (folder / "linked").symlink_to(truth)
    (folder / "loop").symlink_to(folder)
    data = settings("mine", folder, truth=truth)
    assert (Benchmark(data).protocol, Mine(data).protocol) == (None, "mine")
    assert len(Mine(data).files()) == 6 + 3 + 2 and folder / "linked/truth/mesh.ply" in Mine(data).files()
    assert {*Mine(data).truth_files()} == {*Mine(data).files(), *truth.rglob("*.*")}
    assert (Mine(data).photo_size(), OwnLoader(data).photo_size()) == ((64, 48), (32, 24))
    (folder / "images/02.png").unlink()
    assert len(OwnLoader(data).files()) == 10
    with pytest.raises(SurfelError, match=r"lacks:\n.*02\.png"):
        Mine(data).files()


@pytest.mark.parametrize(
    ("kind", "used"),
    [
        ("demo", "f1_distance"), ("dtu", "truth f1_distance"), ("tnt", "truth tau sampling"), ("m360", ""),
        ("blender", ""), ("folder", "truth tau object"),
    ],
)  # fmt: skip
def test_a_key_that_would_be_ignored_is_refused(tmp_path, kind, used):
    keys = {"truth": tmp_path, "f1_distance": 1, "tau": 1, "sampling": "release", "object": False}
    part(kind, tmp_path, **{key: keys.pop(key) for key in used.split()}).check()
    for key, value in keys.items():
        with pytest.raises(SurfelError, match=f"data={kind} does not use data.{key}"):
            part(kind, tmp_path, **{key: value}).check()


def test_missing_scenes_and_truth_say_where_they_are_published(tmp_path):
    with pytest.raises(SurfelError, match=r"no scene folder.*\n.*jonbarron"):
        part("m360", tmp_path, scene="garden").files()
    with pytest.raises(SurfelError, match="no ground-truth surface"):
        part("m360", tmp_path).truth_files()
    with pytest.raises(SurfelError, match=r"stl024_total\.ply"):
        part("dtu", tmp_path, scene="scan24").truth_files()


def test_planning_imports_no_torch(ball, tmp_path, pytestconfig):
    script = (
        "import sys, pathlib, importlib\n"
        "from surfel.settings import Data\n"
        "for kind, scene in [('folder', 'a'), ('m360', 'a'), ('demo', 'teapot'), ('tnt', 'a'), ('blender', 'a')]:\n"
        "    root = pathlib.Path(sys.argv[2 if kind == 'demo' else 1])\n"
        "    data = Data(kind, root, scene, f1_distance=1)\n"
        "    part = importlib.import_module(f'surfel.plugins.data.{kind}').Benchmark(data)\n"
        "    part.scenes(), part.prepare(False), part.files(), part.photo_size(), part.poses()\n"
        "    assert kind not in ('folder', 'demo') or part.truth_files()\n"
        "assert 'torch' not in sys.modules"
    )
    with_truth(ball.as_colmap(tmp_path / "a"))
    command = [sys.executable, "-c", script, tmp_path, cache_folder() / "demo"]
    subprocess.run(command, check=True, cwd=pytestconfig.rootpath)


def test_a_dry_run_finds_nothing_and_says_so(ball, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    folders = ball.as_colmap(tmp_path / "a"), ball.as_transforms(tmp_path / "b"), ball.save_photos(tmp_path / "c")
    assert part("folder", folders[1]).prepare(dry_run=True)  # without pycolmap, the random start is final
    monkeypatch.setattr(tasks, "is_available", lambda: True)
    assert [part("folder", folder).prepare(dry_run=True) for folder in folders] == [True, False, False]
    assert part("folder", folders[2], downscale=2).photo_size() == (32, 24)
    assert len(part("folder", folders[2]).files()) == 6
    assert not (tmp_path / "cache/surfel/captures").exists()


def test_all_scenes_are_the_captures_under_the_root(ball, tmp_path):
    with_truth(ball.as_colmap(tmp_path / "posed"))
    ball.save_photos(tmp_path / "bare")
    ball.save_photos(tmp_path / "truth")
    (ball.as_colmap(tmp_path / "broken") / "sparse/0/images.txt").write_text("?")
    (tmp_path / "runs").mkdir()
    for name in ("notes.json", "README.md", "bare/raw.dng"):
        (tmp_path / name).touch()
    assert part("folder", tmp_path).scenes() == ["bare", "broken", "posed"]
    ball.save_photos(tmp_path)
    assert part("folder", tmp_path).scenes() == ["bare", "broken", "posed"]
    assert not any(part("folder", tmp_path / name).scenes() for name in ("bare", "broken", "posed"))
    assert part("dtu", tmp_path, scenes=("scan24",)).scenes() == ["scan24"]


def test_a_measured_scene_is_scored_at_any_training_size_and_split(ball, tmp_path):
    plain = part("folder", ball.as_colmap(tmp_path / "a"))
    assert (plain.protocol, plain.threshold) == (None, None)
    files = plain.files()
    ball.save_photos(with_truth(tmp_path / "a") / "truth")
    measured = part("folder", tmp_path, scene="a", downscale=4, holdout=2)
    assert (measured.protocol, measured.threshold, measured.files()) == ("measured", 0.05, files)
    names = {file.name for file in measured.truth_files()}
    assert names >= {"mesh.ply", "protocol.yaml", "cameras.txt", "images.txt"}
    metrics = measured.score(replace(WALL, vertices=WALL.vertices + np.array([0.02, 0, 0]))).metrics
    assert metrics["f1"] == 1 and metrics["chamfer"] == pytest.approx(0.02, rel=1e-3)
    points = np.random.default_rng(0).uniform(-1.5, 1.5, (500, 3))
    np.testing.assert_array_equal(measured.distances(points), part("folder", tmp_path / "a").distances(points))
    np.testing.assert_allclose(measured.distances(np.array([[0.1, 0, 0], [0, 0, 9]])), [0.1, np.nan], rtol=1e-5)
    with pytest.raises(SurfelError, match="tau is 50"):
        part("folder", tmp_path / "a", tau=50).check_truth()


@pytest.mark.parametrize(
    "text",
    [b"tau: 5e-3", b"\xef\xbb\xbftau: 0.005\r\n", b"# m\nname: x\ntau: '.005' # 5 mm\n", "tau: 5E-3".encode("utf-16")],
)
def test_tau_is_read_as_people_save_it(tmp_path, text):
    assert part("folder", with_truth(tmp_path, text)).threshold == 0.005


@pytest.mark.parametrize(
    "text", [b"", b"tau: 5 mm", b"tau: 0,005", b"tau: -1", b"tau: .inf", b"tau: [1]", b"tau: 1\ntau: 2", b"tau=1", b"["]
)
def test_a_tau_that_is_no_distance_is_refused_unless_it_is_overridden(ball, tmp_path, text):
    with_truth(ball.as_colmap(tmp_path), text)
    with pytest.raises(SurfelError, match=r"protocol\.yaml must give"):
        part("folder", tmp_path).truth_files()
    assert part("folder", tmp_path, tau=0.1).threshold == 0.1


@pytest.mark.parametrize(
    ("place", "given"),
    [("x.ply", "x.ply"), ("mesh.ply", "."), ("a/mesh.ply", "."), ("a/truth/mesh.ply", "."), ("a.ply", ".")],
)
def test_another_reference_may_be_a_file_a_folder_or_a_folder_of_scenes(ball, tmp_path, place, given):
    with_truth(ball.as_colmap(tmp_path / "a"))
    file = tmp_path / "other" / place
    WALL.save(file)
    measured = part("folder", tmp_path, scene="a", truth=tmp_path / "other" / given)
    assert (measured.truth_files()[0], measured.threshold) == (file, 0.05)
    file.with_name("protocol.yaml").write_text("tau: 0.02")
    assert type(measured)(measured.data).threshold == 0.02


def test_a_score_that_cannot_be_had_is_refused_before_training(ball, tmp_path):
    def refused(name, cause, **keys):
        measured = part("folder", tmp_path / name, **keys)
        assert measured.protocol == "measured"
        with pytest.raises(SurfelError, match=cause):
            measured.truth_files()

    ball.as_colmap(tmp_path / "a")
    refused("a", "no reference mesh", tau=0.1)
    refused("a", r"no reference mesh .*typo\.ply", truth=tmp_path / "typo.ply")
    with_truth(tmp_path / "a", None)
    refused("a", r"set data\.tau")
    (tmp_path / "a/truth/mesh.ply").write_text("ply")
    refused("a", r"mesh\.ply", tau=0.1)
    with_truth(ball.as_transforms(tmp_path / "c"), None)
    refused("c/transforms.json", r"set data\.tau")
    with_truth(ball.save_photos(tmp_path / "b"))
    refused("b", "has no poses")


@pytest.mark.parametrize(
    ("scale", "offset", "cause"),
    [(1e-6, 0, "hides"), (1e-3, 0, "hides"), (0.07, 0, "hides"), (1e3, 0, "beyond"), (1, 1e6, "float32")],
)
def test_a_benchmark_at_an_absurd_scale_is_refused_and_the_remedy_works(ball, tmp_path, scale, offset, cause):
    ball.moved(scale, offset).as_colmap(tmp_path)
    with pytest.raises(SurfelError, match=f"{cause}.*data=folder"):
        part("dtu", tmp_path).load()
    assert len(part("folder", tmp_path).load().views) == 6


@pytest.mark.parametrize(("scale", "cause"), [(1e-3, "hides"), (0.2, None), (1, None), (100, None), (1e3, "beyond")])
def test_with_random_starting_points_the_cameras_give_the_scale(ball, tmp_path, scale, cause):
    ball.moved(scale, 0).as_transforms(tmp_path)
    for split in ("train", "test"):
        shutil.copy(tmp_path / "transforms.json", tmp_path / f"transforms_{split}.json")
    if cause:
        with pytest.raises(SurfelError, match=cause):
            part("blender", tmp_path).load()
    else:
        assert len(part("blender", tmp_path).load().points) == 100_000


@pytest.mark.parametrize("count", [0, 900])
@pytest.mark.parametrize("turn", [0, 0.2])
@pytest.mark.parametrize(("place", "decimals"), [((3, 1, 2), 17), ((3, 1, 2), 4), ((0, 0, 0), 17)])
def test_photos_from_one_place_are_refused(ball, tmp_path, count, turn, place, decimals):
    place = np.array(place, float)
    poses = [look(place, place - (np.cos(turn * index), np.sin(turn * index), 0.3)) for index in range(6)]
    replace(ball, poses=np.round(poses, decimals), points=9 * on_ball(count)).as_colmap(tmp_path)
    for load in [part("folder", tmp_path).load, lambda: load_capture(tmp_path)] + [part("dtu", tmp_path).load] * bool(
        count
    ):
        with pytest.raises(SurfelError, match=r"one place.*move the camera"):
            load()


def test_the_releases_mesh_gets_the_releases_scores(shared):
    mesh = Mesh.load(shared / "release/scan901/mesh.ply")
    dtu = part("dtu", shared / "data/dtu", scene="scan901", f1_distance=1)
    assert dtu.score(mesh).metrics["chamfer"] == pytest.approx(1.402, abs=0.005)
    distances = dtu.distances(mesh.vertices[::50])
    assert 0.5 < np.nanmedian(distances) < 1.299 and np.nanmax(distances) <= 20
    keys = {"scene": "Tabletop", "truth": shared / "data/tnt/truth", "sampling": "benchmark"}
    with pytest.raises(SurfelError, match=r"needs data\.tau"):
        part("tnt", shared / "data/tnt/scenes", **keys).truth_files()
    tnt = part("tnt", shared / "data/tnt/scenes", tau=0.005, **keys)
    assert tnt.protocol == "tnt/benchmark" and tnt.score(mesh).metrics["f1"] == pytest.approx(0.5455, abs=0.005)


def test_a_real_reference_moved_by_tau_gets_its_known_score(shared):
    assert part("folder", shared / "data/measured").scenes() == ["fountain", "redkitchen", "sokrates"]
    fountain = part("folder", shared / "data/measured", scene="fountain")
    mesh = Mesh.load(fountain.truth_files()[0])
    moved = replace(mesh, vertices=mesh.vertices + fountain.threshold)
    assert fountain.score(moved).metrics["f1"] == pytest.approx(0.764, abs=0.005)
