"""Stops a run whose numbers are no longer finite."""

import math

import torch
from torch import Tensor

from surfel.errors import SurfelError
from surfel.surfels import Surfels


class LossWatch:
    """Holds each step's loss terms where they were computed, so that a step never waits to read them."""

    def __init__(self) -> None:
        self.labels: list[tuple[int, str, str]] = []
        self.values: list[Tensor] = []
        self.mean_loss = math.nan  # over the steps of the last check

    def record(self, step: int, view_name: str, terms: dict[str, Tensor]) -> None:
        self.labels += [(step, view_name, term) for term in terms]
        self.values += [value.detach() for value in terms.values()]

    def check(self, surfels: Surfels) -> None:
        if not self.values:
            return
        values = torch.stack(self.values).tolist()
        for (step, view_name, term), value in zip(self.labels, values, strict=True):
            if not math.isfinite(value):
                raise SurfelError(f"The {term} loss is {value} at step {step}, on view {view_name}.")
        # The renderer leaves out a surfel whose position is NaN, so the loss alone would not show it.
        first, last = self.labels[0][0], self.labels[-1][0]
        for name, tensor in surfels.tensors().items():
            if not tensor.detach().sum().isfinite():
                raise SurfelError(f"Between steps {first} and {last}, some {name} stopped being finite.")
        self.mean_loss = sum(values) / (last - first + 1)
        self.labels, self.values = [], []
