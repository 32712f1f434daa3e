"""Carries depth from edges and texture into plain regions, by fitting planes to each."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import torch
from scipy import ndimage
from torch import Tensor

from surfel.stereo.agreement import votes_on
from surfel.stereo.view import StereoView, dot

GRADIENTS = (1.2, 3, 7)  # in grey values a pixel: regions are bounded by edges of each strength in turn
MIN_REGION = 60  # pixels
RIM, FILLED_RIM = 3, 1  # pixels around a region that give evidence, and that take its plane
MIN_EVIDENCE, MAX_EVIDENCE = 12, 200  # pixels
FAINT = 8  # a window of this variance counts half: faint texture on a plain surface is often a reflection
TOLERANCE = 1  # in pixels of disparity, of a point on a plane
FREE_TRIES, ALIGNED_TRIES = 64, 24
FREE_WORTH = 0.6  # a plane through any two edges fits them, so one that faces no axis needs more support
PLANES = 3  # at most, in a region
TILE = 4  # pixels that choose a plane together
REACH = 24  # pixels, within which evidence counts about alike
MIN_SUPPORT = 0.2
MAX_LEVERAGE = {True: 40, False: 14}  # how far an aligned plane and a free one may reach, in variances of their points
EXTRA_COST = {True: 0.1, False: 0.4}  # by which a plane may match worse than a known one, and than another


class _Plane(NamedTuple):
    plane: np.ndarray
    precision: np.ndarray  # (3, 3): r · precision · r is above 1 for a ray r that is too far from its points


def fill_plain(
    views: Sequence[StereoView], evidence: Sequence[Tensor], axes: np.ndarray, random: np.random.Generator
) -> list[Tensor]:
    """Gives the views each plane that two neighbours find as well, or one where few see it. Returns where it did."""
    before = [(view.planes, view.known) for view in views]
    filled = []
    for view, sure in zip(views, evidence, strict=True):
        planes = torch.from_numpy(_Regions(view, sure, axes, random).planes()).to(view.rays)
        extra = view.costs_of(planes[None])[0] - view.costs
        fits = extra < torch.where(view.known, EXTRA_COST[True], EXTRA_COST[False])
        filled.append(fits & view.usable & (dot(planes, view.rays) > 0))
        view.planes, view.known = torch.where(filled[-1], planes, view.planes), view.known | filled[-1]
    votes = [votes_on(view) for view in views]
    for view, where, (agreeing, passing, able), (planes, known) in zip(views, filled, votes, before, strict=True):
        where &= (agreeing > passing) & (agreeing >= (able // 2).clamp(max=2))
        view.planes, view.known = torch.where(where, view.planes, planes), known | where
    return filled


class _Regions:
    """The plain regions of one view. Pixels are indices into the flattened image."""

    def __init__(self, view: StereoView, sure: Tensor, axes: np.ndarray, random: np.random.Generator) -> None:
        self._view, self._random, self._tolerance = view, random, TOLERANCE * view.disparity
        self._axes = np.einsum("aj,ij->ai", axes, view.camera.world_to_camera[:3, :3].numpy())
        self._rays = view.rays.flatten(1).T.cpu().double().numpy()
        self._inverse_depths = view.inverse_depths.flatten().cpu().double().numpy()
        self._trust = torch.where(sure, view.contrast / (view.contrast + FAINT), 0).flatten().cpu().double().numpy()
        self._pixel = np.diag([1, 1, 0]) / view.camera.pinhole[0] ** 2  # a pixel's variance, among rays

    def planes(self) -> np.ndarray:
        """(3, H, W), and zero where there is none. Of the regions that hold a pixel, the best supported decides."""
        planes, best, width = np.zeros_like(self._rays), np.zeros(len(self._rays)), self._view.camera.width
        for around, inside in self._regions():
            count = len(sure := around[self._trust[around] > 0])
            if not MIN_EVIDENCE <= count <= 0.9 * len(around):
                continue
            chances = self._trust[sure] / self._trust[sure].sum()
            drawn = self._random.choice(sure, min(MAX_EVIDENCE, 2 * count), p=chances)
            rays, inverse_depths = self._rays[drawn], self._inverse_depths[drawn]
            if found := list(self._fit(rays, inverse_depths)):
                tiles = inside // width // TILE * width + inside % width // TILE
                _, first, tile_of = np.unique(tiles, return_index=True, return_inverse=True)
                chosen, support = self._choose(found, self._rays[inside[first]], rays, inverse_depths)
                worth = np.where(support > MIN_SUPPORT, support, 0)[tile_of]
                wins = worth > best[inside]
                best[inside[wins]], planes[inside[wins]] = worth[wins], chosen[tile_of[wins]]
        return planes.T.reshape(self._view.rays.shape)

    def _regions(self) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """The pixels of each with its whole rim, and with the part of it that is filled."""
        channels = self._view.colors.cpu().numpy()
        gradients = np.sqrt(np.mean([ndimage.gaussian_gradient_magnitude(each, 0.7) ** 2 for each in channels], 0))
        for limit in GRADIENTS:
            labels = ndimage.label(ndimage.binary_opening(gradients < limit))[0]
            labels[np.bincount(labels.ravel())[labels] < MIN_REGION] = 0
            distances, nearest = ndimage.distance_transform_edt(labels == 0, return_indices=True)
            grown = np.where(distances <= RIM, labels[tuple(nearest)], 0).ravel()
            for (pixels,) in ndimage.value_indices(grown, ignore_value=0).values():
                yield pixels, pixels[distances.ravel()[pixels] <= FILLED_RIM]

    def _fit(self, rays: np.ndarray, inverse_depths: np.ndarray) -> Iterator[_Plane]:
        """By RANSAC. A point in front of a plane may be of something that hides it, but one behind counts against."""
        triples = self._random.integers(len(rays), size=(FREE_TRIES, 3))
        triples = triples[np.abs(np.linalg.det(rays[triples])) > 1e-6]
        free = np.linalg.solve(rays[triples], inverse_depths[triples][..., None])[..., 0]
        singles = self._random.integers(len(rays), size=ALIGNED_TRIES)
        facing = np.einsum("ai,ni->an", self._axes, rays[singles])
        axis, single = np.nonzero(np.abs(facing) > 0.05)
        aligned = self._axes[axis] * (inverse_depths[singles[single]] / facing[axis, single])[:, None]
        tries = np.vstack([free, aligned])
        gaps = self._gaps(tries, rays, inverse_depths)
        worth = np.where(np.arange(len(tries)) < len(free), FREE_WORTH, 1)[:, None]
        scores, left = worth * np.maximum(1 - gaps**2, 0) - 0.5 * (gaps < -2), np.ones(len(rays), bool)
        for _ in range(PLANES):
            best = int(scores[:, left].sum(axis=1).argmax())
            plane, is_aligned = tries[best], best >= len(free)
            for _ in range(2):
                on = left & (np.abs(self._gaps(plane[None], rays, inverse_depths)[0]) < 1)
                if on.sum() < max(8, 0.1 * len(rays)):
                    return
                spread = np.einsum("ni,nj->ij", rays[on], rays[on]) / on.sum() + self._pixel
                target = np.einsum("ni,n->i", rays[on], inverse_depths[on]) / on.sum() + self._pixel @ plane
                scaled = plane * (plane @ target) / (plane @ spread @ plane)
                plane = scaled if is_aligned else np.linalg.solve(spread, target)
            left &= ~on
            yield _Plane(plane, np.linalg.inv(spread + is_aligned * REACH**2 * self._pixel) / MAX_LEVERAGE[is_aligned])

    def _choose(
        self, found: list[_Plane], tiles: np.ndarray, rays: np.ndarray, inverse_depths: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """For each tile's ray, the plane that the evidence near it supports, and how well."""
        planes, precisions = map(np.array, zip(*found, strict=True))
        gaps = self._gaps(planes, rays, inverse_depths)
        on = np.abs(gaps) < 1
        squares = np.square(tiles[:, 0, None] - rays[:, 0]) + np.square(tiles[:, 1, None] - rays[:, 1])
        nearness = 1 / (squares + REACH**2 * self._pixel[0, 0])
        support = np.einsum("tn,pn->tp", nearness, on - 1.0 * (gaps < -2)) / nearness.sum(axis=1, keepdims=True)
        support[np.einsum("ti,pij,tj->tp", tiles, precisions, tiles) > 1] = -1

        # Two planes meet in a hollow corner if each one's points lie in front of the other. Then the nearer is seen.
        in_front = (on[:, None] & (gaps > 1)).sum(axis=2) > on.sum(axis=1, keepdims=True) / 2
        rivals = (in_front & in_front.T | np.eye(len(planes), dtype=bool))[support.argmax(axis=1)]
        nearest = np.where(rivals, np.einsum("ti,pi->tp", tiles, planes), -np.inf).argmax(axis=1)
        return planes[nearest], support.max(axis=1)

    def _gaps(self, planes: np.ndarray, rays: np.ndarray, inverse_depths: np.ndarray) -> np.ndarray:
        """(planes, points), in tolerances: positive where the point is in front."""
        return (inverse_depths - np.einsum("pi,ni->pn", planes, rays)) / self._tolerance
