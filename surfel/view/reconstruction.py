"""A trained scene, and its pictures from any camera."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np
import torch
from matplotlib import colormaps
from torch import Tensor

from surfel.camera import Camera
from surfel.errors import SurfelError
from surfel.frame import SceneFrame
from surfel.mesh.mesh import Mesh
from surfel.mesh.tracer import Tracer
from surfel.raster.maps import Maps
from surfel.raster.native import render
from surfel.settings import DepthKind, Raster
from surfel.surfels import Surfels

Mode = Literal["colour", "depth", "normals", "mesh"]
_SURVEYED_VIEWS, _SURVEY_WIDTH = 5, 96
_TURBO = torch.from_numpy(colormaps["turbo"](np.linspace(0.05, 0.95, 256))[:, :3]).float()


@dataclass(frozen=True, eq=False)
class Reconstruction:
    """The cameras, the surfels and the mesh are all in `frame`, which suits the renderer's near plane."""

    label: str
    frame: SceneFrame
    cameras: list[Camera]  # those of training
    surfels: Surfels
    load_mesh: Callable[[], Mesh] | None  # None if it has no mesh
    raster: Raster
    depth_kind: DepthKind
    background: tuple[float, float, float]
    up: np.ndarray  # (3,)

    @cached_property
    def poses(self) -> np.ndarray:
        """(N, 4, 4)."""
        return np.stack([camera.world_to_camera.numpy() for camera in self.cameras])

    @cached_property
    def depths(self) -> tuple[float, float, float]:
        """A near, the median and a far depth of what the training cameras see."""
        seen = []
        for camera in self.cameras[:: max(1, len(self.cameras) // _SURVEYED_VIEWS)]:
            small = camera.resized(_SURVEY_WIDTH, max(1, _SURVEY_WIDTH * camera.height // camera.width))
            seen.append(seen_depths(self.render(small)))
        if not sum(map(len, seen)):
            raise SurfelError(f"The training cameras see none of the surfels of {self.label}.")
        near, median, far = np.percentile(np.concatenate(seen), [2, 50, 98])
        return float(near), float(median), float(far)

    def picture(self, camera: Camera, mode: Mode) -> np.ndarray:
        """(H, W, 3) uint8. Depth's colours span that of the training views, so they hold still along a path."""
        if mode == "mesh":
            hits = self._tracer.cast(camera)
            shades = np.where(hits.mask, hits.shades, self.background[0])
            return np.dstack([(255 * shades).astype(np.uint8)] * 3)
        maps = self.render(camera, geometry=mode != "colour")
        if mode == "colour":
            return _bytes(maps.color)
        if mode == "depth":
            return self.depth_picture(maps, *self.depths[::2])
        # As in a normal map: red is right, green is up, and blue is towards the eye.
        normals = maps.normal * maps.normal.new_tensor([1, -1, -1])
        return self._over_background(maps, 0.5 * (maps.alpha[..., None] + normals))

    def depth_picture(self, maps: Maps, near: float, far: float) -> np.ndarray:
        """(H, W, 3) uint8, from red at `near` to blue at `far`."""
        levels = (far - maps.depth(self.depth_kind)) / max(far - near, 1e-3 * far)
        colors = _TURBO.to(levels.device)[(255 * levels).clamp(0, 255).long()]
        return self._over_background(maps, colors * maps.alpha[..., None])

    @torch.no_grad()
    def render(self, camera: Camera, geometry: bool = True) -> Maps:
        return render(
            self.surfels, camera, background=self.background, raster=self.raster, geometry=geometry, distortion="none"
        )

    def _over_background(self, maps: Maps, shown: Tensor) -> np.ndarray:
        return _bytes(shown + (1 - maps.alpha[..., None]) * shown.new_tensor(self.background))

    @cached_property
    def _tracer(self) -> Tracer:
        assert self.load_mesh
        return Tracer(self.load_mesh())


def seen_depths(maps: Maps) -> np.ndarray:
    """(N,), on a coarse grid of pixels. Faint ones are left out, or a haze would stretch the range."""
    stride = max(1, maps.alpha.shape[1] // (2 * _SURVEY_WIDTH))
    depths, alphas = (values[::stride, ::stride] for values in (maps.median_depth, maps.alpha))
    return depths[alphas > 0.5 * alphas.max()].cpu().numpy()


def _bytes(color: Tensor) -> np.ndarray:
    return (255 * color).clamp_(0, 255).round_().byte().cpu().numpy()
