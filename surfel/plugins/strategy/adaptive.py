"""The release's adaptive density control: when to clone, split, prune and reset, and how."""

import math

import numpy as np
import torch

from surfel import SurfelError, Surfels
from surfel.scene import Scene
from surfel.settings import TrainingSettings
from surfel.surfels import BACKDROP, logit, rotation_matrices
from surfel.train.adam import Adam
from surfel.train.randomness import Purpose, generator
from surfel.train.step import Step

SPLIT_SHRINK = 1.6
BACKDROP_SHARE = 0.2  # of its signal, or a backdrop would take the budget from the surfaces


class Strategy:
    """Thresholds are compared with the stored logs and logits, since torch's sigmoid varies with the thread count."""

    def __init__(self, scene: Scene, settings: TrainingSettings) -> None:
        self.settings, self.extent = settings, scene.extent
        self.statistics: torch.Tensor | None = None  # Σ |screen gradient|, and the views that saw the surfel

    def after(self, step: Step) -> None:
        if step.number >= self.settings.schedule.densify_before:
            return
        if self.statistics is None:
            self.statistics = step.surfels.means.new_zeros(len(step.surfels), 2)
        step.add_screen_gradients(self.statistics)
        # Both drop the gradients of what they change, which so misses this step's update, as in the release.
        if self.densifies_at(step.number):
            self.densify(step.optimizer, self.statistics, step.number)
            self.statistics = None
        if self.resets_at(step.number):
            self.reset_opacities(step.optimizer)

    def densifies_at(self, step: int) -> bool:
        schedule = self.settings.schedule
        return schedule.densify_after < step < schedule.densify_before and step % schedule.densify_interval == 0

    def resets_at(self, step: int) -> bool:
        schedule = self.settings.schedule
        if schedule.reset_interval is None or step >= schedule.densify_before:
            return False
        on_white = self.settings.train.background == "white" and step == schedule.densify_after
        return step % schedule.reset_interval == 0 or on_white

    def reset_opacities(self, optimizer: Adam) -> None:
        optimizer.forget("opacity_logits")
        optimizer.surfels.opacity_logits.clamp_(max=logit(self.settings.train.densify.reset_opacity)).grad = None

    def densify(self, optimizer: Adam, statistics: torch.Tensor, step: int) -> None:
        """Leaves the surviving originals, then the clones, the first children and the second children."""
        rules, schedule, surfels = self.settings.train.densify, self.settings.schedule, optimizer.surfels
        sums, counts = statistics.unbind(1)
        signals = sums / counts.clamp(min=1)
        if BACKDROP in surfels.extras:
            signals = torch.where(surfels.extras[BACKDROP] > 0.5, BACKDROP_SHARE * signals, signals)
        chosen = signals >= rules.threshold
        if rules.max_surfels and int(chosen.sum()) > (room := max(rules.max_surfels - len(surfels), 0)):
            chosen[signals.argsort(descending=True, stable=True)[room:]] = False
        log_sizes = surfels.log_scales.amax(1)
        splits = chosen & (log_sizes > math.log(rules.split_size * self.extent))
        log_sizes = torch.where(splits, log_sizes - math.log(SPLIT_SHRINK), log_sizes)

        # Clones and children inherit both reasons for pruning, so it can be decided before they are made.
        faint = (surfels.opacity_logits < logit(rules.prune_opacity)) & (step % schedule.prune_interval == 0)
        was_reset = schedule.reset_interval is not None and step > schedule.reset_interval
        large = (log_sizes > math.log(rules.prune_size * self.extent)) & was_reset
        kept = ~(faint | large)
        if not kept.any():
            raise SurfelError(
                f"Step {step} pruned all {len(surfels)} surfels: {int(faint.sum())} for an opacity below "
                f"{rules.prune_opacity} (train.densify.prune_opacity), and {int((large & ~faint).sum())} for a size "
                f"above {rules.prune_size * self.extent:.3g} (train.densify.prune_size)."
            )

        clones, parents = ((kept & group).nonzero()[:, 0] for group in (chosen & ~splits, splits))
        new = surfels[torch.cat([clones, parents, parents])]
        self._scatter(new[len(clones) :], step)
        optimizer.zero_grad()
        optimizer.keep(kept & ~splits)
        optimizer.append(new)

    def _scatter(self, children: Surfels, step: int) -> None:
        """Moves each copy to a point drawn from its parent's Gaussian (a surfel's is flat), and shrinks it."""
        random = generator(self.settings.seed, Purpose.SPLITS, step)
        noise = torch.from_numpy(random.standard_normal(children.log_scales.shape, np.float32))
        offsets = noise.to(children.means.device) * children.log_scales.exp()
        frames = rotation_matrices(children.quats)
        children.means.add_(sum(frames[:, :, axis] * offsets[:, axis, None] for axis in range(children.SCALES)))
        children.log_scales.sub_(math.log(SPLIT_SHRINK))
