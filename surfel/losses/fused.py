"""Our losses' kernels find their value and their gradients in one pass. This holds those, or joins them to autograd."""

from typing import Any

import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from surfel.backend import Workspace
from surfel.raster.maps import Maps


class MapGradients(dict[str, Tensor]):
    """The gradient of the weighted losses by each map, as far as it has been added up. One that is missing is zero."""

    def __init__(self, maps: Maps, workspace: Workspace) -> None:
        self.maps, self.workspace = maps, workspace

    def __missing__(self, name: str) -> Tensor:
        gradient = self[name] = self.blank(name).zero_()
        return gradient

    def blank(self, name: str) -> Tensor:
        """Room for a map's gradient, with no values."""
        return self.workspace.tensor(f"by_{name}", getattr(self.maps, name).shape)

    @classmethod
    def of(cls, maps: Maps, *names: str) -> "MapGradients":
        """For a loss that autograd calls, on maps from anywhere."""
        chosen = {name: getattr(maps, name).float().contiguous() for name in names}
        return cls(Maps(**chosen), Workspace(chosen[names[0]].device))

    def behind(self, loss: Tensor) -> Tensor:
        """`loss`, as a differentiable function of the maps."""
        return _Known.apply(loss, list(self.values()), *(getattr(self.maps, name) for name in self))


class _Known(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, loss: Tensor, gradients: list[Tensor], *_inputs: Tensor) -> Tensor:
        ctx.save_for_backward(*gradients)
        return loss.clone()

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, upstream: Tensor) -> tuple[Tensor | None, ...]:
        return None, None, *(gradient * upstream for gradient in ctx.saved_tensors)
