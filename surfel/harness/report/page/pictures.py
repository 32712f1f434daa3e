"""One run's photo, render, normals, shaded mesh and error, all from one camera and on the CPU."""

from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path

import numpy as np
import torch
from PIL import Image

from surfel.camera import Camera
from surfel.errors import SurfelError
from surfel.harness.config import Data, RunSettings, validate
from surfel.harness.datasets import ground_truth, has_test_views
from surfel.harness.report.page.section import Section
from surfel.harness.report.page.truth import Truth
from surfel.harness.stages.inputs import Inputs
from surfel.harness.store.result import MESH, MODEL
from surfel.harness.store.sweep import Run
from surfel.mesh.mesh import Mesh
from surfel.mesh.tracer import Tracer
from surfel.metrics.dtu_truth import TruthFiles

SIDE = 400  # pixels, of a picture's longer side


@dataclass
class Pictures:
    run: Run
    view_name: str
    threshold: float | None
    unit: str | None
    images: dict[str, np.ndarray] = field(default_factory=dict)  # (H, W, 3) uint8, by heading
    error: np.ndarray | None = None  # (H, W), in mm and NaN where there is none. It lies over images["Error"]


class Photographer:
    """For the runs of one scene, which share its truth unless their data differ."""

    def __init__(self, section: Section, plugins: Path | None) -> None:
        self._section, self._plugins = section, plugins
        self._truth_files, self._truth = cache(_truth_files), cache(Truth)

    def take(self, run: Run) -> Pictures:
        result = self._section.analysis.done[run]
        settings = replace(validate(RunSettings, run.config), device="cpu", plugins=self._plugins)
        inputs = Inputs(settings, run.folder / MODEL)
        view = inputs.sample_view
        shrink = SIDE / max(view.camera.width, view.camera.height)
        camera = view.camera.resized(round(shrink * view.camera.width), round(shrink * view.camera.height))
        name = f"the {'test' if has_test_views(settings.data) else 'training'} view {view.name}"
        pictures = Pictures(run, name, result.threshold, result.unit, {"Photo": _fitted(view.image / 255, camera)})
        with self._section.optional("render"):
            _require(run, MODEL)
            # At the size that it was trained at: the low-pass filter would thicken the surfels in a smaller picture.
            maps = inputs.render(view)
            pictures.images["Render"] = _fitted(maps.color, camera)
            pictures.images["Normals"] = _fitted(0.5 * (maps.alpha[..., None] - maps.normal), camera)
        with self._section.optional("mesh or error picture"):
            _require(run, MESH)
            self._add_mesh(pictures, settings.data, inputs.frame.camera_to_input(camera))
        return pictures

    def _add_mesh(self, pictures: Pictures, data: Data, camera: Camera) -> None:
        hits = Tracer(Mesh.load(pictures.run.folder / MESH)).cast(camera)
        pictures.images["Mesh"] = _grey(255 * hits.mask * hits.shades)
        with self._section.optional("error picture"):
            distances = self._truth(self._truth_files(data)).distances(hits.points)
            pictures.error = np.full(hits.mask.shape, np.nan)
            pictures.error[hits.mask] = distances
            pictures.images["Error"] = _grey(hits.mask * 110)


def _truth_files(data: Data) -> TruthFiles:
    if data.kind == "tnt":
        raise SurfelError("on Tanks and Temples each mesh would first have to be aligned with the scan, which is slow.")
    files = ground_truth(data)
    assert isinstance(files, TruthFiles)
    return files


def _require(run: Run, name: str) -> None:
    if not (run.folder / name).is_file():
        raise SurfelError(f"the run has no {name}.")


def _fitted(color: torch.Tensor, camera: Camera) -> np.ndarray:
    image = Image.fromarray((255 * color.clamp(0, 1)).round().byte().numpy())
    return np.asarray(image.resize((camera.width, camera.height), Image.Resampling.LANCZOS))


def _grey(levels: np.ndarray) -> np.ndarray:
    return np.dstack([levels.astype(np.uint8)] * 3)
