"""The stages of one run: train, mesh, score."""

import statistics
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import numpy as np
import torch

from surfel.backend import choose_device
from surfel.data.load import load_scene
from surfel.harness.config import RunSettings
from surfel.harness.datasets import truth_files
from surfel.harness.result import Result
from surfel.metrics.dtu import score
from surfel.metrics.image import psnr
from surfel.raster.native import render
from surfel.scene import Scene, View
from surfel.surfels import Surfels
from surfel.train.trainer import train


def run_stages(settings: RunSettings, folder: Path, result: Result) -> None:
    """Writes each stage's file into `folder` and its figures into `result`, as soon as it has them."""
    with _timed(result, "load"):
        scene = load_scene(settings.data.folder, settings.data.downscale)
    with _timed(result, "train"):
        surfels = train(scene, settings, choose_device(settings.device))
    surfels.save(folder / "surfels.ply")
    result.surfels = len(surfels)
    result.metrics["psnr_train"] = _training_psnr(surfels, scene, settings)
    if settings.until == "train":
        return

    from surfel.mesh.tsdf import fuse  # Open3D, which training does without

    with _timed(result, "mesh"):
        mesh = fuse(scene.views, partial(_depth_and_color, surfels, settings), settings.mesh)
    mesh.save(folder / "mesh.ply")
    if settings.until == "score" and (truth := truth_files(settings.data)):
        assert settings.data.f1_distance is not None
        with _timed(result, "score"):
            result.metrics |= score(mesh, truth, settings.data.f1_distance)


@contextmanager
def _timed(result: Result, stage: str) -> Iterator[None]:
    start = time.perf_counter()
    yield
    result.seconds[stage] = round(time.perf_counter() - start, 3)


@torch.no_grad()
def _training_psnr(surfels: Surfels, scene: Scene, settings: RunSettings) -> float:
    draw = partial(render, surfels, background=settings.train.background_color, geometry=False)
    return statistics.fmean(psnr(draw(view.camera).color, view.image) for view in scene.views)


@torch.no_grad()
def _depth_and_color(surfels: Surfels, settings: RunSettings, view: View) -> tuple[np.ndarray, np.ndarray]:
    maps = render(surfels, view.camera, 0, settings.train.background_color, distortion="none")
    return maps.depth(settings.mesh.depth).cpu().numpy(), maps.color.cpu().numpy()
