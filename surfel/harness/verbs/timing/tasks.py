"""What the benchmark times. Each task does its work once for every view of the scene."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch

from surfel.raster.native import render
from surfel.scene import Scene
from surfel.settings import Distortion, Loss, Settings, Warmup
from surfel.surfels import Surfels
from surfel.train.trainer import Trainer

Task = Callable[[], None]
TaskMaker = Callable[[Surfels, Scene, Settings], Task]

FORWARD, BOTH_WAYS, STEP, L1_STEP = "forward", "forward and backward", "step", "step, dist=l1"
FEATURES_STEP = "step, 16 features"
NEVER = 10**9


def _forward(surfels: Surfels, scene: Scene, _settings: Settings) -> Task:
    background = surfels.means.new_zeros(3)

    def run() -> None:
        for view in scene.views:
            render(surfels, view.camera, background=background)

    return run


def _both_ways(surfels: Surfels, scene: Scene, _settings: Settings) -> Task:
    leaves = surfels.map(lambda tensor: tensor.detach().requires_grad_())
    background = surfels.means.new_zeros(3)

    def run() -> None:
        for view in scene.views:
            rendered = vars(render(leaves, view.camera, background=background)).values()
            maps = [values for values in rendered if values.requires_grad]
            torch.autograd.grad(maps, list(leaves.tensors().values()), maps)

    return run


def steps(**changes: Any) -> TaskMaker:
    """The costliest ordinary step: every loss, full SH and the densification statistic, but no event."""

    def make(surfels: Surfels, scene: Scene, settings: Settings) -> Task:
        schedule = replace(
            settings.schedule, sh_interval=1, densify_after=NEVER, densify_before=NEVER, reset_interval=NEVER
        )
        trainer = Trainer(scene, replace(settings, warmup=Warmup(0, 0), schedule=schedule, **changes), surfels)
        # Each run is the next whole pass over the views, at the final learning rate.
        trainer.next_step = settings.schedule.position_decay * len(scene.views) + 1

        def run() -> None:
            stop = trainer.next_step + len(scene.views)
            while trainer.next_step < stop:
                trainer.advance(stop)

        return run

    return make


TASKS: dict[str, TaskMaker] = {
    FORWARD: _forward,
    BOTH_WAYS: _both_ways,
    STEP: steps(dist=Distortion("ndc_sq", 1000)),
    L1_STEP: steps(dist=Distortion("l1", 0.3)),
    FEATURES_STEP: steps(
        dist=Distortion("ndc_sq", 1000),
        plugins=Path(__file__).with_name("parts"),
        loss={"channels": Loss(weight=0.01, lr=0.001, options={"count": 16})},
    ),
}
