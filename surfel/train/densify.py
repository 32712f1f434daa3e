"""Adaptive density control: when to clone, split, prune and reset, and how."""

import math

import numpy as np
import torch
from torch import Tensor

from surfel.backend import Workspace
from surfel.errors import SurfelError
from surfel.settings import TrainingSettings
from surfel.surfels import Surfels, rotation_matrices
from surfel.train.adam import Adam
from surfel.train.randomness import Purpose, generator
from surfel.train.start import logit

SPLIT_SHRINK = 1.6


class Densifier:
    """Thresholds are compared with the stored logs and logits, since torch's sigmoid varies with the thread count."""

    def __init__(self, settings: TrainingSettings, extent: float, optimizer: Adam) -> None:
        self.settings = settings
        self.extent = extent
        self.optimizer = optimizer
        self._restart_statistics()

    def _restart_statistics(self) -> None:
        means = self.optimizer.surfels.means
        self.statistics = means.new_zeros(len(means), 2)  # Σ |screen gradient|, and the views that saw the surfel

    def is_active(self, step: int) -> bool:
        return step < self.settings.schedule.densify_before

    def densifies_at(self, step: int) -> bool:
        schedule = self.settings.schedule
        return self.is_active(step) and step > schedule.densify_after and step % schedule.densify_interval == 0

    def resets_at(self, step: int) -> bool:
        schedule = self.settings.schedule
        if schedule.reset_interval is None:
            return False
        extra = self.settings.train.background == "white" and step == schedule.densify_after
        return self.is_active(step) and (step % schedule.reset_interval == 0 or extra)

    def record(self, screen_gradients: Tensor, radii: Tensor) -> None:
        workspace = Workspace(radii.device, self.optimizer.budget)
        workspace.kernels.update_statistics(workspace, screen_gradients.contiguous(), radii, self.statistics)

    def reset_opacities(self) -> None:
        self.optimizer.cap_opacities(logit(self.settings.train.densify.reset_opacity))

    @torch.no_grad()
    def densify(self, step: int) -> None:
        """Leaves the surviving originals, then the clones, the first children and the second children."""
        rules, schedule, surfels = self.settings.train.densify, self.settings.schedule, self.optimizer.surfels
        sums, counts = self.statistics.unbind(1)
        signals = sums / counts.clamp(min=1)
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

        originals, clones, parents = ((kept & group).nonzero()[:, 0] for group in (~splits, chosen & ~splits, splits))
        sources = torch.cat([originals, clones, parents, parents])
        grown = surfels.map(lambda tensor: tensor.index_select(0, sources))
        self._scatter_children(grown.map(lambda tensor: tensor[len(originals) + len(clones) :]), step)
        self.optimizer.rebuild(grown, sources, len(originals))
        self._restart_statistics()

    def _scatter_children(self, children: Surfels, step: int) -> None:
        """Moves each copy to a point drawn from its parent's Gaussian (a surfel's is flat), and shrinks it."""
        noise = generator(self.settings.seed, Purpose.SPLITS, step).standard_normal(
            children.log_scales.shape, np.float32
        )
        offsets = torch.from_numpy(noise).to(children.means.device) * children.log_scales.exp()
        frames = rotation_matrices(children.quats)
        children.means.add_(sum(frames[:, :, axis] * offsets[:, axis, None] for axis in range(children.SCALES)))
        children.log_scales.sub_(math.log(SPLIT_SHRINK))
