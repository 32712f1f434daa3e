"""How well renders match photos."""

import torch
from torch import Tensor


def psnr(color: Tensor, photo: Tensor) -> float:
    """In dB, of a render against a uint8 photo. The render is clamped to [0, 1] and not quantised."""
    errors = color.detach().cpu().double().clamp(0, 1) - photo.cpu().double() / 255
    return float(-10 * torch.log10(errors.square().mean()))
