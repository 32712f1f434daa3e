"""Normal consistency (eqs. 14 and 15)."""

from typing import Literal

from torch import Tensor

from surfel.camera import Camera
from surfel.losses.fused import MapGradients
from surfel.losses.masking import blanked
from surfel.raster.maps import Maps
from surfel.settings import DepthKind, NormalForm, NormalRays

_DEPTH_MAPS = {"median": "median_depth", "expected": "depth_sum"}


def normal_loss(
    maps: Maps, camera: Camera, depth: DepthKind, form: Literal["code", "paper"], rays: NormalRays = "shifted"
) -> Tensor:
    """The mean over pixels of 1 − Ā Σ w n·N (`code`; Ā is alpha, detached) or of A − Σ w n·N (`paper`).

    N is the normal of the depth map by central differences, and 0 on the image's border. The release finds it along
    rays that are `shifted` by half a pixel.
    """
    gradients = MapGradients.of(maps, _DEPTH_MAPS[depth], "alpha", "normal")
    return gradients.behind(set_normal_loss(gradients, 1, camera, depth, form, rays))


def set_normal_loss(
    gradients: MapGradients, weight: float, camera: Camera, depth: DepthKind, form: NormalForm, rays: NormalRays,
    valid: Tensor | None = None,
) -> Tensor:  # fmt: skip
    """Returns the loss, and makes `weight` times its gradients those of the maps, which must have none yet.

    A pixel where `valid` is false has no term. Its own gradients are left for the caller to clear.
    """
    maps, workspace, depths = gradients.maps, gradients.workspace, _DEPTH_MAPS[depth]
    expected, as_paper = depth == "expected", form == "paper"
    normal = maps.normal
    if valid is not None:
        normal = blanked(normal, valid, workspace.tensor("valid_normal", normal.shape))
    inputs = getattr(maps, depths), maps.alpha, normal
    loss, found = workspace.scalar(), [*map(gradients.blank, (depths, "alpha", "normal"))]
    workspace.kernels.normal_loss(workspace, camera, expected, as_paper, rays == "exact", weight, inputs, loss, found)
    gradients[depths], gradients["normal"] = found[0], found[2]
    if expected or as_paper:  # otherwise it is zero
        gradients["alpha"] = found[1]
    if valid is not None:  # what a pixel with no normal costs
        loss -= (blanked(maps.alpha, ~valid) if as_paper else ~valid).sum() / valid.numel()
    return loss
