"""The image loss."""

import torch
from torch import Tensor

from surfel.backend import Workspace
from surfel.errors import SurfelError
from surfel.losses.fused import with_gradients
from surfel.settings import Train


def photometric_loss(
    color: Tensor, photo: Tensor, dssim_weight: float, contrast: float = Train.ssim_contrast
) -> Tensor:
    """(1 − λ) L1 + λ (1 − SSIM) of a render, (H, W, 3), against a uint8 photo. SSIM pads with zeros.

    `contrast` is its K₂: texture much fainter than that counts for little.
    """
    if photo.dtype != torch.uint8 or photo.shape != color.shape or photo.device != color.device:
        raise SurfelError("The photo must be uint8, of the render's shape and on its device.")
    color = color.float().contiguous()
    height, width, _ = color.shape
    loss, gradient = color.new_empty(()), torch.empty_like(color)
    workspace = Workspace(color.device)
    workspace.kernels.photometric_loss(
        workspace, width, height, dssim_weight, contrast, color, photo.contiguous(), loss, gradient
    )
    return with_gradients(loss, [color], [gradient])
