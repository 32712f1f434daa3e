"""What cameras see of points: a scene's depth, the frame that follows from it, and whether it can be trained."""

from collections.abc import Sequence
from pathlib import Path
from typing import TypeVar

import numpy as np

from surfel.camera import Camera
from surfel.data.capture import ONE_PLACE
from surfel.data.points import RANDOM_GREY
from surfel.errors import SurfelError
from surfel.frame import SceneFrame
from surfel.raster.maps import NEAR
from surfel.scene import Scene

TYPICAL_DEPTH = 2.5  # as on DTU, for which the losses' weights and the near plane were chosen
MOST_CAMERAS, MOST_POINTS = 64, 50_000
CELLS = 8  # along each side of a view
HIDDEN_BEYOND = 1.5  # times the nearest depth in its cell, a point is taken to be behind a surface
LEAST_CONVERGENCE = 0.01  # the mean squared sine of the axes' angles to their main direction: about 6°
MOST_CLIPPED = 0.1  # of the points in view, by the near plane
MOST_DEPTH = 1000  # the farther of NDC's far planes
MOST_OFFSET = 1e4  # from the origin, in depths: float32 then moves a point by about a pixel
LEAST_BASELINE = 1e-3  # in depths: about a pixel of parallax
UNSEEN = "No camera of {} sees any of its points. Are they in the same coordinates?"

T = TypeVar("T")


def some(items: Sequence[T], most: int) -> Sequence[T]:
    """Picks at most so many items, evenly spaced."""
    return items[:: -(-len(items) // most)]


def project(camera: Camera, points: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Which points are in view, (N,); where, (N, 2) as shares of the width and height; and their depths, (N,)."""
    pose, (fx, fy, cx, cy) = camera.world_to_camera.numpy(), camera.pinhole
    local = points @ pose[:3, :3].T + pose[:3, 3]
    ahead = np.flatnonzero(local[:, 2] > 0)
    places = (local[ahead, :2] / local[ahead, 2:] * (fx, fy) + (cx, cy)) / (camera.width, camera.height)
    inside = ((places >= 0) & (places < 1)).all(axis=1)
    return ahead[inside], places[inside], local[ahead[inside], 2]


def frame_around(cameras: Sequence[Camera], points: np.ndarray) -> SceneFrame | None:
    """Finds the frame that centres the visible points at a median depth of TYPICAL_DEPTH, if any is visible.

    It owes nothing to how the cameras are spread or where their axes meet, so it suits a walk as well as an orbit.
    """
    points = points[:: max(1, len(points) // MOST_POINTS)]
    depths, seen = [], np.zeros(len(points), bool)
    for camera in some(cameras, MOST_CAMERAS):
        indices, places, z = project(camera, points)
        if len(indices):
            cells = (places * CELLS).astype(int) @ (1, CELLS)
            nearest = np.full(CELLS * CELLS, np.inf)
            np.minimum.at(nearest, cells, z)
            visible = z < HIDDEN_BEYOND * nearest[cells]
            depths.append(np.median(z[visible]))
            seen[indices[visible]] = True
    return frame_at(points[seen], float(np.median(depths))) if depths else None


def focus_depth(cameras: Sequence[Camera]) -> float | None:
    """The usual distance to where the cameras' axes meet, if they do."""
    centres = np.stack([camera.centre.numpy() for camera in cameras])
    centres -= centres.mean(axis=0)
    axes = np.stack([camera.world_to_camera[2, :3].numpy() for camera in cameras])
    across = np.eye(3) - axes[:, :, None] * axes[:, None, :]
    if np.linalg.eigvalsh(across.mean(axis=0))[0] <= LEAST_CONVERGENCE:
        return None
    focus = np.linalg.solve(across.sum(axis=0), np.einsum("nij,nj->i", across, centres))
    depths = np.einsum("ni,ni->n", focus - centres, axes)
    return float(np.median(depths)) if np.mean(depths > 0) > 0.8 else None


def check_geometry(scene: Scene, folder: Path) -> Scene:
    """Returns the scene, unless its scale, its place or its cameras would make training meaningless."""
    cameras, points = [view.camera for view in scene.views], scene.points.detach().cpu().double().numpy()
    points = points[:: max(1, len(points) // MOST_POINTS)]
    depths = np.concatenate([project(camera, points)[2] for camera in some(cameras, MOST_CAMERAS)])
    if not len(depths):
        raise SurfelError(UNSEEN.format(folder))
    centres, depth = np.stack([camera.centre.numpy() for camera in cameras]), float(np.median(depths))
    is_normalised, nearest = scene.frame != SceneFrame(), float(np.quantile(depths, MOST_CLIPPED))
    # Random starting points have no scale of their own, so there the cameras must tell.
    if not is_normalised and (scene.point_colors == RANDOM_GREY).all() and (focus := focus_depth(cameras)):
        depth, nearest = focus, focus / 2
    if np.ptp(centres, axis=0).max() < LEAST_BASELINE * depth:
        raise SurfelError(ONE_PLACE.format(folder))
    if nearest < NEAR and not is_normalised:
        fault = f"is about {depth:.3g} from its cameras, and the renderer hides what is nearer than {NEAR}"
    elif depth > MOST_DEPTH:
        fault = f"is about {depth:.3g} from its cameras, beyond the {MOST_DEPTH} that training allows"
    elif abs(centres).max(axis=1).min() > MOST_OFFSET * depth:
        fault = "lies so far from its origin that float32 loses its detail"
    else:
        return scene
    raise SurfelError(
        f"The scene {folder} {fault}. Use data=folder, which takes any scale and place, or move and scale its "
        f"cameras and points so that it lies at the origin, about {TYPICAL_DEPTH} from the cameras."
    )


def frame_at(points: np.ndarray, depth: float) -> SceneFrame:
    x, y, z = np.median(points, axis=0).tolist()
    return SceneFrame((x, y, z), TYPICAL_DEPTH / depth)
