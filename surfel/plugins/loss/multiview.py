"""Asks nearby photos to agree with this one on the rendered surface."""

import torch
from torch import Tensor

from surfel.losses.multiview import add_warped_ncc_loss
from surfel.train.step import Step


def loss(step: Step, weight: float, neighbours: int, noise: float, tolerance: float, cutoff: float) -> Tensor:
    view, near, total = step.view, step.neighbours, step.maps.alpha.new_zeros(())
    picks = torch.randperm(len(near), generator=step.random).tolist()[:neighbours]
    for other in (near[pick] for pick in picks):
        pair, share = ((view.camera, other.camera), (view.pixels, other.pixels)), 1 / len(picks)
        valid = view.valid, other.valid
        value = add_warped_ncc_loss(step.gradients, share * weight, *pair, noise, tolerance, cutoff, valid)
        total.add_(value, alpha=share)
    return total
