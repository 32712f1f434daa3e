"""From the photos to evenly spaced, oriented and coloured points on the surfaces that they show."""

from collections.abc import Iterable
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from surfel.backend import Workspace
from surfel.scene import Scene
from surfel.settings import Train
from surfel.stereo.agreement import are_solid, keep_agreed
from surfel.stereo.axes import find_axes
from surfel.stereo.patchmatch import match_views
from surfel.stereo.plain import fill_plain
from surfel.stereo.view import unit

SPACING = 1.5  # in stereo's pixels, unless that gives too many
PLAIN_SPACING = 3  # times that
MOST_SAMPLES = 2_000_000  # pixels, of all the views
BLANK = 4  # a pixel within so many grey values of the background's colour shows nothing
BACKDROP_DISTANCE = 8  # in depths of the surfaces, or extents of the scene if that is more
BACKDROP_SPACING = 10  # in stereo's pixels


class Seeds(NamedTuple):
    positions: np.ndarray  # (N, 3)
    normals: np.ndarray  # (N, 3), of any length
    colors: np.ndarray  # (N, 3), from 0 to 255
    spacings: np.ndarray  # (N,)

    @classmethod
    def joined(cls, parts: Iterable[Self]) -> Self:
        return cls(*map(np.concatenate, zip(*parts, strict=True)))

    @classmethod
    def at(cls, where: Tensor, *maps: Tensor) -> Self:
        """From the four as images, whose channels come first."""
        return cls(*(each[..., where].cpu().double().numpy().T for each in maps))

    def take(self, rows: np.ndarray) -> "Seeds":
        return Seeds(*(each[rows] for each in self))

    def some(self, most: int, random: np.random.Generator) -> "Seeds":
        return self.take(np.sort(random.permutation(len(self.spacings))[:most]))


class Stereo:
    """A scene's depth maps, where its photos agree on them."""

    def __init__(self, scene: Scene, train: Train, device: torch.device, random: np.random.Generator) -> None:
        self._scene, self._random, self._device = scene, random, device
        self.views = match_views(scene, Workspace(device), random)
        evidence = keep_agreed(self.views)
        self.filled = [torch.zeros_like(view.known) for view in self.views]
        # Among curved things a plain region is seldom flat, and is more often a highlight.
        if train.start.planes and (axes := find_axes(self.views, random)) is not None:
            self.filled = fill_plain(self.views, evidence, axes, random)
        blank = 255 * torch.tensor(train.background_color, device=device)[:, None, None]
        self._shown = [view.usable & ((view.colors - blank).abs().amax(0) > BLANK) for view in self.views]

    def surfaces(self, most: int) -> Seeds:
        """At most so many, and further apart where the photos show less detail."""
        share = min(0.5, MOST_SAMPLES / sum(view.known.numel() for view in self.views))
        parts = []
        for view, filled, shown in zip(self.views, self.filled, self._shown, strict=True):
            drawn = torch.from_numpy(self._random.random(filled.shape, np.float32)).to(self._device)
            where = view.known & shown & (drawn < torch.where(filled, 0.4 * share, share))
            spacings = torch.where(filled, PLAIN_SPACING, 1) * SPACING / (view.inverse_depths * view.camera.pinhole[0])
            parts.append(Seeds.at(where, view.points(), view.to_world(unit(view.planes)), view.colors, spacings))
        samples = Seeds.joined(parts)
        samples = samples.take(np.linalg.norm(samples.positions - self._centre, axis=1) < self._far)
        while len((seeds := thinned(samples)).spacings) > max(most, 100):
            samples = samples._replace(spacings=samples.spacings * max(1.1, (len(seeds.spacings) / most) ** 0.4))
        return self.solid(seeds).some(most, self._random)

    def solid(self, seeds: Seeds) -> Seeds:
        """Without those that the views see through."""
        points = torch.from_numpy(seeds.positions.T).float().contiguous().to(self._device)
        return seeds.take(are_solid(points, self.views).cpu().numpy())

    def backdrop(self) -> Seeds:
        """On a far sphere, behind whatever has no depth. Without it, training paints that on sheets among the rest."""
        parts = []
        for view, shown in zip(self.views, self._shown, strict=True):
            lacking = ~view.known | (view.inverse_depths < 1 / self._far)
            maps = torch.cat([torch.stack([lacking, shown]), view.colors * lacking, view.to_world(view.rays)])
            tiles = functional.avg_pool2d(maps[None], BACKDROP_SPACING, ceil_mode=True)[0]
            directions, spacing = unit(tiles[5:]), self._far * BACKDROP_SPACING / view.camera.pinhole[0]
            positions = self._far * directions + view.camera.centre.to(tiles)[:, None, None]
            where, colors = (tiles[0] > 0.4) & (tiles[1] > 0.9), tiles[2:5] / tiles[0]
            parts.append(Seeds.at(where, positions, directions, colors, torch.full_like(tiles[0], spacing)))
        samples = Seeds.joined(parts)
        outward = samples.positions - self._centre
        outward /= np.linalg.norm(outward, axis=1, keepdims=True)
        return thinned(samples._replace(positions=self._centre + self._far * outward, normals=outward))

    @cached_property
    def _centre(self) -> np.ndarray:
        return np.mean([view.camera.centre.numpy() for view in self.views], axis=0)

    @cached_property
    def _far(self) -> float:
        offsets = self._scene.points.detach().cpu().numpy()[:: len(self._scene.points) // 1000 + 1] - self._centre
        return BACKDROP_DISTANCE * max(float(np.median(np.linalg.norm(offsets, axis=1))), self._scene.extent)


def thinned(samples: Seeds) -> Seeds:
    """Their means in the cells of grids whose sides double, each sample in the grid nearest to its spacing.

    A cell that the finer grids have covered is left empty.
    """
    if not len(samples.spacings):
        return samples
    typical = np.median(samples.spacings)
    levels, seeds = np.round(np.log2(samples.spacings / typical)), samples.take(np.empty(0, int))
    for level in np.unique(levels):
        side, own = typical * 2**level, samples.take(levels == level)
        cells, cell_of, counts = np.unique(_cells(own.positions, side), return_inverse=True, return_counts=True)
        finer, finer_counts = np.unique(_cells(seeds.positions, side), return_counts=True)
        means = (np.stack([np.bincount(cell_of, each) for each in values.T], 1) / counts[:, None] for values in own[:3])
        found = Seeds._make([*means, np.full(len(cells), side)])
        seeds = Seeds.joined([seeds, found.take(~np.isin(cells, finer[finer_counts >= 2]))])
    return seeds


def _cells(positions: np.ndarray, side: float) -> np.ndarray:
    x, y, z = np.floor(positions / side).astype(np.int64).T
    return (x << 42) + (y << 21) + z
