"""A texture for a decimated mesh, that keeps the detail which its vertices cannot."""

import io
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from PIL import Image
from scipy.spatial import cKDTree

from surfel.export.atlas import Atlas, texels_of, unwrapped
from surfel.mesh.mesh import Mesh

if TYPE_CHECKING:
    from surfel.scene import Scene


@dataclass(frozen=True, eq=False)
class Texture:
    atlas: Atlas
    jpeg: bytes  # sRGB


def texture_of(mesh: Mesh, fine: Mesh, side: int, scene: "Scene | None", others: Sequence[Mesh] = ()) -> Texture:
    """The colours are the photos' where they show the mesh, and else those of `fine`, which it was decimated from.

    `others` are parts of the scene that were cropped away, and which still hide it in the photos.
    """
    eyes = None
    if scene:
        eyes = scene.frame.points_to_input(np.stack([view.camera.centre.numpy() for view in scene.views]))
    atlas = unwrapped(mesh, side, eyes)
    texels = texels_of(mesh, atlas, side)
    colors, shown = np.empty(texels.points.shape, np.uint8), np.zeros(len(texels.points), bool)
    if scene:
        from surfel.export.bake import baked  # torch and Open3D

        shown, shown_colors = baked(scene, texels, [mesh, *others])
        colors[shown] = shown_colors
    vertices = cKDTree(fine.vertices, balanced_tree=False, compact_nodes=False)
    colors[~shown] = fine.colors[vertices.query(texels.points[~shown])[1]]
    jpeg = io.BytesIO()
    # Subsampled colour would bleed from one chart into the next.
    Image.fromarray(colors[texels.nearest]).save(jpeg, "JPEG", quality=92, subsampling=0, optimize=True)
    return Texture(atlas, jpeg.getvalue())
