"""Light from lamps that stand inside a scene, so that it falls off smoothly along a wall."""

from dataclasses import dataclass

import numpy as np

from surfel.demo.materials import Color
from surfel.demo.shapes import dot, unit
from surfel.demo.solid import RAY_OFFSET, Solid, SurfacePoints
from surfel.demo.studio import sphere_directions

AMBIENT_RAYS = 40
LAMP_RAYS = 10
BOUNCE = 0.5  # the share of the ambient light that is left in the tightest corner
INSET = 0.02  # of the way from a vertex to the middle of its triangles


@dataclass(frozen=True)
class Lamp:
    position: tuple[float, float, float]
    color: Color  # of a white surface that faces it from close by
    radius: float  # it softens the shadows
    half_distance: float  # where its light has fallen to half


@dataclass(frozen=True)
class Lights:
    lamps: tuple[Lamp, ...]
    ambient: float
    ambient_reach: float  # surfaces that are farther apart do not darken each other


class LitSolid:
    def __init__(self, solid: Solid, lights: Lights) -> None:
        self.solid, self._lamps = solid, lights.lamps
        # Diffuse light does not depend on the view, so it is traced once, at the vertices.
        self._origins = _ray_origins(solid)
        self._lit = np.column_stack([self._light_from(lamp) for lamp in lights.lamps])
        ambient = lights.ambient * (BOUNCE + (1 - BOUNCE) * self._openness(lights.ambient_reach))
        diffuse = ambient[:, None] + self._lit @ [lamp.color for lamp in lights.lamps]
        self._vertex_values = np.column_stack([solid.mesh.vertices, diffuse]).astype(np.float32)

    def radiance(self, points: SurfacePoints, eye: np.ndarray) -> np.ndarray:
        """(N, 3) linear RGB: Lambert plus Blinn-Phong."""
        radiance = np.empty((len(points.triangles), 3), np.float32)
        material_ids = self.solid.material_of_triangle[points.triangles]
        for index, material in enumerate(self.solid.materials):
            own = np.flatnonzero(material_ids == index)
            positions, diffuse = np.split(self.solid.interpolate(self._vertex_values, points[own]), 2, axis=1)
            colors = diffuse * material.albedo(positions)
            if material.gloss:
                colors += material.gloss * self._highlights(points[own], positions, eye, material.shininess)
            radiance[own] = colors
        return radiance

    def _highlights(
        self, points: SurfacePoints, positions: np.ndarray, eye: np.ndarray, shininess: float
    ) -> np.ndarray:
        normals, to_eye = unit(self.solid.interpolate(self.solid.vertex_normals, points)), unit(eye - positions)
        halfway = [unit(to_eye + unit(lamp.position - positions)) for lamp in self._lamps]
        lobes = dot(np.stack(halfway, axis=1), normals[:, None]).clip(0) ** shininess
        return (lobes * self.solid.interpolate(self._lit, points)) @ [lamp.color for lamp in self._lamps]

    def _light_from(self, lamp: Lamp) -> np.ndarray:
        """(V,): the share of the lamp's colour that falls on each vertex."""
        towards = lamp.position - self._origins
        cosines = dot(unit(towards), self.solid.vertex_normals).clip(0)
        facing, unblocked = np.flatnonzero(cosines), np.zeros(len(towards))
        for offset in lamp.radius * sphere_directions(LAMP_RAYS):
            unblocked[facing] += self.solid.reach(self._origins[facing], towards[facing] + offset) > 1
        return unblocked / LAMP_RAYS * cosines / (1 + dot(towards, towards) / lamp.half_distance**2)

    def _openness(self, reach: float) -> np.ndarray:
        """(V,): 1 where nothing is within `reach`. Nearer things count more, so that few rays leave no bands."""
        free, total = np.zeros((2, len(self._origins)))
        for direction in sphere_directions(AMBIENT_RAYS):
            cosines = (self.solid.vertex_normals @ direction).clip(0)
            facing = np.flatnonzero(cosines)
            free[facing] += cosines[facing] * self.solid.reach(self._origins[facing], reach * direction).clip(max=1)
            total += cosines
        return free / total


def _ray_origins(solid: Solid) -> np.ndarray:
    """(V, 3): just off each vertex. One in the corner of a room is also moved off the other wall."""
    vertices, triangles = solid.mesh.vertices, solid.mesh.triangles
    middles = np.zeros_like(vertices)
    np.add.at(middles, triangles, vertices[triangles].mean(axis=1, keepdims=True))
    middles /= np.bincount(triangles.ravel())[:, None]
    return vertices + INSET * (middles - vertices) + RAY_OFFSET * solid.vertex_normals
