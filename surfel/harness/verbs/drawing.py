"""A finished run as something to draw."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import torch

from surfel.data.benchmark import Benchmark
from surfel.errors import SurfelError
from surfel.export.box import Box
from surfel.harness.store.result import MESH, MODEL
from surfel.harness.store.sweep import Run
from surfel.mesh.mesh import Mesh
from surfel.model import Model
from surfel.pipeline import open_benchmark
from surfel.scene import Scene
from surfel.settings import Settings
from surfel.view.reconstruction import Reconstruction


def _scene_of(settings: Settings) -> tuple[Benchmark, Scene]:
    """The scene that it was trained on, with the cameras of its photos as they are on disk. No photo is decoded."""
    full_size = replace(settings, data=replace(settings.data, downscale=1))
    try:
        benchmark = open_benchmark(full_size)
        return benchmark, benchmark.load(settings.train.background_color)
    except SurfelError as error:
        raise SurfelError(f"The run's cameras are read from its scene, which cannot be loaded. {error}") from error


def reconstruction_of(run: Run, device: str, plugins: Path | None = None, box: Box | None = None) -> Reconstruction:
    """`device` replaces the run's own, which may have been another machine's. `box` is in the input's coordinates."""
    file, settings = run.file(MODEL), run.settings_here(device, plugins)
    benchmark, scene = _scene_of(settings)
    frame, model = scene.frame, Model.load(file, scene, settings)

    def centres_of(model: Model) -> np.ndarray:
        return frame.points_to_input(model.surfels.means.cpu().numpy())

    surfels = model.surfels[torch.from_numpy(box.select(centres_of(model)))] if box else model.surfels

    def load_mesh() -> Mesh:
        mesh = Mesh.load(run.file(MESH))
        return frame.mesh_from_input(box.crop(mesh) if box else mesh)

    return Reconstruction(
        f"{run.folder.parent.name}: {run.label}", frame, [view.camera for view in scene.views], surfels,
        load_mesh if run.has(MESH) else None, settings.raster, settings.depth.kind, settings.train.background_color,
        benchmark.up(centres_of(model.without_backdrop())),
    )  # fmt: skip
