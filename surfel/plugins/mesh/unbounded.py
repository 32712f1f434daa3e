"""TSDF fusion in a contracted space."""

from collections.abc import Sequence
from typing import Annotated

from annotated_types import Ge, Le, Lt

from surfel import Mesh, Surfels
from surfel.mesh.extract import Renderer, depth_and_color
from surfel.mesh.unbounded import fuse_unbounded
from surfel.scene import View
from surfel.settings import MeshSettings


def mesh(surfels: Surfels, views: Sequence[View], render: Renderer, settings: MeshSettings, resolution: Annotated[int, Ge(16)]) -> Mesh:
    return fuse_unbounded(views, depth_and_color(render, settings.depth), settings, resolution)
