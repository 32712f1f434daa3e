"""How well a model's renders match a scene's photos."""

from statistics import fmean

from surfel.metrics.image import held_out_scores, psnr
from surfel.model import Model
from surfel.scene import Scene


def image_metrics(model: Model, scene: Scene, lpips: bool = False) -> dict[str, float]:
    """The PSNR of the training views and, if some are held out, their PSNR, SSIM and on request LPIPS."""
    views = scene.decode().views
    metrics = {"psnr_train": fmean(psnr(model.render(view, geometry=False).color, view.image) for view in views)}
    if scene.test_views:
        network = None
        if lpips:
            from surfel.metrics.lpips import Lpips  # the hub's client, which training does without

            network = Lpips.load(model.surfels.means.device)
        pairs = ((model.render(view, geometry=False).color, view.image) for view in scene.test_views)
        metrics |= held_out_scores(pairs, network)
    return metrics
