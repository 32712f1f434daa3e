"""Keeps the loss curves, and stops a run whose numbers are no longer finite."""

import math

import torch
from torch import Tensor

from surfel.errors import SurfelError
from surfel.surfels import Surfels


class LossWatch:
    """Holds each step's loss terms where they were computed, so that a step never waits to read them."""

    def __init__(self, curves: list[dict[str, float]] | None = None, sums: dict[str, float] | None = None) -> None:
        self.labels: list[tuple[int, str, str]] = []
        self.values: list[Tensor] = []
        self.curves = curves or []  # the step, the count of surfels, and means since the row before
        self.sums = sums or {}  # since the last row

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
            self.sums[term] = self.sums.get(term, 0) + value
        first, last = self.labels[0][0], self.labels[-1][0]
        check_finite(surfels, f"Between steps {first - 1} and {last}")
        self.labels, self.values = [], []

    def end_row(self, step: int, surfel_count: int) -> None:
        steps = step - (self.curves[-1]["step"] if self.curves else 0)
        means = {term: total / steps for term, total in self.sums.items()}
        self.curves.append({"step": step, "surfels": surfel_count, "loss": sum(means.values()), **means})
        self.sums = {}


def check_finite(surfels: Surfels, when: str) -> None:
    """The renderer leaves out a surfel whose position is NaN, so the loss alone would not show it."""
    for name, tensor in surfels.parameters().items():
        if not tensor.detach().sum().isfinite():
            raise SurfelError(f"{when}, some {name} stopped being finite.")
