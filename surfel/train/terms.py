"""An extra loss, made from its part and its settings."""

from dataclasses import replace
from typing import Any

import torch
from torch import Tensor

from surfel.data.priors import load_priors
from surfel.errors import SurfelError
from surfel.parts import load_part
from surfel.scene import Scene
from surfel.settings import Settings
from surfel.surfels import Surfels
from surfel.train.step import Step


class ExtraLoss:
    def __init__(self, name: str, scene: Scene, settings: Settings, device: torch.device) -> None:
        self.name, self.settings = name, settings.loss[name]
        definition = load_part("loss", name, settings)
        self.part: Any = definition(scene) if isinstance(definition.func, type) else definition
        self.parameters: dict[str, Tensor] = {}
        if isinstance(self.part, torch.nn.Module):
            named = self.part.to(device).named_parameters(f"loss.{name}")
            self.parameters = {key: values for key, values in named if values.requires_grad}
        if odd := [
            key for key, each in self.parameters.items() if each.dtype != torch.float32 or not each.is_contiguous()
        ]:
            raise SurfelError(f"{odd[0]} must be float32 and contiguous to be trained.")
        if (self.parameters or hasattr(self.part, "extras")) and self.settings.lr is None:
            raise SurfelError(f"The {name} loss has something to learn, so loss/{name}.yaml needs `lr`.")
        self.priors = {
            prior: [
                torch.from_numpy(each).to(device) for each in load_priors(settings.data.folder / folder, scene.views)
            ]
            for prior, folder in self.settings.priors.items()
        }

    def features(self, surfels: Surfels) -> Tensor | None:
        """The (N, C) values that it wants rendered with the step's view."""
        values = self.part.features(surfels) if hasattr(self.part, "features") else None
        if values is not None and (not isinstance(values, Tensor) or values.shape[:-1] != (len(surfels),)):
            raise SurfelError(f"The {self.name} loss's `features` must return a tensor of shape (N, C).")
        return values

    def color(self, step: Step, color: Tensor) -> Tensor:
        """The render as the photometric loss is to see it."""
        return self.part.color(step, color) if hasattr(self.part, "color") else color

    def __call__(self, step: Step) -> Tensor:
        value = self.part(step)
        if not isinstance(value, Tensor) or value.shape != ():
            raise SurfelError(f"The {self.name} loss must return a tensor with no dimensions, as `.mean()` gives.")
        return self.settings.weight * value.float().to(step.screen.device)


def with_extras(surfels: Surfels, part: Any) -> tuple[Surfels, list[str]]:
    """Adds the per-surfel tensors that a part asks for, and names them. A model that has one keeps its values."""
    asked = part.extras(surfels) if hasattr(part, "extras") else {}
    extras = {name: torch.as_tensor(values).to(surfels.means) for name, values in asked.items()}
    for name in extras.keys() & surfels.extras.keys():
        if extras[name].shape != surfels.extras[name].shape:
            raise SurfelError(f"The surfels already have an extra tensor {name}, of another shape.")
    if odd := [name for name in extras if not (name.isascii() and name.isidentifier())]:
        raise SurfelError(f"An extra tensor cannot be named {odd[0]!r}: use letters, digits and underscores.")
    return replace(surfels, extras=extras | surfels.extras), [f"extras.{name}" for name in extras]
