"""Posed photos and starting points: what every loader returns and the trainer takes."""

import hashlib
import math
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import astuple, dataclass, field
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import torch
from torch import Tensor

from surfel.camera import Camera
from surfel.data.warp import Warp
from surfel.digest import digest
from surfel.frame import SceneFrame


@dataclass(frozen=True, eq=False)
class View:
    """A photo and its camera."""

    name: str
    camera: Camera
    image: Tensor = field(repr=False)  # (H, W, 3) uint8
    # (H, W) bool, false on the background or on pixels to ignore. A plain default would hide a deferred mask.
    mask: Tensor | None = field(default_factory=lambda: None, repr=False)
    warp: Warp | None = field(default=None, repr=False)  # from its file, which priors follow; None only resizes

    @classmethod
    def deferred(
        cls, name: str, camera: Camera, decode: Callable[[], tuple[np.ndarray, np.ndarray | None]],
        warp: Warp | None = None,
    ) -> Self:  # fmt: skip
        """Makes a view that calls `decode` for its image and its mask when either is first read."""
        view = object.__new__(cls)
        vars(view).update(name=name, camera=camera, warp=warp, _decode=decode)
        return view

    if not TYPE_CHECKING:  # or mypy would accept any attribute

        def __getattr__(self, name: str) -> Tensor | None:
            if name in ("image", "mask"):
                image, mask = self._decode()
                vars(self).update(image=torch.from_numpy(image), mask=None if mask is None else torch.from_numpy(mask))
            return object.__getattribute__(self, name)


@dataclass(frozen=True, eq=False)
class Scene:
    """The views to train on and to test with, and the points to start from."""

    views: tuple[View, ...]  # for training
    points: Tensor  # (P, 3) float32
    point_colors: Tensor  # (P, 3) uint8
    test_views: tuple[View, ...] = ()  # held out
    frame: SceneFrame = field(default_factory=SceneFrame)  # the cameras and points are in it
    is_object: bool = False  # every view has a mask, and its image shows the background colour outside it
    extent_limits: tuple[float, float] = (0, math.inf)
    poses: str | None = None  # a fingerprint of the poses if we found them, since they then set the coordinates
    ignores_masked: bool = False  # the masks hide pixels from training and the image metrics, and not only the mesh

    @property
    def extent(self) -> float:
        """1.1 times the training cameras' greatest distance from their mean. Rates and size limits scale with it."""
        centres = torch.stack([view.camera.centre for view in self.views])
        least, most = self.extent_limits
        return min(max(1.1 * float((centres - centres.mean(0)).norm(dim=1).max()), least), most)

    def valid(self, view: View) -> Tensor | None:
        """(H, W) bool: false on the view's pixels that training and the image metrics ignore. None if all count."""
        if self.ignores_masked and view.mask is not None and not view.mask.all():
            return view.mask
        return None

    def decode(self) -> Self:
        """Decodes all the photos and masks now, in parallel, and returns the scene."""
        # torch's thread count honours the job's CPU allowance; the machine's core count does not.
        with ThreadPoolExecutor(torch.get_num_threads()) as pool:
            list(pool.map(lambda view: view.image, [*self.views, *self.test_views]))
        return self

    def digest(self) -> str:
        """Fingerprints all that can change a training, a mesh or an image metric. It decodes the photos."""

        def of_view(view: View) -> list[Any]:
            tensors = view.camera.intrinsics, view.camera.world_to_camera, view.image, view.mask
            return [view.name, view.camera.width, view.camera.height, repr(view.warp), *map(_contents, tensors)]

        splits = [[of_view(view) for view in views] for views in (self.decode().views, self.test_views)]
        flags = self.is_object, self.ignores_masked
        numbers = np.hstack([*astuple(self.frame), self.extent_limits, flags]).astype(float).tolist()
        return digest([splits, _contents(self.points), _contents(self.point_colors), numbers, self.poses])


def _contents(tensor: Tensor | None) -> list[Any] | None:
    if tensor is None:
        return None
    return [str(tensor.dtype), tensor.shape, hashlib.sha256(tensor.numpy(force=True).tobytes()).hexdigest()]
