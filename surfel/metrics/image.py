"""How well renders match photos."""

from collections.abc import Iterable
from statistics import fmean
from typing import TYPE_CHECKING, NamedTuple

import torch
from torch import Tensor

from surfel.errors import SurfelError
from surfel.losses.masking import blanked
from surfel.losses.photometric import photometric_loss

if TYPE_CHECKING:  # Training must work where the hub's client is not installed.
    from surfel.metrics.lpips import Lpips

MAX_PSNR = 100.0  # dB. A perfect view's is infinite, which JSON cannot hold.
MAX_GAIN = 2.0  # as in training


class Pair(NamedTuple):
    """A render and its photo."""

    color: Tensor  # (H, W, 3)
    photo: Tensor  # (H, W, 3) uint8
    valid: Tensor | None = None  # (H, W) bool: false on the pixels that do not count
    backdrop: Tensor | float = 0.0  # (H, W, 3): the background's share of the colour, which has no exposure


def psnr(color: Tensor, photo: Tensor, valid: Tensor | None = None) -> float:
    """In dB, of a render against a uint8 photo. The render is clamped to [0, 1] and not quantised."""
    errors = color.detach().cpu().double().clamp(0, 1) - photo.cpu().double() / 255
    errors = errors if valid is None else errors[valid.cpu()]
    return float(-10 * torch.log10(errors.square().mean()))


def held_out_scores(pairs: Iterable[Pair], lpips: "Lpips | None") -> dict[str, float]:
    """Means over the pairs, which are taken one at a time."""
    views = [_view_scores(Pair(*pair), lpips) for pair in pairs]
    if not views:
        raise SurfelError("There are no held-out views to score.")
    return {name: fmean(view[name] for view in views) for name in views[0]}


def _view_scores(pair: Pair, lpips: "Lpips | None") -> dict[str, float]:
    render = pair.color.detach().float()
    if render.isnan().any():
        raise SurfelError("The render of a held-out view holds NaN.")
    valid = None if pair.valid is None else pair.valid.to(render.device)
    color = blanked((render.clamp(0, 1) * 255).floor() / 255, valid)  # as the release's PNG files hold it
    photo = blanked(pair.photo.to(render.device), valid)
    # Where both are black they agree, so a distance between them comes from the other pixels.
    share = 1.0 if valid is None else float(valid.double().mean())
    ssim = 1 - float(photometric_loss(color, photo, 1.0)) / share
    scores = {
        "psnr_test": min(psnr(color, photo, valid), MAX_PSNR),
        "psnr_gains_test": min(psnr(_with_gains(render, photo, valid, pair.backdrop), photo, valid), MAX_PSNR),
        "ssim_test": ssim,
    }
    if lpips is not None:
        truth = photo / 255
        scores["lpips_test"] = lpips(2 * color - 1, 2 * truth - 1) / share
        scores["lpips_release_test"] = lpips(color, truth) / share  # the release leaves out the step to [−1, 1]
    return scores


def _with_gains(color: Tensor, photo: Tensor, valid: Tensor | None, backdrop: Tensor | float) -> Tensor:
    """The render with the surfels' share of each channel scaled to fit the photo, by least squares."""
    own, wanted = color.double() - backdrop, photo.double() / 255 - backdrop
    counted = blanked(own * (photo < 255), valid)  # A saturated pixel does not tell how bright it was.
    fit, norm = (counted * wanted).sum((0, 1)), (counted * own).sum((0, 1))
    gains = torch.where(norm > 0, fit / norm, 1).clamp(1 / MAX_GAIN, MAX_GAIN)
    return own * gains + backdrop
