"""Adam over a set of surfels that grows and shrinks."""

import torch
from torch import Tensor

from surfel.backend import Workspace
from surfel.budget import Budget
from surfel.surfels import MAX_SH_DEGREE, Surfels


class Adam:
    """Owns the surfels being trained. Its updates are torch's Adam with ε = 1e-15, in one pass over each tensor."""

    def __init__(self, surfels: Surfels, budget: Budget | None = None) -> None:
        self.budget = budget
        self.surfels = surfels.map(lambda tensor: tensor.detach().float().contiguous().clone().requires_grad_())
        self.means = self.surfels.map(torch.zeros_like)
        self.variances = self.surfels.map(torch.zeros_like)
        self.steps = dict.fromkeys(surfels.tensors(), 0)

    def step(self, rates: dict[str, float], higher_sh_rate: float, sh_degree: int) -> None:
        """Updates the tensors that have a gradient, and drops it. SH above `sh_degree` must never have had one."""
        workspace = Workspace(self.surfels.means.device, self.budget)
        for name, values in self.surfels.tensors().items():
            if values.grad is None:
                continue
            self.steps[name] += 1
            later = (higher_sh_rate, sh_degree) if name == "sh" else (rates[name], MAX_SH_DEGREE)
            moments = getattr(self.means, name), getattr(self.variances, name)
            gradient = values.grad.contiguous()
            workspace.kernels.adam_step(workspace, values, *moments, gradient, self.steps[name], rates[name], *later)
            values.grad = None

    def rewind(self, steps: int) -> None:
        """Forgets the last `steps` updates, which the budget held back, and the gradients in hand."""
        for name, values in self.surfels.tensors().items():
            self.steps[name] -= steps
            values.grad = None

    def rebuild(self, surfels: Surfels, sources: Tensor, survivors: int) -> None:
        """Goes on with `surfels`. The first `survivors` keep the moments of their `sources`; the rest start anew."""

        def carry(moments: Tensor) -> Tensor:
            carried = moments.index_select(0, sources)
            carried[survivors:] = 0
            return carried

        self.surfels = surfels.map(torch.Tensor.requires_grad_)
        self.means = self.means.map(carry)
        self.variances = self.variances.map(carry)

    @torch.no_grad()
    def cap_opacities(self, logit: float) -> None:
        self.surfels.opacity_logits.clamp_(max=logit)
        self.surfels.opacity_logits.grad = None
        self.means.opacity_logits.zero_()
        self.variances.opacity_logits.zero_()
