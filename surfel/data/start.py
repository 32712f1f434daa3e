"""Where training starts on a user's capture: whether it shows one object, its first points, and its frame."""

import logging
from collections.abc import Callable, Sequence

import numpy as np
from scipy.ndimage import binary_dilation
from scipy.spatial import KDTree

from surfel.camera import Camera
from surfel.data.capture import LEAST_VIEWS, Capture
from surfel.data.geometry import MOST_CAMERAS, UNSEEN, focus_depth, frame_around, frame_at, project, some
from surfel.data.images import reduced_size
from surfel.data.paths import some_names
from surfel.data.photo import Photo, PosedPhoto, load_pixels
from surfel.data.points import LEAST_POINTS, RANDOM_SEED, Points
from surfel.errors import SurfelError
from surfel.frame import SceneFrame

LEAST_CLEAR = 0.05  # of a photo: less transparency is a border, or an alpha channel that nobody meant
HULL_VIEWS, HULL_PIXELS = 24, 40_000
AGREEMENT = 0.85  # of the views that see a point; the others may have a wrong mask, or something in the way
RANDOM_COUNT, CANDIDATES = 20_000, 200_000  # Silhouettes leave few of the candidates.
NEAREST, FARTHEST = 0.4, 1.8  # of random points, in typical depths
DEPTH_IN_STEPS = 10  # People move about a tenth of the distance to their subject between photos.

logger = logging.getLogger(__name__)


def shows_object(capture: Capture) -> bool:
    """Whether the photos are cut out, by their alpha or by IDR's masks. Some scenes' masks are all white."""
    clear = []
    for photo in some(capture.photos, 5):
        stored = Photo(photo.name, photo.file, photo.mask if capture.masks_show_object else None, photo.upright)
        mask = load_pixels(stored, (64, 64)).mask if stored.mask or photo.header.has_alpha else None
        clear.append(0 if mask is None else 1 - mask.mean())
    if is_object := bool(np.median(clear) > LEAST_CLEAR):
        logger.info("The photos show an object, so their background is removed. data.object=false only ignores it.")
    elif not capture.masks_show_object and any(photo.mask for photo in capture.photos):
        logger.info("Masked pixels are ignored. If the masks show an object, set data.object=true.")
    return is_object


def with_masks(capture: Capture) -> list[PosedPhoto]:
    masked = [photo for photo in capture.photos if photo.mask or photo.header.has_alpha]
    if sum(not photo.held_out for photo in masked) < LEAST_VIEWS:
        raise SurfelError(
            f"data.object=true needs photos with alpha, or their masks in masks/. {capture.path} has none."
        )
    if bare := [photo.file for photo in capture.photos if photo not in masked]:
        logger.warning("Left out %d photos that have no mask: %s.", len(bare), some_names(bare))
    return masked


def find_start(capture: Capture, photos: list[PosedPhoto], is_object: bool) -> tuple[Points, SceneFrame]:
    """Returns the starting points, in the input's coordinates, and the frame to train in."""
    training = [photo for photo in photos if not photo.held_out]
    cameras, (positions, colors) = [photo.camera for photo in training], capture.points()
    in_hull = _visual_hull(training) if is_object else lambda points: np.ones(len(points), bool)
    if len(positions) >= LEAST_POINTS and not frame_around(cameras, positions):
        raise SurfelError(UNSEEN.format(capture.path))
    if (kept := in_hull(positions)).sum() >= LEAST_POINTS and (frame := frame_around(cameras, positions[kept])):
        return Points(positions[kept], colors[kept]), frame

    depth = capture.typical_depth() or focus_depth(cameras) or DEPTH_IN_STEPS * _step(cameras)
    positions = _points_in_view(some(cameras, MOST_CAMERAS), depth)
    if len(positions := positions[in_hull(positions)][:RANDOM_COUNT]) < LEAST_POINTS:
        raise SurfelError(
            f"The masks of {capture.path} agree on no object. Are they white on it, and are the poses right?"
        )
    logger.info("Starting from %d random points, about %.3g from the cameras.", len(positions), depth)
    return Points.grey(positions), frame_at(positions, depth)


def _visual_hull(photos: Sequence[PosedPhoto]) -> Callable[[np.ndarray], np.ndarray]:
    """Tells which points lie on the object. Its masks are the same at any training size, and so is the frame."""
    views = [
        (photo.camera, binary_dilation(load_pixels(photo, reduced_size(photo.camera_size, None, HULL_PIXELS)).mask))
        for photo in some(photos, HULL_VIEWS)
    ]

    def contains(points: np.ndarray) -> np.ndarray:
        seen, inside = np.zeros((2, len(points)), int)
        for camera, mask in views:
            indices, places, _ = project(camera, points)
            columns, rows = (places * mask.shape[::-1]).astype(int).T
            seen[indices] += 1
            inside[indices] += mask[rows, columns]
        return (inside >= AGREEMENT * seen) & (inside >= max(2, len(views) // 4))

    return contains


def _step(cameras: Sequence[Camera]) -> float:
    """The usual distance from a camera to the nearest one elsewhere."""
    centres = np.stack([camera.centre.numpy() for camera in cameras])
    places = np.unique(centres - centres.mean(axis=0), axis=0)
    return float(np.median(KDTree(places).query(places, [2])[0]))


def _points_in_view(cameras: Sequence[Camera], depth: float) -> np.ndarray:
    """(N, 3), in random order: the half of some random points in the cameras' views that the most cameras see."""
    random, count, clouds = np.random.default_rng(RANDOM_SEED), CANDIDATES // len(cameras), []
    for camera in cameras:
        fx, fy, cx, cy = camera.pinhole
        x, y, z = random.uniform((0, 0, NEAREST), (camera.width, camera.height, FARTHEST), (count, 3)).T
        local = np.column_stack([(x - cx) / fx, (y - cy) / fy, np.ones(len(z))]) * depth * z[:, None]
        clouds.append(local @ camera.world_to_camera[:3, :3].numpy() + camera.centre.numpy())
    points = random.permutation(np.concatenate(clouds))
    seen = np.bincount(np.concatenate([project(camera, points)[0] for camera in cameras]), minlength=len(points))
    return points[seen >= np.median(seen)]
