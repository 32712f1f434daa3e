import shutil
import subprocess
import sys

import av
import numpy as np
import open3d
import pytest
import trimesh
from PIL import ExifTags, Image

from surfel import SurfelError
from surfel.harness.cli import VERBS
from surfel.harness.verbs.export import main
from tests.harness.ball import BLUE, CENTRE, DISTANCE, FOCAL, HEIGHT, RADIUS, RED, UP, WIDTH, make_run, make_scene
from tests.harness.commands import BENCH


@pytest.fixture(scope="module")
def scene(tmp_path_factory):
    return make_scene(tmp_path_factory.mktemp("scène"))


@pytest.fixture
def run(tmp_path, scene):
    return make_run(tmp_path / "runs/sweep/run", scene)


def export(*arguments):
    main(list(map(str, arguments)))


def exported(run):
    return sorted(file.name for file in (run / "export").iterdir())


def frames(file):
    with av.open(file) as video:
        return np.stack([frame.to_ndarray(format="rgb24") for frame in video.decode(video=0)]).astype(int)


def imported(*arguments):
    process = subprocess.run([sys.executable, "-X", "importtime", *arguments], capture_output=True, text=True)
    assert process.returncode == 0, process.stderr[-2000:]
    return {line.rpartition("|")[2].strip() for line in process.stderr.splitlines()}


@pytest.mark.parametrize("verb", VERBS)
def test_help_waits_for_no_heavy_module(verb):
    modules = imported(BENCH / f"{verb}.py", "--help")
    assert "argparse" in modules
    assert not modules & {"torch", "open3d", "viser", "av", "trimesh", "numpy", "hydra", "pandas", "wandb"}


def test_a_mesh_and_splats_wait_for_neither_torch_nor_open3d(run, tmp_path):
    modules = imported(BENCH / "export.py", run, "--mesh", tmp_path / "a.glb", "--splats", tmp_path / "a.ply")
    assert "trimesh" in modules and not modules & {"torch", "open3d"}


def test_by_default_it_writes_an_upright_glb_splats_and_a_video(run, tmp_path, capsys):
    own = {file: file.read_bytes() for file in run.iterdir()}
    export(tmp_path / "runs", "--frames", 6, "--size", 2 * WIDTH)
    assert exported(run) == ["mesh.glb", "splats.ply", "turntable.mp4"]
    assert own == {file: file.read_bytes() for file in own} and "orbit" in capsys.readouterr().out

    heights = trimesh.load(run / "export/mesh.glb").to_geometry().vertices[:, 1]
    own_heights = (trimesh.load(run / "mesh.ply", process=False).vertices - CENTRE) @ UP
    assert np.abs(heights - heights.mean() - own_heights).max() < 0.01 * RADIUS

    colour, shaded = np.split(frames(run / "export/turntable.mp4"), 2, axis=2)
    assert colour.shape == (6, 96, 128, 3)
    assert np.abs(colour[:, 30, 64] - RED).max() < 10 and np.abs(colour[:, 66, 64] - BLUE).max() < 10
    disc = np.pi * (2 * FOCAL) ** 2 / (DISTANCE**2 - 1)
    assert np.allclose((shaded[..., 1] > 20).sum(axis=(1, 2)), disc, rtol=0.05)


def test_a_phone_held_upright_gives_an_upright_glb_and_video(tmp_path):
    """The tags say that the photos' left is their top."""
    scene = make_scene(tmp_path / "scene", roll=90)
    tags = Image.Exif()
    tags[ExifTags.Base.Orientation] = 6
    for file in (scene / "images").iterdir():
        Image.new("RGB", (WIDTH, HEIGHT)).save(file, "JPEG", exif=tags)
    run = make_run(tmp_path / "run", scene)
    files = "--mesh", tmp_path / "a.glb", "--video", tmp_path / "a.mp4"
    for flags, top, bottom in [([], RED, BLUE), (["--up", *(-2 * UP).round(3)], BLUE, RED)]:
        export(run, *files, "--frames", 2, "--size", WIDTH, "--show", "colour", *flags)
        glb = trimesh.load(tmp_path / "a.glb").to_geometry().vertices
        assert (trimesh.load(run / "mesh.ply").visual.vertex_colors[glb[:, 1].argmax(), :3] == top).all()
        assert np.ptp(glb[:, 1]) == pytest.approx(2 * RADIUS, rel=0.01)
        video = frames(tmp_path / "a.mp4")
        assert video.shape == (2, WIDTH, HEIGHT, 3)
        assert np.abs(video[:, 22, 24] - top).max() < 15 and np.abs(video[:, 42, 24] - bottom).max() < 15


def test_a_decimated_mesh_takes_its_texture_from_the_photos_or_else_from_the_mesh(tmp_path, caplog):
    run = make_run(tmp_path / "run", make_scene(tmp_path / "scene"))

    def colors_above_the_equator():
        export(run, "--mesh", tmp_path / "a.glb", "--faces", 200, "--texture", 128)
        mesh = trimesh.load(tmp_path / "a.glb").geometry["mesh"]
        heights = mesh.triangles_center @ UP / RADIUS
        uv = mesh.visual.uv[mesh.faces].mean(axis=1)
        colors = trimesh.visual.uv_to_color(uv, mesh.visual.material.baseColorTexture)[:, :3].astype(int)
        return colors[(heights > 0.2) & (heights < 0.5)]

    assert colors_above_the_equator().max() < 15 and not caplog.text  # the photos are black
    shutil.rmtree(tmp_path / "scene")
    assert np.abs(colors_above_the_equator() - RED).max() < 15 and "only the colours" in caplog.text


def test_a_crop_applies_to_every_export(run, tmp_path):
    box = [*(CENTRE - 2 * RADIUS), *(CENTRE + RADIUS * np.array([2, 2, -0.5]))]
    files = {"--mesh": tmp_path / "a.OBJ", "--splats": tmp_path / "a.ply", "--video": tmp_path / "a.mp4"}
    words = [word for pair in files.items() for word in pair]
    export(run, *words, "--crop", *box, "--faces", 300, "--texture", 64, "--size", WIDTH, "--frames", 2)
    mesh, splats = trimesh.load(files["--mesh"], process=False), trimesh.load(files["--splats"])
    # A cap's area is in proportion to its height.
    assert len(mesh.faces) <= 300 and mesh.area == pytest.approx(np.pi * RADIUS**2, rel=0.1)
    assert mesh.bounds[:, 2] == pytest.approx(CENTRE[2] - RADIUS * np.array([1, 0.5]), abs=0.05 * RADIUS)
    assert len(splats.vertices) == pytest.approx(2562 / 4, rel=0.05)
    export(run, "--video", tmp_path / "whole.mp4", "--size", WIDTH, "--frames", 2)
    lit, whole = (frames(tmp_path / name).max(axis=3) > 60 for name in ("a.mp4", "whole.mp4"))
    for pane in (np.s_[..., :WIDTH], np.s_[..., WIDTH:]):
        assert 0.1 < lit[pane].sum() / whole[pane].sum() < 0.8


def test_without_its_scene_only_the_video_and_the_up_are_lost(tmp_path, caplog):
    run = make_run(tmp_path / "run", make_scene(tmp_path / "scene"))
    shutil.rmtree(tmp_path / "scene")
    with pytest.raises(SurfelError, match="cameras are read from its scene"):
        export(run)
    assert exported(run) == ["mesh.glb", "splats.ply"] and "upright" in caplog.text
    centre = open3d.io.read_triangle_mesh(str(run / "export/mesh.glb")).get_center()
    assert centre == pytest.approx(CENTRE, abs=0.2)


def test_a_run_with_no_mesh_shows_its_normals(tmp_path, scene):
    run = make_run(tmp_path / "run", scene, until="train")
    with pytest.raises(SurfelError, match=r"no mesh\.ply\. It stopped at until=train"):
        export(run, "--mesh", tmp_path / "a.glb")
    export(run, "--frames", 1, "--size", 2 * WIDTH)
    assert exported(run) == ["splats.ply", "turntable.mp4"]
    normals = frames(run / "export/turntable.mp4")[0, :, 128:]
    assert np.abs(normals[48, 64] - [128, 128, 255]).max() < 15 and normals[20, 64, 1] > 180 < normals[48, 92, 0]


def test_bad_requests_are_refused_and_write_nothing(run, tmp_path, scene):
    other = make_run(tmp_path / "runs/sweep/b c", scene)
    (tmp_path / "link").symlink_to(run)
    before, file = sorted(tmp_path.rglob("*")), tmp_path / "a.ply"
    for arguments, message in [
        ([tmp_path / "runs"], r"(?s)holds 2 runs.*/b c'"),
        ([scene], "no finished run"),
        ([tmp_path / "nowhere"], "no folder"),
        ([run, "--mesh", run / "mesh.ply"], "belongs to a run"),
        ([run, "--splats", other / "surfels.ply"], "belongs to a run"),
        ([run, "--splats", tmp_path / "link/mesh.ply"], "belongs to a run"),
        ([run, "--splats", file, "--mesh", file], "two exports"),
        ([run, "--splats", file, "--faces", 10], "Add --mesh"),
        ([run, "--splats", file, "--texture", 64], "Add --mesh"),
        ([run, "--mesh", file, "--up", 0, 0, 1], "keep the input's axes"),
        ([run, "--crop", 0, 0, 0, 1, 1, 1], r"The mesh spans 999999\.9\d+ -2000000\.01\d* 499999\.9"),
        ([run, "--splats", file, "--crop", 0, 0, 0, 1, 1, 1], "No surfel"),
        ([run, "--crop", 0, 1, 0, 1, 0, 1], "its least x"),
        ([run, "--size", 5000], "limit"),
    ]:
        with pytest.raises(SurfelError, match=message):
            export(*arguments)
    for arguments in (["--mesh", "a.stl"], ["--mesh", file, "--texture", 64], ["--texture", 9], ["--up", 0, 0, 0]):
        with pytest.raises(SystemExit):
            export(run, *arguments)
    assert sorted(tmp_path.rglob("*")) == before


def test_a_scored_mesh_has_only_its_mesh_to_export(run):
    (run / "surfels.ply").unlink()
    export(run)
    assert exported(run) == ["mesh.glb"]
