"""Starting points like those of structure from motion: few, noisy, and mostly where there is texture."""

import numpy as np

from surfel.demo.rig import Rig
from surfel.demo.shapes import unit
from surfel.demo.studio import Studio
from surfel.demo.truth import sample_surface

POINTS = 3000
CANDIDATE_SPACING = 0.007
MIN_VIEWS = 4
FEATURE_SIZE = 0.012  # about two pixels
PLAIN_CONTRAST = 0.01  # so that plain surfaces get a few points too
NOISE = 0.003
OUTLIERS = 45
OUTLIER_NOISE = 0.1


def sparse_points(studio: Studio, rig: Rig, random: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Positions, (P, 3), and colours, (P, 3) uint8."""
    solid = studio.solid
    candidates = sample_surface(solid, CANDIDATE_SPACING)
    points = solid.interpolate(solid.mesh.vertices, candidates)
    normals = unit(solid.interpolate(solid.vertex_normals, candidates))

    contrast = np.zeros(len(points))
    for index, material in enumerate(solid.materials):
        own = solid.material_of_triangle[candidates.triangles] == index
        around = [points[own] + random.normal(0, FEATURE_SIZE, points[own].shape) for _ in range(4)]
        contrast[own] = np.std([np.sqrt(material.albedo(nearby).mean(axis=1)) for nearby in around], axis=0)
    odds = (contrast + PLAIN_CONTRAST) * solid.seen_from(rig.centres, MIN_VIEWS, points, normals)
    chosen = random.choice(len(points), POINTS, replace=False, p=odds / odds.sum())

    noise = np.where(np.arange(POINTS) < OUTLIERS, OUTLIER_NOISE, NOISE)[:, None]
    return random.normal(points[chosen], noise).round(6), studio.colors(candidates[chosen], rig.centres[-1])
