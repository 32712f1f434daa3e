"""An object as one mesh that answers ray queries, through Open3D."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from surfel.demo.objects import Part
from surfel.demo.shapes import dot, merge, unit
from surfel.mesh.open3d_check import require_open3d

o3d = require_open3d("Generating a built-in scene")

RAY_OFFSET = 2e-4  # lifts a ray off the surface that it starts on
MIN_FACING = 0.1  # the cosine below which a surface is seen too nearly edge on to count


@dataclass(frozen=True, eq=False)
class SurfacePoints:
    triangles: np.ndarray  # (N,)
    weights: np.ndarray  # (N, 3), barycentric

    def __getitem__(self, index: np.ndarray) -> "SurfacePoints":
        return SurfacePoints(self.triangles[index], self.weights[index])


class Solid:
    def __init__(self, parts: list[Part]) -> None:
        self.mesh = merge([shape for shape, _ in parts])
        self.vertex_normals = self.mesh.vertex_normals()
        self.materials = list(dict.fromkeys(material for _, material in parts))
        self.material_of_triangle = np.concatenate(
            [np.full(len(shape.triangles), self.materials.index(material)) for shape, material in parts]
        )
        self._tracer = o3d.t.geometry.RaycastingScene()
        self._tracer.add_triangles(self.mesh.vertices.astype(np.float32), self.mesh.triangles.astype(np.uint32))

    def interpolate(self, values: np.ndarray, at: SurfacePoints) -> np.ndarray:
        """Values per vertex, (V, C), to (N, C)."""
        return np.einsum("nk,nkc->nc", at.weights, values.take(self.mesh.triangles.take(at.triangles, 0), 0))

    def cast(self, origin: np.ndarray, directions: np.ndarray) -> tuple[np.ndarray, SurfacePoints]:
        """Which rays hit, and where those do."""
        found = self._tracer.cast_rays(_rays(origin, directions))
        hit = np.isfinite(found["t_hit"].numpy())
        u, v = found["primitive_uvs"].numpy()[hit].T
        return hit, SurfacePoints(found["primitive_ids"].numpy()[hit], np.column_stack([1 - u - v, u, v]))

    def reach(self, origins: np.ndarray, directions: np.ndarray) -> np.ndarray:
        """How far each ray gets, in lengths of its direction. It is infinite for one that hits nothing."""
        return self._tracer.cast_rays(_rays(origins, directions))["t_hit"].numpy()

    def blocks(self, origins: np.ndarray, directions: np.ndarray) -> np.ndarray:
        return self._tracer.test_occlusions(_rays(origins, directions)).numpy()

    def seen_from(
        self, eyes: np.ndarray, at_least: int, points: np.ndarray, normals: np.ndarray | None = None
    ) -> np.ndarray:
        """(N,) bool. With `normals` the points are on the surface, and must also face the eye."""
        counts = np.zeros(len(points), int)
        if normals is not None:
            points = points + RAY_OFFSET * normals
        for eye in eyes:
            undecided = np.flatnonzero(counts < at_least)
            towards = eye - points.take(undecided, 0)
            if normals is not None:
                facing = dot(unit(towards), normals.take(undecided, 0)) > MIN_FACING
                undecided, towards = undecided[facing], towards[facing]
            counts[undecided] += ~self.blocks(points.take(undecided, 0), towards)
        return counts >= at_least


def _rays(origins: np.ndarray, directions: np.ndarray) -> Any:
    rays = np.concatenate(np.broadcast_arrays(origins, directions), axis=-1, dtype=np.float32)
    return o3d.core.Tensor.from_numpy(np.ascontiguousarray(rays))
