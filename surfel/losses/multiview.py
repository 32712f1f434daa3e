"""Multi-view consistency, by the kernel of csrc/math/multiview.h."""

import torch
from torch import Tensor

from surfel.backend import Workspace
from surfel.camera import Camera
from surfel.errors import SurfelError
from surfel.losses.fused import with_gradients
from surfel.raster.maps import Maps


def warped_ncc_loss(
    maps: Maps,
    cameras: tuple[Camera, Camera],
    photos: tuple[Tensor, Tensor],
    noise: float,
    tolerance: float,
    cutoff: float,
) -> Tensor:
    """How badly the second uint8 photo, warped by the expected depth of `maps`, matches the first.

    It is the mean over pixels of tolerance · log(1 + min(1 − NCC, cutoff) / tolerance), on grey 5×5 windows whose
    variances and covariance are raised by noise². A pixel counts if its alpha is above 0.5 and the surface faces
    the second camera.
    """
    if min(noise, tolerance, cutoff) <= 0:
        raise SurfelError("The multiview loss's noise, tolerance and cutoff must be positive.")
    inputs = [values.float().contiguous() for values in (maps.depth_sum, maps.alpha, maps.normal)]
    device = inputs[0].device
    if any(photo.dtype != torch.uint8 or photo.device != device for photo in photos):
        raise SurfelError("The photos must be uint8, and on the render's device.")
    loss, gradients = inputs[0].new_empty(()), [torch.zeros_like(values) for values in inputs[:2]]
    workspace, photos = Workspace(device), (photos[0].contiguous(), photos[1].contiguous())
    workspace.kernels.multiview_loss(workspace, cameras, noise**2, tolerance, cutoff, inputs, photos, loss, gradients)
    return with_gradients(loss, inputs[:2], gradients)
