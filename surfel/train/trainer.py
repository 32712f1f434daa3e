"""The training loop."""

import sys
from collections.abc import Callable, Iterator
from dataclasses import fields
from functools import cached_property
from typing import Any

import torch
from torch import Tensor
from tqdm import tqdm

from surfel.backend import Workspace, choose_device, naming_the_load
from surfel.budget import Budget
from surfel.camera import Camera
from surfel.errors import SurfelError
from surfel.losses.fused import MapGradients
from surfel.model import Model
from surfel.parts import is_ours, load_part, use_plugins
from surfel.raster.maps import Maps
from surfel.raster.native import render
from surfel.scene import Scene
from surfel.settings import Settings, TrainingSettings
from surfel.stereo.neighbours import pixel_footprint
from surfel.surfels import Surfels
from surfel.train.adam import Adam
from surfel.train.objective import Objective
from surfel.train.photos import TrainingPhotos
from surfel.train.randomness import seed_libraries, view_order
from surfel.train.start import first_model
from surfel.train.state import PartState
from surfel.train.step import Step, TrainingView
from surfel.train.terms import ExtraLoss, with_extras
from surfel.train.watch import LossWatch, check_finite

CHECK_INTERVAL = 50

State = tuple[dict[str, Any], dict[str, Tensor]]  # what JSON can hold, and the rest


def train_model(scene: Scene, settings: Settings) -> Model:
    """Trains the settings' recipe on the scene, from the first step to the last."""
    trainer = Trainer(scene, settings)
    for _ in trainer.run():
        pass
    return trainer.model()


class _Overflow(BaseException):
    """A render needed larger buffers than the GPU had been given. No part's `except` should catch it."""


class Trainer:
    def __init__(self, scene: Scene, settings: Settings, surfels: Surfels | None = None) -> None:
        """It starts from `surfels`, on their device, if they are given."""
        self.scene, self.settings, self.extent = scene.decode(), settings, scene.extent
        if self.extent < 1e-6 * float(scene.views[0].camera.centre.norm()) or self.extent == 0:
            raise SurfelError("All the photos were taken from one point, so they give no depth.")
        device = choose_device(settings.device) if surfels is None else surfels.means.device
        self.photos = TrainingPhotos(scene, device)
        self._views = TrainingView.all_of(self.photos, {})
        self.budget = Budget(device)
        self._workspace = Workspace(device, self.budget)

        names = [("strategy", settings.strategy.name), *(("loss", name) for name in settings.active_losses)]
        self._has_own_parts = not all(is_ours(*name) for name in names)
        if self._has_own_parts and settings.plugins:
            use_plugins(settings.plugins, afresh=True)
        self._seed_libraries(0)
        shown = TrainingSettings(**{each.name: getattr(settings, each.name) for each in fields(TrainingSettings)})
        self.strategy = load_part(*names[0], settings)(scene, shown)
        self.extra = [ExtraLoss(name, self.photos, settings, device) for name in settings.active_losses]

        if surfels is None:
            first = first_model(scene, settings, device)
            surfels = first.surfels.to(device)
            for loss in self.extra:
                loss.take_learned(first.learned)
            if hasattr(self.strategy, "start") and not settings.init:
                surfels = self.strategy.start(surfels).to(device)
        surfels, _ = with_extras(surfels, self.strategy)
        self._part_rates: dict[str, float] = {}
        for loss in self.extra:
            surfels, added = with_extras(surfels, loss.part)
            self._part_rates |= dict.fromkeys([*added, *loss.parameters], loss.settings.lr or 0)

        self.objective = Objective(settings, self.photos, self.extra, self._workspace, surfels.SCALES)
        learned = {name: values for loss in self.extra for name, values in loss.parameters.items()}
        self.optimizer = Adam(surfels, learned, self._workspace, self._before_edit)
        parts = {f"loss.{loss.name}": getattr(loss.part, "func", loss.part) for loss in self.extra}
        options = {f"loss.{loss.name}.options": loss.settings.options for loss in self.extra}
        self.part_state = PartState({"strategy": self.strategy, **parts, **options})
        self.watch = LossWatch()
        self.next_step, self._edited = 1, False

    @property
    def surfels(self) -> Surfels:
        return self.optimizer.surfels

    def model(self) -> Model:
        """The model as it stands."""
        learned = {name: values for loss in self.extra for name, values in loss.learned().items()}
        return Model.of(self.surfels.map(Tensor.detach), self.scene, self.settings, learned)

    def run(self, hurry: Callable[[], bool] = lambda: False) -> Iterator[int]:
        """Trains to the end. Yields the next step whenever the state is whole, and within a step once `hurry()`."""
        # As in the release, the model "at step k" is the one that step k would render: k − 1 steps have changed it.
        total = self.settings.train.iterations
        refresh = 0.2 if sys.stderr.isatty() else 30
        with tqdm(total=total, initial=self.next_step, desc="Training", unit="step", mininterval=refresh) as progress:
            while (first := self.next_step) < total:
                self.advance(total, hurry)
                # State that cannot be saved shows soon after its part starts, and long before a checkpoint needs it.
                starts = [0, self.settings.schedule.densify_after, *(loss.settings.after for loss in self.extra)]
                if self._has_own_parts and any(-CHECK_INTERVAL < first - each <= 3 * CHECK_INTERVAL for each in starts):
                    self.part_state.check()
                    self.part_state.save(self.surfels.parameters().values())
                if self.watch.curves:
                    loss = self.watch.curves[-1]["loss"]
                    progress.set_postfix_str(f"loss {loss:.4f}, {len(self.surfels)} surfels", refresh=False)
                progress.update(self.next_step - first)
                yield self.next_step
        check_finite(self.surfels, f"At step {total - 1}")

    def advance(self, stop: int, hurry: Callable[[], bool] = lambda: False) -> None:
        """Takes the steps up to the next check, and none from `stop` on. Where it checks changes no result.

        The host waits for a GPU only at that check. If a step before it overflowed the budget, all of them are taken
        again from a copy of the state, with larger buffers.
        """
        with naming_the_load(len(self.surfels), self.scene.views[0].camera):
            start = self.state() if self.budget.can_overflow else None
            while True:
                try:
                    return self._take_steps(stop, hurry)
                except (_Overflow, Exception) as fault:
                    # After an overflow the maps are rubbish, which may make a part raise.
                    if not (start and (isinstance(fault, _Overflow) or self.budget.settle())):
                        raise
                self.load_state(start)

    @torch.no_grad()
    def _take_steps(self, stop: int, hurry: Callable[[], bool]) -> None:
        self._workspace.refresh()
        self._edited, count = False, len(self.surfels)
        while True:
            self.take_step(step := self.next_step)
            self.next_step += 1
            if self._edited or step % CHECK_INTERVAL == 0 or self.next_step >= stop or hurry():
                break
        self._wait_and_check()
        self.budget.refit(growth=len(self.surfels) / count)
        if step % CHECK_INTERVAL == 0 or self.next_step == self.settings.train.iterations:
            self.watch.end_row(step, count)

    def _wait_and_check(self) -> None:
        if self.budget.settle():
            raise _Overflow
        self.watch.check(self.surfels)

    def _before_edit(self) -> None:
        self._wait_and_check()
        self._edited = True

    def take_step(self, number: int) -> None:
        """Call it with autograd turned off."""
        self._seed_libraries(number)
        self.budget.step = number
        # A user's part may keep a map or a gradient of the last step.
        self._workspace.renew(reuse_tensors=not self._has_own_parts)
        step, degree = self.step(number, self.view_index(number)), self.sh_degree(number)
        self._call_strategy("before", step)
        self.watch.record(number, step.view.name, self.objective.find_gradients(step, degree))
        self._call_strategy("after", step)
        # An extra loss may reach coefficients that are not yet rendered.
        train = self.settings.train
        self.optimizer.step(self.rates(number), train.rates.higher_sh, train.sh_degree if self.extra else degree)

    def _call_strategy(self, hook: str, step: Step) -> None:
        if hasattr(self.strategy, hook):
            getattr(self.strategy, hook)(step)
            if self._edited and not len(self.surfels):
                raise SurfelError(f"The strategy removed every surfel at step {step.number}.")

    def step(self, number: int, view_index: int) -> Step:
        """The step before anything is rendered."""
        gradients = MapGradients(maps := Maps(), self._workspace)
        return Step(number, self._views[view_index], maps, self.optimizer, gradients, self._draw, self.settings.seed)

    def _draw(self, number: int, camera: Camera, features: Tensor | None) -> Maps:
        return render(
            self.surfels, camera, self.sh_degree(number), self.objective.background, raster=self.settings.raster,
            distortion="none", features=features, budget=self.budget,
        )  # fmt: skip

    def _seed_libraries(self, step: int) -> None:
        if self._has_own_parts:
            seed_libraries(self.settings.seed, step, self._workspace.device)

    def view_index(self, step: int) -> int:
        epoch, position = divmod(step - 1, len(self.scene.views))
        return view_order(self.settings.seed, epoch, len(self.scene.views))[position]

    def sh_degree(self, step: int) -> int:
        """A model that training starts from already uses all its degrees."""
        most = self.settings.train.sh_degree
        return most if self.settings.init else min(step // self.settings.schedule.sh_interval, most)

    @cached_property
    def _first_position_rate(self) -> float:
        rates = self.settings.train.rates
        if rates.position_pixels is None:
            return rates.position
        limit = rates.position_pixels * pixel_footprint(self.scene) / self.extent
        return min(rates.position, max(limit, rates.final_position))

    def rates(self, step: int) -> dict[str, float]:
        rates, first = self.settings.train.rates, self._first_position_rate
        decay = (rates.final_position / first) ** min(step / self.settings.schedule.position_decay, 1)
        return self._part_rates | {
            "means": first * decay * self.extent,
            "quats": rates.rotation,
            "log_scales": rates.scale,
            "opacity_logits": rates.opacity,
            "sh": rates.color,
        }

    def state(self) -> State:
        """A copy of all that the next step depends on. Random numbers follow from the seed and the step."""
        adam, own = self.optimizer, self.surfels.parameters()
        groups = {"surfels": own, "first_moments": adam.first_moments, "second_moments": adam.second_moments}
        tensors = {f"{group}.{name}": each.detach().clone() for group in groups for name, each in groups[group].items()}
        tensors |= {f"parts.{name}": each for name, each in self.part_state.save(own.values()).items()}
        curves, sums = list(self.watch.curves), dict(self.watch.sums)
        return {"next_step": self.next_step, "adam_steps": dict(adam.steps), "curves": curves, "sums": sums}, tensors

    def load_state(self, state: State) -> None:
        (values, tensors), adam, device = state, self.optimizer, self._workspace.device

        def group(prefix: str, names: Any) -> dict[str, Tensor]:
            return {name: tensors[f"{prefix}.{name}"].to(device, copy=True) for name in names}

        surfels = self.surfels.with_parameters(group("surfels", self.surfels.parameters()))
        moments = group("first_moments", adam.steps), group("second_moments", adam.steps)
        if parts := {name.removeprefix("parts."): each for name, each in tensors.items() if name.startswith("parts.")}:
            self.part_state.load(parts, device)
        adam.replace(surfels.map(Tensor.requires_grad_), *moments)
        adam.steps, self.next_step = dict(values["adam_steps"]), values["next_step"]
        self.watch = LossWatch(list(values["curves"]), dict(values["sums"]))
