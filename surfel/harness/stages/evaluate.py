"""The image metrics of a model."""

from statistics import fmean
from typing import Any

from surfel.harness.stages.inputs import Inputs
from surfel.metrics.image import held_out_scores, psnr


def compute(inputs: Inputs) -> dict[str, Any]:
    scene = inputs.scene
    metrics = {"psnr_train": fmean(psnr(inputs.render(view, geometry=False).color, view.image) for view in scene.views)}
    if scene.test_views:
        lpips = None
        if inputs.settings.data.lpips:
            from surfel.metrics.lpips import Lpips  # the hub's client, which training does without

            lpips = Lpips.load(inputs.device)
        pairs = ((inputs.render(view, geometry=False).color, view.image) for view in scene.test_views)
        metrics |= held_out_scores(pairs, lpips)
    return {"metrics": metrics}
