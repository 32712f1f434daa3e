"""The colours that a scene's photos show at points of a mesh, blended."""

from collections.abc import Sequence
from copy import copy

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import grid_sample
from tqdm import tqdm

from surfel.export.atlas import Texels
from surfel.mesh.mesh import Mesh
from surfel.mesh.tracer import Tracer
from surfel.scene import Scene, View

_DEPTH_SLACK = 0.005  # of its depth, that a point may be behind the first surface on its ray
_BACK_WEIGHT = 0.01  # a face's back has the same texels, but they are its front's if any photo shows that
_FADE = 0.05  # of a photo's sides, in which its weight falls to nothing


def baked(scene: Scene, texels: Texels, occluders: Sequence[Mesh]) -> tuple[np.ndarray, np.ndarray]:
    """Which texels a training photo shows, (N,) bool, and their colours, uint8. `occluders` include their own mesh."""
    tracers = [Tracer(scene.frame.mesh_from_input(mesh)) for mesh in occluders]
    points = torch.from_numpy(scene.frame.points_from_input(texels.points)).float()
    sums = torch.zeros(len(points), 4)
    for view in tqdm(scene.views, unit="photo", leave=False, disable=None):
        # A view keeps its pixels once they are decoded, and a copy lets them go.
        sums.index_add_(0, *_seen(copy(view), tracers, points, torch.from_numpy(texels.normals)))
    shown = sums[:, 3] > 0
    return shown.numpy(), (sums[shown, :3] / sums[shown, 3:]).round().clamp(0, 255).byte().numpy()


def _seen(view: View, tracers: Sequence[Tracer], points: Tensor, normals: Tensor) -> tuple[Tensor, Tensor]:
    """Which points are within the photo, and (M, 4): their weighted colours and their weights."""
    camera = view.camera
    to_grid = torch.tensor([[2 / camera.width, 0, -1], [0, 2 / camera.height, -1], [0, 0, 1]], dtype=torch.float64)
    rays = points - camera.centre.float()
    x, y, depths = (to_grid @ camera.intrinsics @ camera.world_to_camera[:3, :3]).float() @ rays.T
    margins = depths - torch.maximum(x.abs(), y.abs())
    (inside,) = (margins > 0).nonzero(as_tuple=True)
    rays, x, y, depths, margins = (values.index_select(0, inside) for values in (rays, x, y, depths, margins))

    first = torch.from_numpy(np.min([tracer.cast(camera).depths for tracer in tracers], axis=0))
    # A point that reads an empty or masked pixel at all then seems hidden.
    usable = first.isfinite() if view.mask is None else first.isfinite() & view.mask
    layers = torch.dstack([view.image, torch.where(usable, first, -1e9)]).permute(2, 0, 1)
    grid = torch.stack([x / depths, y / depths], dim=1)
    sampled = grid_sample(layers[None], grid[None, None], padding_mode="border", align_corners=False)[0, :, 0]

    # Weighing a photo by its pixels on the texel gives the least squared error. Soft edges leave no seams.
    facing = -torch.einsum("ni,ni->n", rays, normals.index_select(0, inside))
    weights = torch.maximum(facing, -_BACK_WEIGHT * facing) * (camera.pinhole[0] * camera.pinhole[1]) / depths**3
    weights *= (2 - (depths - sampled[3]) / (_DEPTH_SLACK / 2 * depths)).clamp(0, 1)
    weights *= (margins / (2 * _FADE * depths)).clamp(max=1)
    sampled[3] = 1
    return inside, (weights * sampled).T
