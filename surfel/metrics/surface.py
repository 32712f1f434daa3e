"""A triangle mesh as a surface: even samples of it, distances to it, and rays cast at it."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from trimesh.intersections import slice_faces_plane

from surfel.mesh.open3d_check import require_open3d

FACES_PER_BATCH = 1 << 16


@dataclass(frozen=True, eq=False)
class Surface:
    """Open3D searches in float32, so distances and rays are precise only near the origin."""

    vertices: np.ndarray  # (V, 3) float64
    faces: np.ndarray  # (F, 3)

    @property
    def area(self) -> float:
        return float(self._area_so_far[-1]) if len(self.faces) else 0.0

    def sample(self, count: int, random: np.random.Generator) -> np.ndarray:
        """(count, 3): one random point from each of `count` equal shares of the area."""
        shares = (np.arange(count) + random.random(count)) / count
        corners = self.vertices[self.faces[np.searchsorted(self._area_so_far[:-1], shares * self.area, side="right")]]
        return np.einsum("nc,nci->ni", random.dirichlet(np.ones(3), count), corners)

    def distances(self, points: np.ndarray) -> np.ndarray:
        """(N,), to the nearest point of any face."""
        if not len(points) or not len(self.faces):
            return np.full(len(points), np.inf)
        return self._scene.compute_distance(np.ascontiguousarray(points, np.float32)).numpy().astype(np.float64)

    def first_hits(self, eye: np.ndarray, directions: np.ndarray) -> np.ndarray:
        """(N,): how many times its direction each ray goes from `eye`. Infinite where it meets nothing."""
        rays = np.empty((len(directions), 6), np.float32)
        rays[:, :3], rays[:, 3:] = eye, directions
        return self._scene.cast_rays(rays)["t_hit"].numpy()

    def clipped(self, low: np.ndarray, high: np.ndarray) -> "Surface":
        """The part inside a box. Faces that cross its sides are cut."""
        a, b, c = self._sides_beyond(low, high)
        inside = (a | b | c) == 0
        vertices = self.vertices[self.faces[~inside & ((a & b & c) == 0)]].reshape(-1, 3)
        faces = np.arange(len(vertices)).reshape(-1, 3)
        for normal, corner in zip([*np.eye(3), *-np.eye(3)], [low] * 3 + [high] * 3, strict=True):
            vertices, faces, _ = slice_faces_plane(vertices, faces, normal, corner)
        faces = np.vstack([self.faces[inside], faces + len(self.vertices)])
        return Surface(np.vstack([self.vertices, vertices]), faces)

    def touching(self, low: np.ndarray, high: np.ndarray) -> "Surface":
        """Without the faces that lie wholly beyond a side of a box."""
        a, b, c = self._sides_beyond(low, high)
        return Surface(self.vertices, self.faces.compress((a & b & c) == 0, axis=0))

    def _sides_beyond(self, low: np.ndarray, high: np.ndarray) -> np.ndarray:
        """(3, F): for each corner of each face, a bit for each side of the box that it lies beyond."""
        sides = np.zeros(len(self.vertices), np.uint8)
        for axis, column in enumerate(self.vertices.T):
            sides |= (column < low[axis]).view(np.uint8) << axis | (column > high[axis]).view(np.uint8) << axis + 3
        return sides.take(self.faces).T

    @cached_property
    def _area_so_far(self) -> np.ndarray:
        areas = []
        for faces in np.split(self.faces, range(FACES_PER_BATCH, len(self.faces), FACES_PER_BATCH)):
            a, b, c = self.vertices.take(faces.T, axis=0)
            areas.append(np.linalg.norm(np.cross(b - a, c - a), axis=1) / 2)
        return np.concatenate(areas).cumsum()

    @cached_property
    def _scene(self) -> Any:
        scene = require_open3d("Scoring against a reference mesh").t.geometry.RaycastingScene()
        scene.add_triangles(self.vertices.astype(np.float32, "C"), self.faces.astype(np.uint32, "C"))
        return scene
