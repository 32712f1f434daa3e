"""PatchMatch (Bleyer et al. 2011; Galliani et al. 2015): each pixel tries its neighbours' planes, and random ones."""

import math

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from surfel.backend import Workspace
from surfel.losses.masking import blanked
from surfel.scene import Scene
from surfel.stereo.neighbours import find_neighbours, probe_points
from surfel.stereo.view import StereoView, dot, unit

PIXELS = 40_000  # at most, in a view. Training finds what is finer
ROUNDS = (6, 3, 2)  # at a quarter, a half and the whole of that size
REACHES = (8, 1, 5, 2, 3, 1)  # in pixels, from which a round borrows planes. A size with fewer rounds takes the last
NEAREST = 0.6  # of the depth of the view's nearest probe: random planes lie between this and infinity
TILT = 0.55  # of a random plane's normal, along each axis


def match_views(scene: Scene, workspace: Workspace, random: np.random.Generator) -> list[StereoView]:
    """The scene's views, each with its best plane at every pixel."""
    neighbours, probes = find_neighbours(scene), probe_points(scene)
    views: list[StereoView] = []
    for level, rounds in enumerate(ROUNDS):
        coarser, views = [view.planes for view in views], []
        for view in scene.views:
            divisor = max(1, math.sqrt(view.camera.width * view.camera.height / PIXELS)) * 2 ** (
                len(ROUNDS) - 1 - level
            )
            mask = view.mask if scene.is_object else scene.valid(view)
            views.append(StereoView.of(view.camera, blanked(view.image, scene.valid(view)), mask, divisor, workspace))
        for index, own in enumerate(views):
            own.neighbours = [views[other] for other in neighbours[index]]
            depths = (probes[index] - own.camera.centre.numpy()) @ own.camera.world_to_camera[2, :3].numpy()
            search = _Search(own, NEAREST * max(float(depths.min()), 1e-3), random)
            search.run(coarser[index] if coarser else None, rounds)
    return views


class _Search:
    def __init__(self, view: StereoView, nearest: float, random: np.random.Generator) -> None:
        self._view, self._nearest, self._random = view, nearest, random

    def run(self, coarser: Tensor | None, rounds: int) -> None:
        view, size = self._view, self._view.rays.shape[1:]
        if coarser is None:
            view.planes = self._any_planes()
        else:
            view.planes = functional.interpolate(coarser[None], size, mode="nearest-exact")[0]
        view.costs = view.costs_of(view.planes[None])[0]
        for left, reach in zip(reversed(range(rounds)), REACHES[-rounds:], strict=True):
            for axis in (2, 1):
                self._keep_best([_shifted(view.planes, axis, by) for by in (reach, -reach)])
            spread, inverse_depths = 0.5 * 1.6**left, view.inverse_depths
            moved = self._through(view.planes, inverse_depths + self._noise() * (spread * view.disparity))
            tilted = self._through(unit(view.planes) + self._noise(3) * min(0.5, spread / 2), inverse_depths)
            self._keep_best([moved, tilted, *(self._any_planes() for _ in range(2 * (coarser is None)))])

    def _keep_best(self, candidates: list[Tensor]) -> None:
        view = self._view
        for planes, costs in zip(candidates, view.costs_of(torch.stack(candidates)), strict=True):
            view.planes = torch.where(costs < view.costs, planes, view.planes)
            view.costs = torch.minimum(costs, view.costs)

    def _any_planes(self) -> Tensor:
        return self._through(unit(self._view.rays) + TILT * self._noise(3), (self._noise() + 1) / (2 * self._nearest))

    def _through(self, normals: Tensor, inverse_depths: Tensor) -> Tensor:
        return normals * (inverse_depths / dot(normals, self._view.rays).clamp(min=1e-6))

    def _noise(self, *channels: int) -> Tensor:
        """From −1 to 1, at each pixel."""
        rays = self._view.rays
        return torch.from_numpy(self._random.random((*channels, *rays.shape[1:]), np.float32)).to(rays) * 2 - 1


def _shifted(planes: Tensor, axis: int, by: int) -> Tensor:
    side = planes.shape[axis]
    return planes.index_select(axis, (torch.arange(side, device=planes.device) + by).clamp(0, side - 1))
