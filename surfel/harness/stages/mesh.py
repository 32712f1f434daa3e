"""From a model to its mesh."""

from dataclasses import replace
from typing import Any

import numpy as np

from surfel.camera import Camera
from surfel.data.frame import SceneFrame
from surfel.harness.stages.inputs import Inputs
from surfel.mesh.poisson import poisson
from surfel.mesh.tsdf import fuse
from surfel.mesh.unbounded import fuse_unbounded
from surfel.scene import View
from surfel.surfels import SH_CONSTANT


def compute(inputs: Inputs) -> dict[str, Any]:
    settings = inputs.settings.mesh
    # The mesher works in the input's units, which are those of its settings and messages, but about the scene's centre.
    units, position = SceneFrame(scale=inputs.frame.scale), SceneFrame(centre=inputs.frame.centre)

    def for_mesher(view: View) -> View:
        camera = units.camera_to_input(view.camera)
        return replace(view, camera=_shifted(camera) if settings.principal_point == "shifted" else camera)

    true_views = {for_mesher(view): view for view in inputs.scene.views}  # the depths come from these
    views = list(true_views)

    def render(view: View) -> tuple[np.ndarray, np.ndarray]:
        maps = inputs.render(true_views[view], sh_degree=0)
        return maps.depth(settings.depth).cpu().numpy() / units.scale, maps.color.cpu().numpy()

    if settings.method == "poisson":
        model = inputs.surfels.to("cpu")
        colors, opacities = 0.5 + SH_CONSTANT * model.sh[:, 0], model.opacity_logits.sigmoid()
        centres, normals = units.points_to_input(model.means.numpy()), model.normals().numpy()
        mesh = poisson(centres, normals, colors.numpy(), opacities.numpy(), views, render, settings)
    else:
        mesh = (fuse if settings.method == "tsdf" else fuse_unbounded)(views, render, settings)
    assert inputs.mesh_file
    position.mesh_to_input(mesh).save(inputs.mesh_file)
    return {}


def _shifted(camera: Camera) -> Camera:
    intrinsics = camera.intrinsics.clone()
    intrinsics[:2, 2] += 0.5
    return Camera(intrinsics, camera.world_to_camera, camera.width, camera.height)
