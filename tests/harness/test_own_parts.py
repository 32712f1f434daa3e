"""`view`, `export` and `report` on a run with a user's own data and a per-surfel tensor."""

import shutil

import numpy as np
import pytest
import trimesh

from surfel import SurfelError, Surfels, ply
from surfel.harness.verbs import export, report, view
from tests.data.captures import Ball
from tests.harness.commands import call, only_sweep

PARTS = {
    "data/packed.yaml": "scene: null\nlpips: false\narchive: ball.npz\nbetter: {faces: lower}",
    "data/packed.py": """
import numpy as np
import torch

import surfel


class Benchmark(surfel.Benchmark):
    def load(self, background):
        arrays = dict(np.load(self.folder / self.data.options["archive"]))
        cameras = [surfel.Camera(arrays["intrinsics"], pose, 64, 48) for pose in arrays["poses"]]
        photos, points = torch.from_numpy(arrays["photos"]), torch.from_numpy(arrays["points"]).float()
        views = tuple(surfel.View(f"shot{n}", camera, photos[n]) for n, camera in enumerate(cameras))
        return surfel.Scene(views, points, torch.full(points.shape, 100, dtype=torch.uint8))

    def score(self, mesh):
        return {"faces": len(mesh.faces)}

    def distances(self, points):
        return np.abs(np.linalg.norm(points, axis=1) - 0.8)
""",
    "loss/label.yaml": "weight: 1\nlr: 0.1",
    "loss/label.py": """
import torch


class Loss(torch.nn.Module):
    def __init__(self, scene):
        super().__init__()

    def extras(self, surfels):
        return {"label": torch.zeros(len(surfels), 2)}

    def forward(self, step):
        return (step.surfels.extras["label"] - 1).square().mean()
""",
}


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    home, ball = tmp_path_factory.mktemp("own"), Ball.shot()
    for name, text in PARTS.items():
        (home / "parts" / name).parent.mkdir(parents=True, exist_ok=True)
        (home / "parts" / name).write_text(text)
    (home / "scene").mkdir()
    fx, fy, cx, cy = ball.pinhole
    arrays = {"intrinsics": [[fx, 0, cx], [0, fy, cy], [0, 0, 1]], "poses": ball.poses, "photos": ball.photos}
    np.savez(home / "scene/ball.npz", points=ball.points[:300], **arrays)
    words = ["plugins=parts", "data=packed", "data.root=scene", "loss=[label]", "mesh.voxel=0.05", "device=cpu"]
    call("run", *words, "train.iterations=20", "mesh.clusters=50", cwd=home)
    return home


@pytest.fixture
def sweep(trained, tmp_path, monkeypatch):
    monkeypatch.chdir(trained)
    return only_sweep(shutil.copytree(trained / "runs", tmp_path / "runs"))


def test_an_export_stands_upright_and_leaves_the_extra_tensors_out(sweep, caplog):
    (run,) = sweep.runs
    assert Surfels.load(run.file("surfels.ply")).extras["label"].min() > 0.5
    with pytest.raises(SurfelError, match="--plugins FOLDER"):
        export.main([str(run.folder)])
    assert "upright" in caplog.text

    export.main([str(run.folder), "--plugins", "parts", "--frames", "2", "--size", "32"])
    heights = trimesh.load(run.folder / "export/mesh.glb").to_geometry().vertices[:, 1]
    assert np.corrcoef(heights, trimesh.load(run.file("mesh.ply"), process=False).vertices[:, 2])[0, 1] > 0.999
    assert len(ply.read_vertices(run.folder / "export/splats.ply").dtype.names) == 62  # as 3DGS writes it
    assert (run.folder / "export/turntable.mp4").stat().st_size


def test_the_viewer_is_given_the_run_in_every_mode(sweep, monkeypatch):
    server, shown = pytest.importorskip("surfel.view.server"), []

    class Viewer:
        def __init__(self, reconstructions, port):
            self.port, self.serve = port, lambda: shown.extend(reconstructions)

    monkeypatch.setattr(server, "Viewer", Viewer)
    view.main([str(sweep.folder), "--plugins", "parts"])
    (ball,), on_ball = shown, Ball.shot().masks[0]
    for mode in ("colour", "depth", "normals", "mesh"):
        lit = ball.picture(ball.cameras[0], mode).max(axis=2) > 20
        assert lit[on_ball].mean() > max(0.5, 2 * lit[~on_ball].mean()), mode


def test_the_report_runs_the_user_s_code_only_from_the_folder_that_is_named(sweep, capsys):
    report.main([str(sweep.folder)])
    assert "--plugins FOLDER" in (sweep.folder / "report.html").read_text() and "faces" in capsys.readouterr().out
    report.main([str(sweep.folder), "--plugins", "parts"])
    page = (sweep.folder / "report.html").read_text()
    assert "shot0 (training)" in page and "the median error" in page and "--plugins" not in page
    with pytest.raises(SystemExit):
        report.main([str(sweep.folder), "--plugins", "nowhere"])
