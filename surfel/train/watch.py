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

    def rewind(self, step: int) -> None:
        """Forgets `step` and those after it."""
        kept = sum(label[0] < step for label in self.labels)
        del self.labels[kept:], self.values[kept:]

    def check(self, surfels: Surfels) -> None:
        values = torch.stack(self.values).tolist()
        for (step, view_name, term), value in zip(self.labels, values, strict=True):
            if not math.isfinite(value):
                raise SurfelError(f"The {term} loss is {value} at step {step}, on view {view_name}.")
        first, last = self.labels[0][0], self.labels[-1][0]
        check_finite(surfels, f"Between steps {first - 1} and {last}")
        self.mean_loss = sum(values) / (last - first + 1)
        self.labels, self.values = [], []


def check_finite(surfels: Surfels, when: str) -> None:
    """The renderer leaves out a surfel whose position is NaN, so the loss alone would not show it."""
    for name, tensor in surfels.tensors().items():
        if not tensor.detach().sum().isfinite():
            raise SurfelError(f"{when}, some {name} stopped being finite.")
