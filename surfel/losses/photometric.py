"""The image loss."""

import torch
from torch import Tensor

from surfel.errors import SurfelError
from surfel.losses.fused import MapGradients
from surfel.raster.maps import Maps
from surfel.settings import Train


def photometric_loss(
    color: Tensor, photo: Tensor, dssim_weight: float, contrast: float = Train.ssim_contrast
) -> Tensor:
    """(1 − λ) L1 + λ (1 − SSIM) of a render, (H, W, 3), against a uint8 photo. SSIM pads with zeros.

    `contrast` is its K₂: texture much fainter than that counts for little.
    """
    if photo.dtype != torch.uint8 or photo.shape != color.shape or photo.device != color.device:
        raise SurfelError("The photo must be uint8, of the render's shape and on its device.")
    gradients = MapGradients.of(Maps(color=color), "color")
    return gradients.behind(set_photometric_loss(gradients, gradients.maps.color, photo, dssim_weight, contrast))


def set_photometric_loss(
    gradients: MapGradients, color: Tensor, photo: Tensor, dssim_weight: float, contrast: float
) -> Tensor:
    """Returns the loss of a contiguous float32 image, and makes its gradient that of the colour."""
    workspace, (height, width, _) = gradients.workspace, color.shape
    loss, gradients["color"] = workspace.scalar(), gradients.blank("color")
    workspace.kernels.photometric_loss(
        workspace, width, height, dssim_weight, contrast, color, photo.contiguous(), loss, gradients["color"]
    )
    return loss
