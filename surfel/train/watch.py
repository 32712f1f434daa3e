"""Keeps the loss curves, and stops a run whose numbers are no longer finite."""

import math

import torch
from torch import Tensor

from surfel.errors import SurfelError
from surfel.surfels import Surfels

Terms = dict[str, tuple[float, Tensor]]  # each loss's weight, and its value before that


class LossWatch:
    """Holds each step's loss terms where they were computed, so that a step never waits to read them."""

    def __init__(self, curves: list[dict[str, float]] | None = None, sums: dict[str, float] | None = None) -> None:
        self._steps: list[tuple[int, str, Terms]] = []
        self.curves = curves or []  # the step, the count of surfels, and means since the row before
        # Since the last row. Only `loss` has the weights in it, so that runs with different weights can be compared.
        self.sums = sums or {}

    def record(self, step: int, view_name: str, terms: Terms) -> None:
        self._steps.append((step, view_name, terms))

    def check(self, surfels: Surfels) -> None:
        if not self._steps:
            return
        values = iter(torch.stack([value for *_, terms in self._steps for _, value in terms.values()]).tolist())
        for step, view_name, terms in self._steps:
            for term, (weight, _) in terms.items():
                if not math.isfinite(value := next(values)):
                    raise SurfelError(f"The {term} loss is {value} at step {step}, on view {view_name}.")
                self.sums["loss"] = self.sums.get("loss", 0) + weight * value
                self.sums[term] = self.sums.get(term, 0) + value
        check_finite(surfels, f"Between steps {self._steps[0][0] - 1} and {self._steps[-1][0]}")
        self._steps = []

    def end_row(self, step: int, surfel_count: int) -> None:
        steps = step - (self.curves[-1]["step"] if self.curves else 0)
        means = {term: total / steps for term, total in self.sums.items()}
        self.curves.append({"step": step, "surfels": surfel_count, **means})
        self.sums = {}


def check_finite(surfels: Surfels, when: str) -> None:
    """The renderer leaves out a surfel whose position is NaN, so the loss alone would not show it."""
    tensors = surfels.parameters()
    for name, total in zip(
        tensors, torch.stack([each.detach().sum() for each in tensors.values()]).tolist(), strict=True
    ):
        if not math.isfinite(total):
            raise SurfelError(f"{when}, some {name} stopped being finite.")
