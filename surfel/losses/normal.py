"""Normal consistency (eqs. 14 and 15)."""

from typing import Literal

import torch
from torch import Tensor

from surfel.backend import Workspace
from surfel.camera import Camera
from surfel.losses.fused import with_gradients
from surfel.raster.maps import Maps
from surfel.settings import DepthKind, NormalRays


def normal_loss(
    maps: Maps, camera: Camera, depth: DepthKind, form: Literal["code", "paper"], rays: NormalRays = "shifted"
) -> Tensor:
    """The mean over pixels of 1 − Ā Σ w n·N (`code`; Ā is alpha, detached) or of A − Σ w n·N (`paper`).

    N is the normal of the depth map by central differences, and 0 on the image's border. The release finds it along
    rays that are `shifted` by half a pixel.
    """
    expected, as_paper = depth == "expected", form == "paper"
    depths = maps.depth_sum if expected else maps.median_depth
    inputs = [values.float().contiguous() for values in (depths, maps.alpha, maps.normal)]
    loss, gradients = inputs[0].new_empty(()), [torch.empty_like(values) for values in inputs]
    workspace = Workspace(loss.device)
    workspace.kernels.normal_loss(workspace, camera, expected, as_paper, rays == "exact", inputs, loss, gradients)
    if not (expected or as_paper):
        del inputs[1], gradients[1]  # alpha's is zero
    return with_gradients(loss, inputs, gradients)
