"""An extra loss, made from its part and its settings."""

import logging
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor

from surfel.data.priors import load_priors, prior_folder
from surfel.errors import SurfelError
from surfel.parts import load_part
from surfel.raster.native import check_features
from surfel.settings import Settings
from surfel.surfels import Surfels
from surfel.train.photos import TrainingPhotos
from surfel.train.step import Step, TrainingView

logger = logging.getLogger(__name__)


class ExtraLoss:
    def __init__(self, name: str, photos: TrainingPhotos, settings: Settings, device: torch.device) -> None:
        self.name, self.settings, self._device = name, settings.loss[name], device
        definition, scene = load_part("loss", name, settings), photos.scene
        self.part: Any = definition(scene) if isinstance(definition.func, type) else definition
        self.corrects_color, self._has_features = hasattr(self.part, "color"), hasattr(self.part, "features")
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
        priors: dict[str, list[Tensor]] = {}
        for prior, folder in self.settings.priors.items():
            maps = load_priors(prior, prior_folder(settings.data.folder, folder), scene)
            priors[prior] = [torch.from_numpy(each).to(device) for each in maps]
        self.views = TrainingView.all_of(photos, priors) if priors else None

    def learned(self) -> dict[str, Tensor]:
        return self.part.state_dict(prefix=f"loss.{self.name}.") if isinstance(self.part, torch.nn.Module) else {}

    def take_learned(self, learned: dict[str, Tensor]) -> None:
        """Goes on from what a loss of its name learned with an earlier model."""
        for name, values in self.learned().items():
            if name in learned and learned[name].shape == values.shape:
                values.copy_(learned[name])
            elif name in learned:
                logger.warning("%s starts afresh, since the model's has another shape.", name)

    def features(self, surfels: Surfels) -> Tensor | None:
        """The (N, C) values that it wants rendered with the step's view."""
        if not self._has_features:
            return None
        with torch.enable_grad():
            values = self.part.features(surfels)
        if values is not None:
            check_features(values, surfels)
        return values

    def color(self, step: Step, color: Tensor) -> Tensor:
        """The render as the photometric loss is to see it."""
        changed = self.part.color(step, color)
        if not (isinstance(changed, Tensor) and changed.shape == color.shape and changed.requires_grad):
            raise SurfelError(f"The {self.name} loss's `color` must return a differentiable (H, W, 3) tensor.")
        return changed.to(color).contiguous()

    def __call__(self, step: Step) -> Tensor:
        value = self.part(step)
        if not isinstance(value, Tensor) or value.ndim:
            raise SurfelError(f"The {self.name} loss must return a tensor with no dimensions, as `.mean()` gives.")
        return value.float() if value.device == self._device else value.to(self._device, torch.float32)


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
