"""TSDF fusion in a contracted space."""

from collections.abc import Sequence

from surfel import Mesh, Surfels
from surfel.mesh.extract import Renderer, depth_and_color
from surfel.mesh.unbounded import fuse_unbounded
from surfel.scene import View
from surfel.settings import MeshSettings


def mesh(surfels: Surfels, views: Sequence[View], render: Renderer, settings: MeshSettings) -> Mesh:
    return fuse_unbounded(views, depth_and_color(render, settings.depth), settings)
