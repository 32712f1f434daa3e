"""Multi-view consistency, by the kernel of csrc/math/multiview.h."""

import torch
from torch import Tensor

from surfel.camera import Camera
from surfel.errors import SurfelError
from surfel.losses.fused import MapGradients
from surfel.raster.maps import Maps


def warped_ncc_loss(
    maps: Maps,
    cameras: tuple[Camera, Camera],
    photos: tuple[Tensor, Tensor],
    noise: float,
    tolerance: float,
    cutoff: float,
    valid: tuple[Tensor | None, Tensor | None] = (None, None),
) -> Tensor:
    """How badly the second uint8 photo, warped by the expected depth of `maps`, matches the first.

    It is the mean over pixels of tolerance · log(1 + min(1 − NCC, cutoff) / tolerance), on grey 5×5 windows whose
    variances and covariance are raised by noise². A pixel counts if its alpha is above 0.5 and the surface faces
    the second camera, and neither photo's `valid`, (H, W) bool, is false there.
    """
    if any(photo.dtype != torch.uint8 or photo.device != maps.alpha.device for photo in photos):
        raise SurfelError("The photos must be uint8, and on the render's device.")
    gradients = MapGradients.of(maps, "depth_sum", "alpha", "normal")
    return gradients.behind(add_warped_ncc_loss(gradients, 1, cameras, photos, noise, tolerance, cutoff, valid))


def add_warped_ncc_loss(
    gradients: MapGradients,
    weight: float,
    cameras: tuple[Camera, Camera],
    photos: tuple[Tensor, Tensor],
    noise: float,
    tolerance: float,
    cutoff: float,
    valid: tuple[Tensor | None, Tensor | None] = (None, None),
) -> Tensor:
    """Returns that loss with no autograd, and adds `weight` times its gradients to those of the maps."""
    if min(noise, tolerance, cutoff) <= 0:
        raise SurfelError("The multiview loss's noise, tolerance and cutoff must be positive.")
    maps, workspace, loss = gradients.maps, gradients.workspace, gradients.workspace.scalar()
    workspace.kernels.multiview_loss(
        workspace, cameras, noise**2, tolerance, cutoff, weight, (maps.depth_sum, maps.alpha, maps.normal),
        (photos[0].contiguous(), photos[1].contiguous()), valid, loss, (gradients["depth_sum"], gradients["alpha"]),
    )  # fmt: skip
    return loss
