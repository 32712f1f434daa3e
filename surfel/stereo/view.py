"""A photo at the size that stereo works at, and the plane that it has found at each pixel.

A plane is the vector m for which 1 / z = m · (x / z, y / z, 1) in the camera's frame. It points away from the camera.
Vectors run along the first axis. Nothing here uses a matrix product, whose rounding can vary with the threads.
"""

from dataclasses import dataclass, field
from typing import NamedTuple, Self

import torch
from torch import Tensor
from torch.nn import functional

from surfel.backend import Workspace
from surfel.camera import Camera

MATCHED = 6  # of a view's neighbours
NOISE = 2.0  # the variance of grey values, from 0 to 255, below which texture counts for little
LIKENESS = 20.0  # a sample that differs from its window's middle by this many grey values counts half
MAX_GAIN = 3  # by which a dark photo is brightened before its grey values are rounded


class Lookup(NamedTuple):
    """Where some points fall in a view."""

    inside: Tensor
    pixels: Tensor  # indices into the flattened image
    inverse_depths: Tensor  # of the points
    planes: Tensor  # the view's own there
    gaps: Tensor  # those planes' inverse depths less the points': negative where the view sees past a point


@dataclass(eq=False)
class StereoView:
    camera: Camera
    colors: Tensor  # (3, H, W), from 0 to 255
    usable: Tensor  # (H, W) bool
    rays: Tensor  # (3, H, W), with z = 1
    grey: Tensor  # as csrc/math/stereo.h takes them
    corners: Tensor
    workspace: Workspace
    neighbours: list["StereoView"] = field(init=False, repr=False)
    planes: Tensor = field(init=False)  # (3, H, W)
    costs: Tensor = field(init=False)  # (H, W), of those planes
    contrast: Tensor = field(init=False)  # (H, W): the variance of each window
    known: Tensor = field(init=False)  # (H, W) bool: where the planes are believed

    @classmethod
    def of(cls, camera: Camera, photo: Tensor, mask: Tensor | None, divisor: float, workspace: Workspace) -> Self:
        """From a uint8 photo and the mask of what may be matched, reduced by `divisor`."""
        height, width = (max(1, round(side / divisor)) for side in (camera.height, camera.width))

        def reduced(image: Tensor) -> Tensor:
            image = image.to(workspace.device)[None].float()
            return functional.interpolate(image, (height, width), mode="bilinear", antialias=True)[0]

        colors, camera = reduced(photo.permute(2, 0, 1)).contiguous(), camera.resized(width, height)
        usable = torch.ones_like(colors[0], dtype=torch.bool) if mask is None else reduced(mask[None])[0] > 0.99
        grey = colors.mean(0)
        grey = (grey * (255 / grey.flatten()[::7].quantile(0.995)).clamp(max=MAX_GAIN)).clamp(0, 255)
        whole = functional.pad(grey[None].round(), (0, 1, 0, 1), mode="replicate")[0].to(torch.uint8)
        corners = torch.stack([whole[:-1, :-1], whole[:-1, 1:], whole[1:, :-1], whole[1:, 1:]], 2)
        padded = functional.pad(torch.where(usable, grey, -1), (workspace.kernels.STEREO_MARGIN,) * 4, value=-1)
        return cls(camera, colors, usable, _rays(camera).to(workspace.device), padded, corners, workspace)

    @property
    def inverse_depths(self) -> Tensor:
        return dot(self.planes, self.rays)

    @property
    def disparity(self) -> float:
        """The change of inverse depth that moves a point by a pixel in a typical neighbour."""
        gaps = sorted(self.disparity_to(other) for other in self.neighbours[:MATCHED])
        return gaps[len(gaps) // 2] if gaps else 1

    def disparity_to(self, other: "StereoView") -> float:
        return 1 / (other.camera.pinhole[0] * float((other.camera.centre - self.camera.centre).norm()))

    def costs_of(self, planes: Tensor) -> Tensor:
        """(K, H, W), from 0 to 1: how badly the neighbours match on each of K maps of planes, (K, 3, H, W)."""
        costs, self.contrast = planes.new_empty(len(planes), *planes.shape[2:]), planes.new_empty(planes.shape[2:])
        others = [(other.camera, other.corners) for other in self.neighbours[:MATCHED]]
        self.workspace.kernels.plane_costs(
            self.workspace, self.camera, self.grey, others, NOISE, LIKENESS, planes.contiguous(), costs, self.contrast
        )
        return costs

    def to_world(self, directions: Tensor) -> Tensor:
        return transformed(self.camera.world_to_camera[:3, :3].T, directions)

    def points(self) -> Tensor:
        """(3, H, W), in the world. Those at infinity or beyond are put very far away."""
        offsets = self.to_world(self.rays / self.inverse_depths.clamp(min=1e-6))
        return offsets + self.camera.centre.to(offsets)[:, None, None]

    def look_up(self, points: Tensor) -> Lookup:
        """For world points, (3, ...)."""
        camera, (fx, fy, cx, cy) = self.camera, self.camera.pinhole
        x, y, z = transformed(camera.world_to_camera[:3], points)
        inverse_depths = 1 / z.clamp(min=1e-6)
        x, y = x * inverse_depths, y * inverse_depths
        u, v = x * fx + cx, y * fy + cy
        inside = (z > 0) & (u >= 0) & (v >= 0) & (u < camera.width) & (v < camera.height)
        pixels = torch.where(inside, v.floor() * camera.width + u.floor(), 0).long()
        planes = self.planes.flatten(1).index_select(1, pixels.flatten()).view(points.shape)
        return Lookup(
            inside, pixels, inverse_depths, planes, planes[0] * x + planes[1] * y + planes[2] - inverse_depths
        )


def dot(first: Tensor, second: Tensor) -> Tensor:
    return first[0] * second[0] + first[1] * second[1] + first[2] * second[2]


def unit(vectors: Tensor) -> Tensor:
    return vectors / dot(vectors, vectors).sqrt().clamp(min=1e-12)


def transformed(matrix: Tensor, vectors: Tensor) -> Tensor:
    """By a rotation, (3, 3), or a rotation and a shift, (3, 4)."""
    x, y, z = vectors
    return torch.stack([x * row[0] + y * row[1] + z * row[2] + sum(row[3:]) for row in matrix.tolist()])


def _rays(camera: Camera) -> Tensor:
    fx, fy, cx, cy = camera.pinhole
    x, y = (torch.arange(camera.width) + 0.5 - cx) / fx, (torch.arange(camera.height)[:, None] + 0.5 - cy) / fy
    return torch.stack(torch.broadcast_tensors(x, y, torch.ones(())))
