"""Screened Poisson reconstruction on the surfels' centres and normals."""

from collections.abc import Sequence

from surfel import Mesh, Surfels
from surfel.mesh.extract import Renderer, depth_and_color
from surfel.mesh.poisson import poisson
from surfel.scene import View
from surfel.settings import MeshSettings
from surfel.surfels import SH_CONSTANT


def mesh(surfels: Surfels, views: Sequence[View], render: Renderer, settings: MeshSettings) -> Mesh:
    surfels = surfels.to("cpu")
    colors, opacities = 0.5 + SH_CONSTANT * surfels.sh[:, 0], surfels.opacity_logits.sigmoid()
    points, normals, frames = surfels.means.numpy(), surfels.normals().numpy(), depth_and_color(render, settings.depth)
    return poisson(points, normals, colors.numpy(), opacities.numpy(), views, frames, settings)
