"""Triangle meshes to build scenes from. A smooth one is a stack of rings, shrunk to a point at both ends."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy.interpolate import CubicSpline
from scipy.spatial.transform import Rotation

EDGE = 0.01  # the usual edge length; light is computed per vertex, so this is also a shadow's resolution
MIN_RING = 24


@dataclass(frozen=True, eq=False)
class Shape:
    vertices: np.ndarray  # (V, 3)
    triangles: np.ndarray  # (T, 3), anticlockwise from outside

    def placed(self, at: ArrayLike = (0, 0, 0), turn: ArrayLike = (0, 0, 0)) -> "Shape":
        """Turned about x, then y, then z, in degrees, and then moved."""
        return Shape(Rotation.from_euler("xyz", turn, degrees=True).apply(self.vertices) + at, self.triangles)

    def scaled(self, factors: ArrayLike) -> "Shape":
        return Shape(self.vertices * factors, self.triangles)

    def flipped(self) -> "Shape":
        return Shape(self.vertices, self.triangles[:, ::-1])

    def area_vectors(self) -> np.ndarray:
        """(T, 3): each triangle's normal times its area."""
        a, b, c = self.vertices[self.triangles.T]
        return np.cross(b - a, c - a) / 2

    def vertex_normals(self) -> np.ndarray:
        sums = np.zeros_like(self.vertices)
        np.add.at(sums, self.triangles, self.area_vectors()[:, None])
        return unit(sums)


def unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.sqrt(dot(vectors, vectors))[..., None]


def dot(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return np.einsum("...i,...i->...", a, b)


def merge(shapes: list[Shape]) -> Shape:
    starts = np.cumsum([0] + [len(shape.vertices) for shape in shapes[:-1]])
    triangles = [shape.triangles + start for shape, start in zip(shapes, starts, strict=True)]
    return Shape(np.concatenate([shape.vertices for shape in shapes]), np.concatenate(triangles))


def lathe(*profile: tuple[float, float]) -> Shape:
    """Turns a profile of (radius, z) about z, rounding its corners. It starts and ends on the axis, bottom first."""
    points = np.array(profile, float)
    # Chaikin's corner cutting never overshoots, so a wall is no thinner than its profile says.
    for _ in range(4):
        cuts = np.stack([0.75 * points[:-1] + 0.25 * points[1:], 0.25 * points[:-1] + 0.75 * points[1:]], axis=1)
        points = np.concatenate([points[:1], cuts.reshape(-1, 2), points[-1:]])
    radii, heights = _resample(points, EDGE * 0.7).T
    return _stack(heights[:, None] * [0, 0, 1], radii[:, None] * [1, 0, 0], radii[:, None] * [0, 1, 0])


def tube(*knots: tuple[float, float, float, float]) -> Shape:
    """A round-ended tube through knots of (x, y, z, radius). Its path must lie in a plane, or nearly."""
    lengths = _arc_lengths(np.array(knots)[:, :3])
    path = _resample(CubicSpline(lengths, knots)(np.linspace(0, lengths[-1], 200)), EDGE)
    centres, radii = path[:, :3], path[:, 3:]
    tangents = unit(np.gradient(centres, axis=0))
    plane_normal = np.linalg.eigh(tangents.T @ tangents + np.diag([0, 1e-6, 2e-6]))[1][:, 0]

    cap = np.linspace(0, np.pi / 2, 9)[1:, None]
    first = centres[0] - radii[0] * np.sin(cap[::-1]) * tangents[0]
    last = centres[-1] + radii[-1] * np.sin(cap) * tangents[-1]
    radii = np.concatenate([radii[0] * np.cos(cap[::-1]), radii, radii[-1] * np.cos(cap)])
    tangents = np.pad(tangents, ((len(cap), len(cap)), (0, 0)), mode="edge")
    across = unit(np.cross(plane_normal, tangents))
    return _stack(np.concatenate([first, centres, last]), radii * across, radii * np.cross(tangents, across))


def slab(length: float, width: float, thickness: float) -> Shape:
    """A board centred on the origin, along x, y and z, with a rounded outline and rounded edges."""
    reach, half = max(length, width) / 2, thickness / 2
    shoulder = reach - 2 * half
    disc = lathe((0, -half), (shoulder, -half), (reach, -half), (reach, half), (shoulder, half), (0, half))
    outline = disc.vertices[:, :2]
    # Pushes each circle out to the superellipse x^4 + y^4 = r^4.
    stretch = np.linalg.norm(outline, axis=1) / np.maximum(np.linalg.norm(outline, 4, axis=1), 1e-12)
    outline = outline * stretch[:, None] * [length / 2 / reach, width / 2 / reach]
    return Shape(np.column_stack([outline, disc.vertices[:, 2]]), disc.triangles)


def box_sides(low: ArrayLike, high: ArrayLike, edge: float) -> list[Shape]:
    """The sides that face -x, +x, -y, +y, -z and +z. Each is a grid of cells at most `edge` across."""
    ticks = [np.linspace(start, end, int((end - start) / edge) + 2) for start, end in np.column_stack([low, high])]
    sides = []
    for axis in range(3):
        u, v = np.meshgrid(ticks[axis - 2], ticks[axis - 1], indexing="ij")
        index = np.arange(u.size).reshape(u.shape)
        a, b, c, d = index[:-1, :-1], index[1:, :-1], index[1:, 1:], index[:-1, 1:]
        triangles = np.stack([a, b, c, a, c, d], axis=-1).reshape(-1, 3)
        for end in (0, -1):
            vertices = np.column_stack([np.full(u.size, ticks[axis][end]), u.ravel(), v.ravel()])
            side = Shape(np.roll(vertices, axis, axis=1), triangles)
            sides.append(side.flipped() if end == 0 else side)
    return sides


def box(low: ArrayLike, high: ArrayLike, edge: float = 0.04) -> Shape:
    """Its sides share no vertices, so its edges are sharp."""
    return merge(box_sides(low, high, edge))


def _arc_lengths(points: np.ndarray) -> np.ndarray:
    return np.concatenate([[0], np.linalg.norm(np.diff(points, axis=0), axis=1).cumsum()])


def _resample(points: np.ndarray, step: float) -> np.ndarray:
    lengths = _arc_lengths(points)
    even = np.linspace(0, lengths[-1], int(lengths[-1] / step) + 2)
    return np.column_stack([np.interp(even, lengths, column) for column in points.T])


def _stack(centres: np.ndarray, axes_u: np.ndarray, axes_v: np.ndarray) -> Shape:
    """Joins the rings centre + u cos + v sin. The first and last are taken as points."""
    count = max(MIN_RING, int(2 * np.pi * np.linalg.norm(axes_u, axis=1).max() / (1.5 * EDGE)))
    angles = np.linspace(0, 2 * np.pi, count, endpoint=False)[:, None]
    rings = (centres[:, None] + axes_u[:, None] * np.cos(angles) + axes_v[:, None] * np.sin(angles))[1:-1]
    vertices = np.concatenate([centres[:1], rings.reshape(-1, 3), centres[-1:]])
    index = np.arange(1 - count, len(vertices) + count - 1).clip(0, len(vertices) - 1).reshape(-1, count)
    beside = np.roll(index, -1, axis=1)
    quads = np.stack([index[:-1], beside[:-1], beside[1:], index[:-1], beside[1:], index[1:]], axis=-1)
    triangles = quads.reshape(-1, 3)
    return Shape(vertices, triangles[(triangles != np.roll(triangles, 1, axis=1)).all(axis=1)])
