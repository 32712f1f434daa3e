"""One run's photo, render, normals, shaded mesh and error, all from one camera and on the CPU."""

from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import torch
from PIL import Image

from surfel.camera import Camera
from surfel.data.benchmark import Benchmark
from surfel.errors import SurfelError
from surfel.harness.report.page.section import Section
from surfel.harness.store.result import MESH, MODEL
from surfel.harness.store.sweep import Run
from surfel.mesh.mesh import Mesh
from surfel.mesh.tracer import Tracer
from surfel.model import Model
from surfel.pipeline import open_benchmark
from surfel.scene import Scene

SIDE = 400  # pixels, of a picture's longer side


@dataclass
class Pictures:
    run: Run
    view_name: str
    threshold: float | None
    unit: str | None
    images: dict[str, np.ndarray] = field(default_factory=dict)  # (H, W, 3) uint8, by heading
    error: np.ndarray | None = None  # (H, W), in `unit`, and NaN where there is none. It lies over images["Error"]


class Photographer:
    """For the runs of one scene, which share its truth unless their data differ."""

    def __init__(self, section: Section, plugins: Path | None) -> None:
        self._section, self._plugins = section, plugins
        self._opened: dict[str, tuple[Benchmark, Scene]] = {}

    def take(self, run: Run) -> Pictures:
        result, settings = self._section.analysis.done[run], run.settings_here("cpu", self._plugins)
        if (key := repr((settings.data, settings.train.background))) not in self._opened:
            benchmark = open_benchmark(settings)
            self._opened[key] = benchmark, benchmark.load(settings.train.background_color)
        benchmark, scene = self._opened[key]
        view = (scene.test_views or scene.views)[0]
        shrink = SIDE / max(view.camera.width, view.camera.height)
        camera = view.camera.resized(round(shrink * view.camera.width), round(shrink * view.camera.height))
        name = f"the {'test' if scene.test_views else 'training'} view {view.name}"
        pictures = Pictures(run, name, result.threshold, result.unit, {"Photo": _fitted(view.image / 255, camera)})
        with self._section.optional("render"):
            _require(run, MODEL)
            # At the size that it was trained at: the low-pass filter would thicken the surfels in a smaller picture.
            maps = Model.load(run.folder / MODEL, scene, settings).render(view)
            pictures.images["Render"] = _fitted(maps.color, camera)
            pictures.images["Normals"] = _fitted(0.5 * (maps.alpha[..., None] - maps.normal), camera)
        with self._section.optional("mesh or error picture"):
            _require(run, MESH)
            hits = Tracer(Mesh.load(run.folder / MESH)).cast(scene.frame.camera_to_input(camera))
            pictures.images["Mesh"] = _grey(255 * hits.mask * hits.shades)
            with self._section.optional("error picture"):
                distances = benchmark.distances(hits.points)
                pictures.error = np.full(hits.mask.shape, np.nan)
                pictures.error[hits.mask] = distances
                pictures.images["Error"] = _grey(hits.mask * 110)
        return pictures


def _require(run: Run, name: str) -> None:
    if not (run.folder / name).is_file():
        raise SurfelError(f"the run has no {name}.")


def _fitted(color: torch.Tensor, camera: Camera) -> np.ndarray:
    image = Image.fromarray((255 * color.clamp(0, 1)).round().byte().numpy())
    return np.asarray(image.resize((camera.width, camera.height), Image.Resampling.LANCZOS))


def _grey(levels: np.ndarray) -> np.ndarray:
    return np.dstack([levels.astype(np.uint8)] * 3)
