"""The colours that a scene's photos show at points of a mesh, blended."""

from collections.abc import Iterable, Iterator, Sequence
from copy import copy
from typing import NamedTuple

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
_TRIAL_TEXELS, _TRIALS = 20_000, 5
_MOST_TRUST = 4  # of a photo, over the median one


class _Sight(NamedTuple):
    """What one photo shows."""

    texels: Tensor  # (M,) indices
    colors: Tensor  # (M, 3)
    weights: Tensor  # (M,)


def baked(scene: Scene, texels: Texels, occluders: Sequence[Mesh]) -> tuple[np.ndarray, np.ndarray]:
    """Which texels a training photo shows, (N,) bool, and their colours, uint8. `occluders` include their own mesh."""
    tracers = [Tracer(scene.frame.mesh_from_input(mesh)) for mesh in occluders]
    points = torch.from_numpy(scene.frame.points_from_input(texels.points)).float()
    normals = torch.from_numpy(texels.normals)

    def sights(stride: int) -> Iterator[_Sight]:
        for view in tqdm(scene.views, unit="photo", leave=False, disable=None):
            # A view keeps its pixels once they are decoded, and a copy lets them go.
            yield _seen(copy(view), tracers, points[::stride], normals[::stride])

    trust = _trust(list(sights(1 + len(points) // _TRIAL_TEXELS)))
    colors, shown = _blended(sights(1), trust, len(points))
    return shown.numpy(), colors[shown].round().clamp(0, 255).byte().numpy()


def _trust(sights: Sequence[_Sight]) -> Tensor:
    """Each photo's weight: the less, the more it differs from the blend, as by flare, blur or another exposure."""
    trust = torch.ones(len(sights))
    for _ in range(_TRIALS):
        colors, _ = _blended(sights, trust, _TRIAL_TEXELS)
        variances = torch.stack(
            [
                (each.colors - colors[each.texels]).square().mean(1) @ each.weights / each.weights.sum()
                for each in sights
            ]
        )
        # A photo that shows nothing has no variance, and one that is alone agrees with itself.
        typical = variances.nanmedian().nan_to_num().clamp(min=1)
        trust = (typical / variances).nan_to_num(1).clamp(max=_MOST_TRUST)
    return trust


def _blended(sights: Iterable[_Sight], trust: Tensor, count: int) -> tuple[Tensor, Tensor]:
    """The colours, (count, 3), which are 0 where no photo shows a texel, and where one does, (count,) bool."""
    sums, totals = torch.zeros(count, 3), torch.zeros(count)
    for sight, factor in zip(sights, trust, strict=True):
        sums.index_add_(0, sight.texels, (factor * sight.weights)[:, None] * sight.colors)
        totals.index_add_(0, sight.texels, factor * sight.weights)
    return (sums / totals[:, None]).nan_to_num(), totals > 0


def _seen(view: View, tracers: Sequence[Tracer], points: Tensor, normals: Tensor) -> _Sight:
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
    return _Sight(inside, sampled[:3].T, weights)
