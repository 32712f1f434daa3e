"""How well a model's renders match a scene's photos."""

from collections.abc import Iterator, Sequence
from statistics import fmean

from surfel.metrics.image import Pair, held_out_scores, psnr
from surfel.model import Model
from surfel.scene import Scene, View


def image_metrics(model: Model, scene: Scene, lpips: bool = False) -> dict[str, float]:
    """The PSNR of the training views and, if some are held out, their PSNR, SSIM and on request LPIPS."""
    training = [psnr(pair.color, pair.photo, pair.valid) for pair in _pairs(model, scene, scene.decode().views)]
    metrics = {"psnr_train": fmean(training)}
    if scene.test_views:
        network = None
        if lpips:
            from surfel.metrics.lpips import Lpips  # the hub's client, which training does without

            network = Lpips.load(model.surfels.means.device)
        metrics |= held_out_scores(_pairs(model, scene, scene.test_views), network)
    return metrics


def _pairs(model: Model, scene: Scene, views: Sequence[View]) -> Iterator[Pair]:
    """A view that is wholly masked has no score."""
    _, background = model.surfels.drawing(None, None)
    for view in views:
        if (valid := scene.valid(view)) is None or valid.any():
            maps = model.render(view, geometry=False)
            backdrop = (1 - maps.alpha[..., None]) * maps.color.new_tensor(background)
            yield Pair(maps.color, view.image, valid, backdrop)
