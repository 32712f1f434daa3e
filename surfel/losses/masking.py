"""Leaving out the pixels that a mask says to ignore."""

import torch
from torch import Tensor


def blanked(values: Tensor, valid: Tensor | None, out: Tensor | None = None) -> Tensor:
    """An image, (H, W) or (H, W, C), with zeros where `valid`, (H, W) bool, is false. With no mask, itself."""
    if valid is None:
        return values
    return torch.where(_like(values, valid), values, values.new_zeros(()), out=out)


def detached(values: Tensor, valid: Tensor) -> Tensor:
    """The same image, through which no gradient passes where `valid` is false."""
    return torch.where(_like(values, valid), values, values.detach())


def _like(values: Tensor, valid: Tensor) -> Tensor:
    return valid if values.ndim == 2 else valid[..., None]
