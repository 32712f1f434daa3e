"""How meshing and scoring scale, on synthetic data of DTU's size. Each figure comes from a process of its own."""

import multiprocessing
import resource
import sys
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, TypeVar

import numpy as np
from PIL import Image
from scipy.io import savemat
from scipy.spatial.transform import Rotation
from tabulate import tabulate

from surfel.mesh.mesh import Mesh
from surfel.metrics.dtu import TruthFiles, score
from surfel.metrics.dtu_truth import MASK_SIZE
from surfel.ply import AXES, write_vertices
from surfel.settings import MeshSettings

VIEWS, POINTS = (49, 490), (300_000, 3_000_000)
WIDTH, HEIGHT, FOCAL = 800, 600, 1450.0
SPHERE_RADIUS, SPHERE_DISTANCE = 0.6, 2.5
DTU_SIZES = MeshSettings("median", voxel=0.004, truncation=0.016, max_depth=3.0, clusters=1)
EDGE_MM = 0.9  # about DTU's voxel
SAMPLES_PER_MM2 = 14.6  # what DTU's thinning leaves on such faces

T = TypeVar("T")


def measure() -> dict[str, Any]:
    """Fusion is timed without the rendering, and scoring with the reading of the truth's files."""
    return {
        "fuse": [_in_new_process(_time_fusion, views) for views in VIEWS],
        "score": [_in_new_process(_time_scoring, points) for points in POINTS],
    }


def describe(figures: dict[str, Any]) -> str:
    titles = {
        "fuse": f"Fusing views of {WIDTH}x{HEIGHT} (goal: {VIEWS[0]} in 5 s, and the same memory for more)",
        "score": f"Scoring by DTU's protocol (goal: {POINTS[-1]:,} points in 30 s)",
    }
    lines = []
    for task, title in titles.items():
        small, large = figures[task]
        lines += [title, tabulate([small, large], "keys", floatfmt=".1f")]
        lines.append(
            f"Ten times the size: {large['seconds'] / small['seconds']:.1f} times the time, "
            f"{large['peak_mb'] / small['peak_mb']:.2f} times the memory"
        )
    return "\n".join(lines)


def _in_new_process(task: Callable[[int], T], size: int) -> T:
    # A spawned process would inherit this one's peak memory.
    with ProcessPoolExecutor(1, multiprocessing.get_context("forkserver")) as pool:
        return pool.submit(task, size).result()


def _timed(task: Callable[[], T]) -> tuple[T, dict[str, float]]:
    wall, cpu = time.perf_counter(), time.process_time()
    result = task()
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    seconds = {"seconds": time.perf_counter() - wall, "cpu_seconds": time.process_time() - cpu}
    return result, seconds | {"peak_mb": peak / 1e6}


def _time_fusion(count: int) -> dict[str, float]:
    """A sphere from all sides, which gives every view the same depth map."""
    import torch  # the scoring processes do without torch and Open3D

    from surfel.camera import Camera
    from surfel.mesh.tsdf import fuse
    from surfel.scene import View

    rows, columns = np.indices((HEIGHT, WIDTH)) + 0.5
    ray_squared = 1 + (np.square(columns - WIDTH / 2) + np.square(rows - HEIGHT / 2)) / FOCAL**2
    discriminant = SPHERE_DISTANCE**2 - ray_squared * (SPHERE_DISTANCE**2 - SPHERE_RADIUS**2)
    depth = (discriminant > 0) * (SPHERE_DISTANCE - np.sqrt(np.abs(discriminant))) / ray_squared
    maps = depth.astype(np.float32), np.random.default_rng(0).random((HEIGHT, WIDTH, 3), np.float32)

    poses = np.tile(np.eye(4), (count, 1, 1))
    poses[:, :3, :3] = Rotation.from_quat(np.random.default_rng(0).normal(size=(count, 4))).as_matrix()
    poses[:, 2, 3] = SPHERE_DISTANCE
    intrinsics = np.array([[FOCAL, 0, WIDTH / 2], [0, FOCAL, HEIGHT / 2], [0, 0, 1]])
    photo = torch.zeros(HEIGHT, WIDTH, 3, dtype=torch.uint8)
    views = [View("", Camera(intrinsics, pose, WIDTH, HEIGHT), photo) for pose in poses]
    mesh, figures = _timed(lambda: fuse(views, lambda view: maps, DTU_SIZES))
    return {"views": count, "faces": len(mesh.faces), **figures}


def _time_scoring(points: int) -> dict[str, float]:
    """Rolling ground with this many points of truth, and a mesh within 2 mm of it that gives about as many samples."""
    cells = round(np.sqrt(points / SAMPLES_PER_MM2) / EDGE_MM)
    x, y = np.indices((cells + 1, cells + 1)).reshape(2, -1) * EDGE_MM
    vertices = np.column_stack([x, y, _ground(x, y) + 2 * np.sin(x / 7) * np.cos(y / 11)])
    corners = np.arange(len(vertices)).reshape(cells + 1, -1)[:-1, :-1].reshape(-1, 1)
    faces = np.concatenate([corners + np.array(steps) for steps in ([0, cells + 1, 1], [cells + 2, 1, cells + 1])])
    mesh = Mesh(vertices, faces, np.zeros(vertices.shape, np.uint8))
    with TemporaryDirectory() as folder:
        truth = _write_truth(Path(folder), points, cells * EDGE_MM)
        scores, figures = _timed(lambda: score(mesh, truth, f1_distance=1.0))
    return {"truth_points": len(scores.to_mesh), "mesh_points": len(scores.to_truth), **figures}


def _ground(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    return 10 * np.sin(x / 30) * np.sin(y / 40)


def _write_truth(folder: Path, points: int, side: float) -> TruthFiles:
    """All of it is observed, and inside the masks of as many views as DTU has."""
    truth = TruthFiles.beside(folder)
    x, y = np.random.default_rng(0).uniform(0, side, (2, points))
    write_vertices(truth.points, AXES, np.column_stack([x, y, _ground(x, y)]))
    region = {"ObsMask": np.ones((101,) * 3, bool), "BB": [[-side] * 3, [side] * 3], "Res": side / 50}
    savemat(truth.obs_mask, region)
    savemat(truth.plane, {"P": [0, 0, 1, side]})
    from_above = np.diag([min(MASK_SIZE) / side, min(MASK_SIZE) / side, 0, 1])
    from_above[2, 3] = 1
    cameras: dict[str, Any] = {}
    truth.masks.mkdir()
    for view in range(VIEWS[0]):
        cameras |= {f"world_mat_{view}": from_above, f"scale_mat_{view}": np.eye(4)}
        Image.new("RGB", MASK_SIZE, "white").save(truth.masks / f"{view:03}.png")
    np.savez(truth.cameras, **cameras)
    return truth
