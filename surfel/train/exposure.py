"""Exposure compensation, by the kernels of csrc/math/exposure.h."""

from torch import Tensor

from surfel.losses.fused import MapGradients
from surfel.losses.masking import blanked


def exposed(
    gradients: MapGradients, photo: Tensor, background: Tensor, valid: Tensor | None = None
) -> tuple[Tensor, Tensor]:
    """The render's colour with each channel as bright as in `photo`, (H, W, 3) uint8, and the three gains."""
    maps, workspace = gradients.maps, gradients.workspace
    color, gains = workspace.tensor("exposed", maps.color.shape), workspace.tensor("gains", (3,))
    # Only opaque pixels set the gains, so those to ignore are shown as clear.
    alpha = maps.alpha if valid is None else blanked(maps.alpha, valid, workspace.tensor("valid_alpha", valid.shape))
    workspace.kernels.expose(workspace, maps.color, alpha, photo.contiguous(), background, gains, color)
    return color, gains


def exposed_backward(gradients: MapGradients, gains: Tensor, background: Tensor, is_black: bool) -> None:
    """Turns the gradient by that colour into those by the maps."""
    workspace, by_alpha = gradients.workspace, None if is_black else gradients["alpha"]
    workspace.kernels.expose_backward(workspace, gains, background, gradients["color"], by_alpha)
