"""Adam over a set of surfels that grows and shrinks, and over the parameters of parts."""

from collections.abc import Callable, Mapping

import torch
from torch import Tensor

from surfel.backend import Workspace
from surfel.budget import Budget
from surfel.errors import SurfelError
from surfel.surfels import MAX_SH_DEGREE, Surfels


class Adam:
    """Owns the surfels being trained. Its updates are torch's Adam with ε = 1e-15, in one pass over each tensor.

    When surfels are added or removed, their moments, gradients and extra tensors follow them.
    """

    def __init__(
        self,
        surfels: Surfels,
        others: Mapping[str, Tensor] | None = None,
        budget: Budget | None = None,
        before_edit: Callable[[], None] = lambda: None,
    ) -> None:
        self.surfels = surfels.map(lambda tensor: tensor.detach().float().contiguous().clone().requires_grad_())
        self._others, self._budget, self._before_edit = dict(others or {}), budget, before_edit
        self.first_moments = {name: torch.zeros_like(values) for name, values in self.parameters().items()}
        self.second_moments = {name: torch.zeros_like(values) for name, values in self.parameters().items()}
        self.steps = dict.fromkeys(self.parameters(), 0)

    def parameters(self) -> dict[str, Tensor]:
        return self.surfels.parameters() | self._others

    def step(self, rates: Mapping[str, float], higher_sh_rate: float, sh_degree: int) -> None:
        """Updates the tensors that have a gradient, and drops it. SH above `sh_degree` must never have had one."""
        workspace = Workspace(self.surfels.means.device, self._budget)
        for name, values in self.parameters().items():
            if values.grad is None:
                continue
            self.steps[name] += 1
            rate = rates.get(name, 0)
            later = (higher_sh_rate, sh_degree) if name == "sh" else (rate, MAX_SH_DEGREE)
            moments = self.first_moments[name], self.second_moments[name]
            gradient = values.grad.to_dense().contiguous()
            workspace.kernels.adam_step(workspace, values, *moments, gradient, self.steps[name], rate, *later)
            values.grad = None

    def zero_grad(self) -> None:
        """Drops the surfels' gradients, so that this step does not update them."""
        for values in self.surfels.parameters().values():
            values.grad = None

    def keep(self, rows: Tensor) -> None:
        """Keeps only these surfels, given as a mask or as indices. An index may repeat, which makes a copy."""
        rows = torch.arange(len(self.surfels), device=self.surfels.means.device)[rows]
        self._edit(lambda _, old, __: old.index_select(0, rows))

    def append(self, surfels: Surfels) -> None:
        """Adds surfels at the end, with fresh moments. An extra tensor that they lack starts at zero."""
        if surfels.SCALES != self.surfels.SCALES:
            raise SurfelError(f"The new surfels must have {self.surfels.SCALES} scales each.")
        given = surfels.parameters()

        def grown(name: str, old: Tensor, is_value: bool) -> Tensor:
            new = given[name].to(old) if is_value and name in given else old.new_zeros(len(surfels), *old.shape[1:])
            return torch.cat([old, new])

        self._edit(grown)

    def forget(self, name: str, rows: Tensor | slice = slice(None)) -> None:
        """Clears the moments of one of `surfels.parameters()`, as after setting its values by hand."""
        self._before_edit()
        self.first_moments[name][rows] = self.second_moments[name][rows] = 0

    @torch.no_grad()
    def _edit(self, change: Callable[[str, Tensor, bool], Tensor]) -> None:
        self._before_edit()
        changed = {}
        for name, values in self.surfels.parameters().items():
            changed[name] = change(name, values, True).requires_grad_()
            changed[name].grad = None if values.grad is None else change(name, values.grad, False)
            for moments in (self.first_moments, self.second_moments):
                moments[name] = change(name, moments[name], False)
        self.surfels = self.surfels.with_parameters(changed)
