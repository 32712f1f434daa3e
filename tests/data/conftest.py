import json
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image

from surfel.sfm import tasks
from tests.data.captures import Ball


@pytest.fixture
def capture(tmp_path):
    """A COLMAP text scene: two 40x30 photos, an off-centre principal point, two points."""
    (tmp_path / "images").mkdir()
    for name in ("a.png", "b.png"):
        Image.fromarray(np.full((30, 40, 3), 90, np.uint8)).save(tmp_path / "images" / name)
    model = tmp_path / "sparse/0"
    model.mkdir(parents=True)
    (model / "cameras.txt").write_text("7 PINHOLE 40 30 50 60 12 18\n")
    (model / "images.txt").write_text("9 1 0 0 0 0 0 3 7 b.png\n\n4 1 0 0 0 1 0 3 7 a.png\n\n")
    (model / "points3D.txt").write_text("1 1 2 3 10 20 30 0.5\n8 4 5 6 40 50 60 0.5 9 0 4 1\n")
    return tmp_path


@pytest.fixture
def renders(tmp_path):
    """A NeRF-Synthetic scene: 40x30 transparent renders, 90° wide, seen from (0, −4, 1) along +y with z up."""
    folder = tmp_path / "renders"
    pose = [[1, 0, 0, 0], [0, 0, -1, -4], [0, 1, 0, 1], [0, 0, 0, 1]]
    for split, names in {"train": ["r_2", "r_10"], "test": ["r_0"]}.items():
        (folder / split).mkdir(parents=True)
        for name in names:
            Image.new("RGBA", (40, 30), (9, 9, 9, 0)).save(folder / split / f"{name}.png")
        frames = [{"file_path": f"./{split}/{name}", "rotation": 0.1, "transform_matrix": pose} for name in names]
        text = json.dumps({"camera_angle_x": np.pi / 2, "frames": frames}, indent=1)
        (folder / f"transforms_{split}.json").write_text(text)
    return folder


@pytest.fixture
def scan(tmp_path):
    """An IDR scene: three 40x30 photos, masks that keep the left half, and cameras at (−index, 0, −3) once scaled."""
    folder = tmp_path / "scan"
    (folder / "image").mkdir(parents=True)
    (folder / "mask").mkdir()
    intrinsics = np.array([[50, 0, 12, 0], [0, 60, 18, 0], [0, 0, 1, 0], [0, 0, 0, 1]])
    scale = np.array([[200, 0, 0, 10], [0, 200, 0, 20], [0, 0, 200, 600], [0, 0, 0, 1]])
    matrices = {}
    for index in range(3):
        Image.new("RGB", (40, 30), (index, 0, 0)).save(folder / f"image/{index:06}.png")
        Image.fromarray(np.tile(np.arange(40) < 20, (30, 1))).save(folder / f"mask/{index:03}.png")
        pose = np.eye(4)
        pose[:3, 3] = 200 * index - 10, -20, 0
        matrices |= {f"world_mat_{index}": intrinsics @ pose, f"scale_mat_{index}": scale, f"world_mat_inv_{index}": 0}
    np.savez(folder / "cameras.npz", **matrices)
    return folder


@pytest.fixture(scope="session")
def ball():
    return Ball.shot(shift=0.05)


@pytest.fixture
def without_pycolmap(monkeypatch):
    monkeypatch.setattr(tasks, "find_spec", lambda name: None)


@pytest.fixture(scope="session")
def ask_pycolmap():
    """Runs a script that prints JSON. Importing pycolmap here would replace the signal handlers."""
    if not tasks.is_available():
        pytest.skip("pycolmap is not installed")

    def ask(script, *arguments):
        command = [sys.executable, "-c", f"import json, sys, numpy as np, pycolmap\n{script}", *map(str, arguments)]
        return json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)

    return ask
