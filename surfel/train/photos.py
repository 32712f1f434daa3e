"""The training photos, on the device if they fit there."""

from collections.abc import Sequence
from functools import cached_property

import torch
from torch import Tensor

from surfel.errors import SurfelError
from surfel.losses.masking import blanked
from surfel.scene import Scene
from surfel.stereo.neighbours import find_neighbours

MAX_SHARE = 0.25  # of a GPU's memory; the rest is for the surfels


class TrainingPhotos:
    def __init__(self, scene: Scene, device: torch.device) -> None:
        self.scene = scene
        self._valid = [scene.valid(view) for view in scene.views]
        if not any(valid is None or valid.any() for valid in self._valid):
            raise SurfelError("The masks hide every pixel of the photos. They must be white on what to keep.")
        # What is to be ignored is black, so no loss can depend on it.
        images = [_blank(view.image, valid) for view, valid in zip(scene.views, self._valid, strict=True)]
        self.images = DeviceImages(images, device)
        self._masks = DeviceImages([torch.empty(0) if valid is None else valid for valid in self._valid], device)
        masks = [view.mask for view in scene.views if view.mask is not None]
        self.silhouettes = DeviceImages(masks, device) if scene.is_object else None

    def valid(self, index: int) -> Tensor | None:
        """`Scene.valid` of a view, on the device."""
        return None if self._valid[index] is None else self._masks[index]

    @cached_property
    def neighbours(self) -> list[list[int]]:
        return find_neighbours(self.scene)


class DeviceImages:
    """One image for each view. If they are too many for the GPU, each is copied over when it is asked for."""

    def __init__(self, images: Sequence[Tensor], device: torch.device) -> None:
        self._device = device
        self._fit = device.type == "cpu" or sum(image.nbytes for image in images) <= MAX_SHARE * _memory(device)
        self.stored = [image.to(device) for image in images] if self._fit else list(images)

    def __getitem__(self, index: int) -> Tensor:
        if self._fit:
            return self.stored[index]
        # A copy from pageable memory may wait for the GPU. Pinning them all at once would hold each photo twice.
        return self.stored[index].pin_memory().to(self._device, non_blocking=True)


def _blank(image: Tensor, valid: Tensor | None) -> Tensor:
    """Our loader's photos are blank already, and a copy would hold each twice."""
    blank = blanked(image, valid)
    return image if blank is image or torch.equal(blank, image) else blank


def _memory(device: torch.device) -> int:
    return torch.cuda.get_device_properties(device).total_memory
