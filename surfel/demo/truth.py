"""The ground truth, in DTU's formats and in millimetres: the surface that is seen, and the space that is observed."""

from pathlib import Path

import numpy as np
from scipy.io import savemat
from scipy.ndimage import distance_transform_edt

from surfel.demo.rig import GOLDEN_RATIO, Rig
from surfel.demo.shapes import unit
from surfel.demo.solid import Solid, SurfacePoints
from surfel.ply import write_vertices

MM_PER_UNIT = 200.0
ORIGIN_MM = np.array([-30.0, 20.0, 640.0])
MIN_VIEWS = 2  # one view gives no depth
CELL_MM = 4.0
BOX_MARGIN_MM = 40.0
DEPTH_OBSERVED_MM = 10.0  # DTU's masks reach this far behind the surface


def write_truth(folder: Path, solid: Solid, rig: Rig, spacing_mm: float) -> None:
    samples = sample_surface(solid, spacing_mm / MM_PER_UNIT)
    points = solid.interpolate(solid.mesh.vertices, samples)
    normals = unit(solid.mesh.area_vectors())[samples.triangles]
    # This also drops the faces that are buried inside another part.
    seen = solid.seen_from(rig.centres, MIN_VIEWS, points.astype(np.float32), normals.astype(np.float32))
    points_mm = points * MM_PER_UNIT + ORIGIN_MM
    write_vertices(folder / "points.ply", ["x", "y", "z"], points_mm[seen])

    lower = np.floor(points_mm.min(axis=0) - BOX_MARGIN_MM)
    observed = _observed_cells(solid, rig, lower, points_mm, seen)
    box = np.stack([lower, lower + CELL_MM * (np.array(observed.shape) - 1)])
    savemat(folder / "ObsMask.mat", {"ObsMask": observed, "BB": box, "Res": CELL_MM}, do_compression=True)
    # There is no table to cut away, so the plane lies below everything.
    savemat(folder / "Plane.mat", {"P": np.array([[0], [0], [1], [-lower[2]]])})


def write_projections(path: Path, rig: Rig) -> None:
    """DTU's cameras.npz. Unlike COLMAP it puts pixel centres on whole numbers."""
    to_mm = np.diag([MM_PER_UNIT, MM_PER_UNIT, MM_PER_UNIT, 1])
    to_mm[:3, 3] = ORIGIN_MM
    intrinsics = np.diag([rig.focal, rig.focal, 1, 1])
    intrinsics[:2, 2] = (rig.width - 1) / 2, (rig.height - 1) / 2
    matrices: dict = {}
    for view, pose in enumerate(rig.world_to_cameras):
        matrices[f"world_mat_{view}"] = intrinsics @ pose @ np.linalg.inv(to_mm)
        matrices[f"scale_mat_{view}"] = to_mm
    np.savez(path, **matrices)


def sample_surface(solid: Solid, spacing: float) -> SurfacePoints:
    """One point per spacing² of area: a Fibonacci lattice laid along the triangles, far more even than chance."""
    areas = np.linalg.norm(solid.mesh.area_vectors(), axis=1) / spacing**2
    ends = areas.cumsum()
    steps = np.arange(int(ends[-1]))
    triangles = np.searchsorted(ends, steps + 0.5)
    out = np.sqrt((ends[triangles] - steps - 0.5) / areas[triangles])
    across = steps * GOLDEN_RATIO % 1
    return SurfacePoints(triangles, np.column_stack([1 - out, out * across, out * (1 - across)]))


def _observed_cells(solid: Solid, rig: Rig, lower: np.ndarray, points_mm: np.ndarray, seen: np.ndarray) -> np.ndarray:
    """The free space that the cameras see, and a layer behind the seen surface.

    It keeps clear of the hidden surface, which has no truth points: a mesh that is right there must not be punished.
    """
    cells = np.rint((points_mm - lower) / CELL_MM).astype(int)
    shape = tuple(cells.max(axis=0) + 1 + int(BOX_MARGIN_MM / CELL_MM))

    def distance_to(occupied: np.ndarray) -> np.ndarray:
        empty = np.ones(shape, bool)
        empty[tuple(occupied.T)] = False
        return CELL_MM * distance_transform_edt(empty)

    to_seen, to_hidden = distance_to(cells[seen]), distance_to(cells[~seen])
    centres = (np.indices(shape).reshape(3, -1).T * CELL_MM + lower - ORIGIN_MM) / MM_PER_UNIT
    in_view = solid.seen_from(rig.centres, MIN_VIEWS, np.ascontiguousarray(centres, np.float32)).reshape(shape)
    return (in_view & (to_hidden > 0)) | (to_seen <= np.minimum(to_hidden, DEPTH_OBSERVED_MM))
