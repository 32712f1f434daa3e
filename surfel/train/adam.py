"""Adam over a set of surfels that grows and shrinks, and over the parameters of parts."""

from collections.abc import Callable, Mapping

import torch
from torch import Tensor

from surfel.backend import Workspace
from surfel.errors import SurfelError
from surfel.surfels import MAX_SH_DEGREE, Surfels


class Adam:
    """Owns the surfels being trained. Its updates are torch's Adam with ε = 1e-15, in one pass over each tensor.

    When surfels are added or removed, their moments, gradients and extra tensors follow them.
    """

    surfels: Surfels
    first_moments: dict[str, Tensor]
    second_moments: dict[str, Tensor]

    def __init__(
        self,
        surfels: Surfels,
        others: Mapping[str, Tensor] | None = None,
        workspace: Workspace | None = None,
        before_edit: Callable[[], None] = lambda: None,
    ) -> None:
        self._others, self._before_edit = dict(others or {}), before_edit
        self._workspace = workspace or Workspace(surfels.means.device)
        own = surfels.map(lambda tensor: tensor.detach().float().contiguous().clone().requires_grad_())
        tensors = own.parameters() | self._others
        self.replace(own, *({name: torch.zeros_like(each) for name, each in tensors.items()} for _ in range(2)))
        self.steps = dict.fromkeys(self.parameters(), 0)

    def parameters(self) -> dict[str, Tensor]:
        return self.surfels.parameters() | self._others

    def step(self, rates: Mapping[str, float], higher_sh_rate: float, sh_degree: int) -> None:
        """Updates the tensors that have a gradient, and drops it. SH above `sh_degree` must never have had one."""
        updates, steps = [], self.steps
        for name, values, first, second in self._tensors:
            if (gradient := values.grad) is not None:
                count = steps[name] = steps[name] + 1
                rate, values.grad = rates.get(name, 0), None
                later = (higher_sh_rate, sh_degree) if name == "sh" else (rate, MAX_SH_DEGREE)
                dense = (gradient.to_dense() if gradient.is_sparse else gradient).contiguous()
                updates.append((values, first, second, dense, count, rate, *later))
        self._workspace.kernels.adam_step(self._workspace, updates)

    def replace(self, surfels: Surfels, first: Mapping[str, Tensor], second: Mapping[str, Tensor]) -> None:
        """Takes these surfels, and these moments of all the parameters, as they are."""
        self.surfels, self.first_moments, self.second_moments = surfels, dict(first), dict(second)
        self._tensors = [(name, values, first[name], second[name]) for name, values in self.parameters().items()]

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
        self.replace(self.surfels.with_parameters(changed), self.first_moments, self.second_moments)
