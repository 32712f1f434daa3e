"""From a model to its mesh."""

from dataclasses import replace
from typing import Any

import numpy as np

from surfel.camera import Camera
from surfel.harness.stages.inputs import Inputs
from surfel.mesh.poisson import poisson
from surfel.mesh.tsdf import fuse
from surfel.mesh.unbounded import fuse_unbounded
from surfel.scene import View
from surfel.surfels import SH_CONSTANT


def compute(inputs: Inputs) -> dict[str, Any]:
    settings = inputs.settings.mesh
    # The mesher is told of the shifted cameras, while the depths still come from the true ones.
    true_views = {
        _shifted(view) if settings.principal_point == "shifted" else view: view for view in inputs.scene.views
    }
    views = list(true_views)

    def render(view: View) -> tuple[np.ndarray, np.ndarray]:
        maps = inputs.render(true_views[view], sh_degree=0)
        return maps.depth(settings.depth).cpu().numpy(), maps.color.cpu().numpy()

    if settings.method == "poisson":
        model = inputs.surfels.to("cpu")
        colors, opacities = 0.5 + SH_CONSTANT * model.sh[:, 0], model.opacity_logits.sigmoid()
        centres, normals = model.means.numpy(), model.normals().numpy()
        mesh = poisson(centres, normals, colors.numpy(), opacities.numpy(), views, render, settings)
    else:
        mesh = (fuse if settings.method == "tsdf" else fuse_unbounded)(views, render, settings)
    mesh.save(inputs.mesh_file)
    return {}


def _shifted(view: View) -> View:
    camera = view.camera
    intrinsics = camera.intrinsics.clone()
    intrinsics[:2, 2] += 0.5
    return replace(view, camera=Camera(intrinsics, camera.world_to_camera, camera.width, camera.height))
