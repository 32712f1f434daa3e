"""A finished run as something to draw."""

import torch

from surfel.data.outline import camera_of
from surfel.export.box import Box
from surfel.harness.config import RunSettings, validate
from surfel.harness.finished import FinishedRun
from surfel.harness.stages.inputs import Inputs
from surfel.harness.store.result import MESH, MODEL
from surfel.mesh.mesh import Mesh
from surfel.view.subject import Subject


def subject_of(run: FinishedRun, device: str, box: Box | None = None) -> Subject:
    """`device` replaces the run's own, which may have been another machine's. `box` is in the input's coordinates."""
    settings = validate(RunSettings, run.result.config | {"device": device})
    inputs = Inputs(settings, run.file(MODEL))
    shots = run.shots()
    frame, surfels = inputs.frame, inputs.surfels
    cameras = [frame.camera_from_input(camera_of(shot)) for shot in shots]
    if box:
        keep = torch.from_numpy(box.select(frame.points_to_input(surfels.means.cpu().numpy())))
        surfels = surfels.map(lambda tensor: tensor[keep])

    def load_mesh() -> Mesh:
        mesh = Mesh.load(run.file(MESH))
        return frame.mesh_from_input(box.crop(mesh) if box else mesh)

    return Subject(
        run.label, frame, cameras, surfels, load_mesh if run.has(MESH) else None,
        settings.raster, settings.depth.kind, settings.train.background_color,
    )  # fmt: skip
