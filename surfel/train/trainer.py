"""The training loop."""

import sys

import torch
from torch import Tensor
from tqdm import tqdm

from surfel.backend import naming_the_load
from surfel.budget import Budget
from surfel.errors import SurfelError
from surfel.losses.normal import normal_loss
from surfel.losses.photometric import photometric_loss
from surfel.raster.maps import Maps
from surfel.raster.native import render
from surfel.scene import Scene
from surfel.settings import TrainingSettings
from surfel.surfels import Surfels
from surfel.train.adam import Adam
from surfel.train.densify import Densifier
from surfel.train.randomness import view_order
from surfel.train.start import initial_surfels
from surfel.train.watch import LossWatch, check_finite

CHECK_INTERVAL = 50


def train(scene: Scene, settings: TrainingSettings, device: torch.device) -> Surfels:
    trainer = Trainer(scene, settings, initial_surfels(scene, settings.seed).to(device))
    # As in the release, the model "at step k" is the one that step k would render: k − 1 steps have changed it.
    iterations = settings.train.iterations
    refresh_seconds = 0.2 if sys.stderr.isatty() else 30
    with tqdm(total=iterations, initial=1, desc="Training", unit="step", mininterval=refresh_seconds) as progress:
        step = 1
        while step < iterations:
            start, step = step, trainer.advance(step, iterations)
            status = f"loss {trainer.watch.mean_loss:.4f}, {len(trainer.surfels)} surfels"
            progress.set_postfix_str(status, refresh=False)
            progress.update(step - start)
    check_finite(trainer.surfels, f"At step {iterations - 1}")
    return trainer.surfels.map(torch.Tensor.detach)


class Trainer:
    def __init__(self, scene: Scene, settings: TrainingSettings, surfels: Surfels) -> None:
        self.views = scene.views
        self.settings = settings
        self.extent = scene.extent
        if self.extent < 1e-6 * float(scene.views[0].camera.centre.norm()) or self.extent == 0:
            raise SurfelError("All the photos were taken from one point, so they give no depth.")
        device = surfels.means.device
        self.photos = [view.image.to(device) for view in scene.views]
        self.background = torch.tensor(settings.train.background_color, device=device)
        self.budget = Budget(device)
        self.optimizer = Adam(surfels, self.budget)
        self.densifier = Densifier(settings, self.extent, self.optimizer)
        self.watch = LossWatch()

    @property
    def surfels(self) -> Surfels:
        return self.optimizer.surfels

    def advance(self, first: int, stop: int) -> int:
        """Takes the steps from `first`, counted from 1, to the next check or until `stop`. Returns the next to take.

        The host waits for the device only at that check. If a step before it overflowed the budget, nothing has
        changed since, and the steps from there are taken again with larger buffers.
        """
        last = next(step for step in range(first, stop) if self._checks_at(step) or step == stop - 1)
        with naming_the_load(len(self.surfels), self.views[0].camera):
            start: int | None = first
            while start is not None:
                for step in range(start, last):
                    self.find_gradients(step)
                    self.update(step)
                self.find_gradients(last)
                if (start := self.budget.settle()) is not None:
                    self.optimizer.rewind(last - start)
                    self.watch.rewind(start)
            self.watch.check(self.surfels)

            # Both drop the gradients of what they change, which so misses this step's update, as in the release.
            if self.densifier.densifies_at(last):
                before = len(self.surfels)
                self.densifier.densify(last)
                self.budget.expect_growth(len(self.surfels) / before)
            if self.densifier.resets_at(last):
                self.densifier.reset_opacities()
            self.update(last)
        return last + 1

    def _checks_at(self, step: int) -> bool:
        return step % CHECK_INTERVAL == 0 or self.densifier.densifies_at(step) or self.densifier.resets_at(step)

    def find_gradients(self, step: int) -> None:
        index = self.view_index(step)
        screen = self.surfels.means.new_empty(len(self.surfels), 2).requires_grad_()
        self.budget.step = step
        maps, terms = self.losses(step, index, screen)
        torch.autograd.backward(list(terms.values()))
        self.watch.record(step, self.views[index].name, terms)
        if self.densifier.is_active(step):
            assert screen.grad is not None
            self.densifier.record(screen.grad, maps.radii)

    def update(self, step: int) -> None:
        self.optimizer.step(self.rates(step), self.settings.train.rates.higher_sh, self.sh_degree(step))

    def losses(self, step: int, view_index: int, screen: Tensor) -> tuple[Maps, dict[str, Tensor]]:
        """Renders the channels that this step's loss needs, and returns its weighted terms."""
        settings, camera = self.settings, self.views[view_index].camera
        dist_form = settings.dist.form if settings.dist.weight and step > settings.warmup.dist else "none"
        normal_form = settings.normal.form if settings.normal.weight and step > settings.warmup.normal else "none"
        maps = render(
            self.surfels,
            camera,
            self.sh_degree(step),
            self.background,
            geometry=dist_form != "none" or normal_form != "none",
            distortion=dist_form,
            ndc_far=settings.ndc.far,
            screen=screen,
            budget=self.budget,
        )
        terms = {"photometric": photometric_loss(maps.color, self.photos[view_index], settings.train.dssim_weight)}
        if dist_form != "none":
            terms["distortion"] = settings.dist.weight * maps.distortion.mean()
        if normal_form != "none":
            terms["normal"] = settings.normal.weight * normal_loss(maps, camera, settings.depth.kind, normal_form)
        return maps, terms

    def view_index(self, step: int) -> int:
        epoch, position = divmod(step - 1, len(self.views))
        return view_order(self.settings.seed, epoch, len(self.views))[position]

    def sh_degree(self, step: int) -> int:
        return min(step // self.settings.schedule.sh_interval, self.settings.train.sh_degree)

    def rates(self, step: int) -> dict[str, float]:
        rates = self.settings.train.rates
        decay = (rates.final_position / rates.position) ** min(step / self.settings.schedule.position_decay, 1)
        return {
            "means": rates.position * decay * self.extent,
            "quats": rates.rotation,
            "log_scales": rates.scale,
            "opacity_logits": rates.opacity,
            "sh": rates.color,
        }
