"""Asks nearby photos to agree with this one on the rendered surface."""

import torch
from torch import Tensor

from surfel.losses.multiview import warped_ncc_loss
from surfel.train.step import Step


def loss(step: Step, neighbours: int, noise: float, tolerance: float, cutoff: float) -> Tensor:
    picks = torch.randperm(len(step.neighbours), generator=step.random)[:neighbours].tolist()
    view, total = step.view, step.maps.alpha.new_zeros(())
    for other in (step.neighbours[pick] for pick in picks):
        cameras, photos = (view.camera, other.camera), (view.pixels, other.pixels)
        total = total + warped_ncc_loss(step.maps, cameras, photos, noise, tolerance, cutoff) / len(picks)
    return total
