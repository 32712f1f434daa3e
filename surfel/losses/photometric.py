"""The image loss."""

import torch
from torch import Tensor

from surfel.errors import SurfelError
from surfel.losses.fused import MapGradients
from surfel.losses.masking import blanked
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
    gradients: MapGradients, color: Tensor, photo: Tensor, dssim_weight: float, contrast: float,
    valid: Tensor | None = None,
) -> Tensor:  # fmt: skip
    """Returns the loss of a contiguous float32 image, and makes its gradient that of the colour.

    Where `valid` is false the photo must be black. The render is made so too, as both are beyond the image's border.
    """
    workspace, (height, width, _) = gradients.workspace, color.shape
    loss, gradients["color"] = workspace.scalar(), gradients.blank("color")
    if valid is not None:
        color = blanked(color, valid, workspace.tensor("valid_color", color.shape))
    workspace.kernels.photometric_loss(
        workspace, width, height, dssim_weight, contrast, color, photo.contiguous(), loss, gradients["color"]
    )
    blanked(gradients["color"], valid, gradients["color"])
    return loss
