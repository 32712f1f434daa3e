"""The training loop."""

import sys
from collections.abc import Callable, Iterator, Mapping
from functools import cached_property, partial
from types import MappingProxyType
from typing import Self

import torch
from torch import Tensor
from tqdm import tqdm

from surfel.backend import naming_the_load
from surfel.budget import Budget
from surfel.errors import SurfelError
from surfel.losses.extra import ExtraLoss, Shot, Step
from surfel.losses.normal import normal_loss
from surfel.losses.photometric import photometric_loss
from surfel.raster.maps import Maps
from surfel.raster.native import render
from surfel.scene import Scene
from surfel.settings import TrainingSettings
from surfel.surfels import Surfels
from surfel.train.adam import Adam
from surfel.train.densify import Densifier
from surfel.train.exposure import exposed
from surfel.train.neighbours import find_neighbours
from surfel.train.photos import DeviceImages
from surfel.train.randomness import Purpose, generator, view_order
from surfel.train.start import initial_surfels
from surfel.train.watch import LossWatch, check_finite

CHECK_INTERVAL = 50
SILHOUETTE_WEIGHT = 0.1
NO_EXTRA: Mapping[str, ExtraLoss] = MappingProxyType({})


def train(
    scene: Scene, settings: TrainingSettings, device: torch.device, extra: Mapping[str, ExtraLoss] = NO_EXTRA
) -> Surfels:
    trainer = Trainer.at_start(scene, settings, device, extra)
    for _ in trainer.run():
        pass
    return trainer.surfels.map(torch.Tensor.detach)


def _never() -> bool:
    return False


class Trainer:
    def __init__(
        self, scene: Scene, settings: TrainingSettings, surfels: Surfels, extra: Mapping[str, ExtraLoss] = NO_EXTRA
    ) -> None:
        self.extra = extra
        self.scene, self.views = scene, scene.views
        self.settings = settings
        self.extent = scene.extent
        if self.extent < 1e-6 * float(scene.views[0].camera.centre.norm()) or self.extent == 0:
            raise SurfelError("All the photos were taken from one point, so they give no depth.")
        device = surfels.means.device
        self.photos = DeviceImages([view.image for view in scene.views], device)
        masks = [view.mask for view in scene.views if view.mask is not None]
        self.silhouettes = DeviceImages(masks, device) if scene.is_object else None
        self.background = torch.tensor(settings.train.background_color, device=device)
        self.budget = Budget(device)
        self.optimizer = Adam(surfels, self.budget)
        self.densifier = Densifier(settings, self.extent, self.optimizer)
        self.watch = LossWatch()
        self.next_step = 1

    @classmethod
    def at_start(
        cls, scene: Scene, settings: TrainingSettings, device: torch.device, extra: Mapping[str, ExtraLoss] = NO_EXTRA
    ) -> Self:
        surfels = initial_surfels(scene, settings.seed, settings.train.primitive, settings.train.start)
        return cls(scene, settings, surfels.to(device), extra)

    @property
    def surfels(self) -> Surfels:
        return self.optimizer.surfels

    def run(self, hurry: Callable[[], bool] = _never) -> Iterator[int]:
        """Trains to the end. Yields the next step whenever the state is whole, and within a step once `hurry()`."""
        # As in the release, the model "at step k" is the one that step k would render: k − 1 steps have changed it.
        total = self.settings.train.iterations
        refresh = 0.2 if sys.stderr.isatty() else 30
        with tqdm(total=total, initial=self.next_step, desc="Training", unit="step", mininterval=refresh) as progress:
            while (first := self.next_step) < total:
                self.advance(total, hurry)
                if self.watch.curves:
                    loss = self.watch.curves[-1]["loss"]
                    progress.set_postfix_str(f"loss {loss:.4f}, {len(self.surfels)} surfels", refresh=False)
                progress.update(self.next_step - first)
                yield self.next_step
        check_finite(self.surfels, f"At step {total - 1}")

    def advance(self, stop: int, hurry: Callable[[], bool] = _never) -> None:
        """Takes the steps up to the next check, and none from `stop` on. Where it checks changes no result.

        The host waits for the device only at that check. If a step before it overflowed the budget, nothing has
        changed since, and the steps from there are taken again with larger buffers.
        """
        with naming_the_load(len(self.surfels), self.views[0].camera):
            step = self.next_step
            while True:
                self.find_gradients(step)
                if not (self._checks_at(step) or step + 1 >= stop or hurry()):
                    self.update(step)
                    step += 1
                elif (overflowed := self.budget.settle()) is not None:
                    self.optimizer.rewind(step - overflowed)
                    self.watch.rewind(overflowed)
                    step = overflowed
                else:
                    break
            self.watch.check(self.surfels)
            if step % CHECK_INTERVAL == 0 or step + 1 == self.settings.train.iterations:
                self.watch.end_row(step, len(self.surfels))

            # Both drop the gradients of what they change, which so misses this step's update, as in the release.
            if self.densifier.densifies_at(step):
                before = len(self.surfels)
                self.densifier.densify(step)
                self.budget.expect_growth(len(self.surfels) / before)
            if self.densifier.resets_at(step):
                self.densifier.reset_opacities()
            self.update(step)
        self.next_step = step + 1

    def _checks_at(self, step: int) -> bool:
        return step % CHECK_INTERVAL == 0 or self.densifier.densifies_at(step) or self.densifier.resets_at(step)

    def find_gradients(self, step: int) -> None:
        index = self.view_index(step)
        screen = self.surfels.means.new_empty(len(self.surfels), 2).requires_grad_()
        self.budget.step = step
        maps, terms = self.losses(step, index, screen)
        torch.autograd.backward([term for term in terms.values() if term.requires_grad])
        self.watch.record(step, self.views[index].name, terms)
        if self.densifier.is_active(step):
            assert screen.grad is not None
            self.densifier.record(screen.grad, maps.radii)

    def update(self, step: int) -> None:
        # An extra loss may reach coefficients that are not yet rendered.
        degree = self.settings.train.sh_degree if self.extra else self.sh_degree(step)
        self.optimizer.step(self.rates(step), self.settings.train.rates.higher_sh, degree)

    def losses(self, step: int, view_index: int, screen: Tensor) -> tuple[Maps, dict[str, Tensor]]:
        """Renders the channels that this step's loss needs, and returns its weighted terms."""
        settings, camera = self.settings, self.views[view_index].camera
        dist_form = settings.dist.form if settings.dist.weight and step > settings.warmup.dist else "none"
        normal_form = settings.normal.form if settings.normal.weight and step > settings.warmup.normal else "none"
        extra = {name: loss for name, loss in self.extra.items() if step > loss.after}
        draw = partial(
            render,
            self.surfels,
            sh_degree=self.sh_degree(step),
            background=self.background,
            raster=settings.raster,
            ndc_far=settings.ndc.far,
            budget=self.budget,
        )
        geometry = dist_form != "none" or normal_form != "none" or bool(extra)
        maps = draw(camera, geometry=geometry, distortion=dist_form, screen=screen)
        terms = {"photometric": self._photometric(maps, self.photos[view_index])}
        if self.silhouettes is not None:  # or surfels of the background's colour could fill the background
            terms["silhouette"] = SILHOUETTE_WEIGHT * (maps.alpha - self.silhouettes[view_index].float()).abs().mean()
        if dist_form != "none":
            terms["distortion"] = settings.dist.weight * maps.distortion.mean()
        if normal_form != "none":
            terms["normal"] = settings.normal.weight * normal_loss(
                maps, camera, settings.depth.kind, normal_form, settings.normal.rays
            )
        for name, loss in extra.items():
            view, *neighbours = (self._shot(index, loss) for index in [view_index, *self._neighbours[view_index]])
            seed = int(generator(settings.seed, Purpose.EXTRA_LOSSES, step).integers(2**63))
            shown = Step(
                step, self.surfels, view, maps, neighbours, lambda shot: draw(shot.camera, distortion="none"), seed
            )
            value = loss.function(shown)
            if not isinstance(value, Tensor) or value.shape != ():
                raise SurfelError(f"The {name} loss must return a tensor with no dimensions, as `.mean()` gives.")
            terms[name] = loss.weight * value.float()
        return maps, terms

    def _photometric(self, maps: Maps, photo: Tensor) -> Tensor:
        train, color = self.settings.train, maps.color
        if train.exposure == "gains":
            color = exposed(maps, photo, None if train.background == "black" else self.background)
        return photometric_loss(color, photo, train.dssim_weight, train.ssim_contrast)

    @cached_property
    def _neighbours(self) -> list[list[int]]:
        return find_neighbours(self.scene)

    def _shot(self, index: int, loss: ExtraLoss) -> Shot:
        view, priors = self.views[index], {name: maps[index] for name, maps in loss.priors.items()}
        return Shot(view.name, view.camera, partial(self.photos.__getitem__, index), priors)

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
