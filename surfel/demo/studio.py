"""Photos and masks of a solid, under lights that are fixed in the world."""

import numpy as np
from PIL import Image

from surfel.demo.rig import GOLDEN_RATIO, Rig
from surfel.demo.shapes import dot, unit
from surfel.demo.solid import RAY_OFFSET, Solid, SurfacePoints

SUPERSAMPLING = 2  # rays per pixel side
GAMMA = 2.2
SKY_STRENGTH = 0.42
SKY_RAYS = 48
LAMP_DIRECTIONS = unit(np.array([[0.8, -0.45, 0.9], [0.2, 0.9, 0.45], [-0.9, -0.2, 0.6]]))
LAMP_COLORS = np.array([[0.72, 0.67, 0.58], [0.24, 0.27, 0.33], [0.33, 0.32, 0.3]])
LAMP_RADIUS = 0.16  # radians: it softens the shadows
LAMP_RAYS = 10


class Studio:
    def __init__(self, solid: Solid) -> None:
        self.solid = solid
        # Shadows do not depend on the view, so they are traced once, at the vertices.
        sky = sphere_directions(SKY_RAYS)
        lamps = [unit(lamp + LAMP_RADIUS * sphere_directions(LAMP_RAYS)) for lamp in LAMP_DIRECTIONS]
        shadows = [self._unblocked_share(directions) for directions in (sky, *lamps)]
        self._vertex_values = np.column_stack([solid.mesh.vertices, solid.vertex_normals, *shadows]).astype(np.float32)

    def photograph(self, rig: Rig, view: int) -> Image.Image:
        """RGBA on black. Alpha is the share of the pixel that the object covers."""
        fine = rig.resized(rig.width * SUPERSAMPLING)
        eye = rig.centres[view]
        hit, points = self.solid.cast(eye, fine.directions(view, *np.ogrid[: fine.height, : fine.width]))
        pixels = np.zeros((*hit.shape, 4), np.uint8)
        pixels[hit] = np.column_stack([self.colors(points, eye), np.full(len(points.triangles), 255, np.uint8)])
        return Image.merge("RGBA", [band.reduce(SUPERSAMPLING) for band in Image.fromarray(pixels).split()])

    def silhouette(self, rig: Rig, view: int, photo: Image.Image) -> Image.Image:
        """The mask at `rig`'s size. Rays are cast only near the outline that the smaller `photo` shows."""
        coverage = np.asarray(photo.getchannel("A").resize((rig.width, rig.height), Image.Resampling.BILINEAR))
        mask = coverage == 255
        rows, columns = np.nonzero((coverage > 0) & ~mask)
        mask[rows, columns] = self.solid.blocks(rig.centres[view], rig.directions(view, rows, columns))
        return Image.fromarray(mask).convert("RGB")

    def colors(self, points: SurfacePoints, eye: np.ndarray) -> np.ndarray:
        """(N, 3) uint8: Lambert plus Blinn-Phong, gamma-encoded."""
        positions, normals, sky, lit = np.split(self.solid.interpolate(self._vertex_values, points), [3, 6, 7], axis=1)
        normals, to_eye = unit(normals), unit(eye.astype(np.float32) - positions)
        lamps = LAMP_DIRECTIONS.T.astype(np.float32)
        cosines = normals @ lamps
        half_cosines = ((cosines + dot(normals, to_eye)[:, None]) / np.sqrt(2.0001 + 2 * to_eye @ lamps)).clip(0.5, 1)
        radiance = SKY_STRENGTH * sky + (lit * cosines.clip(0)) @ LAMP_COLORS
        material_ids = self.solid.material_of_triangle[points.triangles]
        for index, material in enumerate(self.solid.materials):
            own = np.flatnonzero(material_ids == index)
            highlights = material.gloss * (lit[own] * half_cosines[own] ** material.shininess) @ LAMP_COLORS
            radiance[own] = radiance[own] * material.albedo(positions[own]) + highlights
        return np.rint(255 * radiance.astype(np.float32).clip(0, 1) ** (1 / GAMMA)).astype(np.uint8)

    def _unblocked_share(self, directions: np.ndarray) -> np.ndarray:
        """(V,): how much of the light from these directions reaches each vertex, weighted by its cosine."""
        normals = self.solid.vertex_normals
        origins = self.solid.mesh.vertices + RAY_OFFSET * normals
        reaching, total = np.zeros(len(normals)), np.full(len(normals), 1e-9)
        for direction in directions:
            cosines = (normals @ direction).clip(0)
            facing = np.flatnonzero(cosines)
            reaching[facing] += cosines[facing] * ~self.solid.blocks(origins[facing], direction)
            total += cosines
        return reaching / total


def sphere_directions(count: int) -> np.ndarray:
    """A Fibonacci lattice."""
    z = 1 - (2 * np.arange(count) + 1) / count
    azimuths = 2 * np.pi / GOLDEN_RATIO * np.arange(count)
    return np.column_stack([np.sqrt(1 - z * z) * np.cos(azimuths), np.sqrt(1 - z * z) * np.sin(azimuths), z])
