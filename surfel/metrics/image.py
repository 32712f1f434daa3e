"""How well renders match photos."""

from collections.abc import Iterable
from statistics import fmean
from typing import TYPE_CHECKING

import torch
from torch import Tensor

from surfel.errors import SurfelError
from surfel.losses.photometric import photometric_loss

if TYPE_CHECKING:  # Training must work where the hub's client is not installed.
    from surfel.metrics.lpips import Lpips

MAX_PSNR = 100.0  # dB. A perfect view's is infinite, which JSON cannot hold.


def psnr(color: Tensor, photo: Tensor) -> float:
    """In dB, of a render against a uint8 photo. The render is clamped to [0, 1] and not quantised."""
    errors = color.detach().cpu().double().clamp(0, 1) - photo.cpu().double() / 255
    return float(-10 * torch.log10(errors.square().mean()))


def held_out_scores(pairs: Iterable[tuple[Tensor, Tensor]], lpips: "Lpips | None") -> dict[str, float]:
    """Means over (render, uint8 photo) pairs, (H, W, 3) each, which are taken one at a time."""
    views = [_view_scores(color.detach(), photo.to(color.device), lpips) for color, photo in pairs]
    if not views:
        raise SurfelError("There are no held-out views to score.")
    return {name: fmean(view[name] for view in views) for name in views[0]}


def _view_scores(color: Tensor, photo: Tensor, lpips: "Lpips | None") -> dict[str, float]:
    if color.isnan().any():
        raise SurfelError("The render of a held-out view holds NaN.")
    color = (color.float().clamp(0, 1) * 255).floor() / 255  # as the release's PNG files hold it
    ssim = 1 - float(photometric_loss(color, photo, 1.0))
    scores = {"psnr_test": min(psnr(color, photo), MAX_PSNR), "ssim_test": ssim}
    if lpips is not None:
        truth = photo / 255
        scores["lpips_test"] = lpips(2 * color - 1, 2 * truth - 1)
        scores["lpips_release_test"] = lpips(color, truth)  # the release leaves out the step to [−1, 1]
    return scores
