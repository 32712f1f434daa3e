"""Which depths the other views bear out."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from surfel.stereo.view import StereoView, dot, transformed, unit

MAX_COST = 0.7
MIN_CONTRAST = 2.0  # a variance of grey values
AGREES, PASSES, HIDES = 0.7, -2.1, 8  # gaps, in pixels of disparity
MIN_COSINE = 0.4  # between the normals of two views that agree
# A highlight matches in only a few of the views that could see it. With blur or rough poses, so does everything.
MIN_SHARE = 0.7  # of those views, or the scene's usual share if that is less
ON_SURFACE = 4  # in pixels' footprints, along the ray


class Votes(NamedTuple):
    """Counts of neighbours, at each pixel."""

    agreeing: Tensor
    passing: Tensor  # they see something behind the point
    able: Tensor  # they have it in view, and nothing well in front of it


def votes_on(view: StereoView) -> Votes:
    points, normals = view.points(), view.to_world(unit(view.planes))
    agreeing, passing, able = torch.zeros((3, *points.shape[1:]), dtype=torch.int8, device=points.device)
    for other in view.neighbours:
        found = other.look_up(points)
        known, gaps = found.inside & other.known.take(found.pixels), found.gaps / view.disparity_to(other)
        cosines = dot(transformed(other.camera.world_to_camera[:3, :3], normals), unit(found.planes))
        agreeing += known & (gaps.abs() < AGREES) & (cosines > MIN_COSINE)
        passing += known & (gaps < PASSES)
        able += found.inside & ~(known & (gaps > HIDES))
    return Votes(agreeing, passing, able)


def keep_agreed(views: Sequence[StereoView]) -> list[Tensor]:
    """Sets where each view's planes are known. Returns where two neighbours agree, which a fit can make do with."""
    for view in views:
        view.known = (view.costs < MAX_COST) & (view.contrast > MIN_CONTRAST) & (view.inverse_depths > 0)
    votes = [votes_on(view) for view in views]
    shares = [each.agreeing / each.able.clamp(min=1) for each in votes]
    for view, (agreeing, passing, _) in zip(views, votes, strict=True):
        view.known &= agreeing > passing
    usual = torch.cat([share[view.known][::7] for view, share in zip(views, shares, strict=True)]).median()
    twice = [view.known & (each.agreeing >= 2) for view, each in zip(views, votes, strict=True)]
    for view, share in zip(views, shares, strict=True):
        view.known &= share >= usual.clamp(max=MIN_SHARE)
    return twice


def are_solid(points: Tensor, views: Sequence[StereoView]) -> Tensor:
    """(N,) bool: false for each of the points, (3, N), that more than half as many views see through as see."""
    balance = torch.zeros(points.shape[1], dtype=torch.int32, device=points.device)
    for view in views:
        found = view.look_up(points)
        known = found.inside & view.known.take(found.pixels)
        gaps = found.gaps / found.inverse_depths * (view.camera.pinhole[0] / ON_SURFACE)
        balance += (known & (gaps.abs() < 1)).int() - 2 * (known & (gaps < -2))
    return balance >= 0
