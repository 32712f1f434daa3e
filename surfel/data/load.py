"""A scene from a folder in COLMAP's layout, which DTU and the built-in scenes share."""

import logging
from functools import partial
from pathlib import Path, PurePosixPath

import numpy as np
import torch

from surfel import ply
from surfel.camera import Camera
from surfel.data import colmap
from surfel.data.images import Photo, load_photos
from surfel.data.layout import SceneFiles, check_scene, find_files
from surfel.errors import SurfelError
from surfel.scene import Scene, View

__all__ = ["check_scene", "load_scene"]

MAX_NAMES_LISTED = 10

logger = logging.getLogger(__name__)


def load_scene(folder: Path, downscale: float) -> Scene:
    """`downscale` divides the size of the photos on disk."""
    if not downscale > 0:
        raise SurfelError(f"The downscale must be positive, not {downscale:g}.")
    files = find_files(folder)
    images = sorted(colmap.read_images(files.images), key=_view_order)
    if not images:
        raise SurfelError(f"{files.images} lists no photos.")
    # Decoding the photos takes longest, so everything else fails first.
    lenses = colmap.read_cameras(files.cameras)
    cameras = [_camera(files, image, lenses) for image in images]
    _check_photos_exist(files, images)
    points, colors = _load_points(files.points)
    photos = load_photos([files.photos / image.name for image in images], downscale)
    views = map(partial(_view, files), (image.name for image in images), cameras, photos)
    return Scene(tuple(views), points, colors)


def _view_order(image: colmap.ColmapImage) -> tuple[str, str]:
    """The release's order: by file name up to the first dot. The whole path breaks ties."""
    return PurePosixPath(image.name).name.partition(".")[0], image.name


def _camera(files: SceneFiles, image: colmap.ColmapImage, lenses: dict[int, colmap.ColmapCamera]) -> Camera:
    if image.camera_id not in lenses:
        raise SurfelError(f"{files.cameras} lacks camera {image.camera_id}, which {image.name} uses.")
    lens = lenses[image.camera_id]
    intrinsics = lens.pinhole_matrix()
    if intrinsics is None:
        raise SurfelError(
            f"{files.cameras}: camera {lens.id} is {lens.model}, with lens distortion. "
            "Run `colmap image_undistorter` and use its output folder."
        )
    try:
        return Camera(intrinsics, image.world_to_camera, lens.width, lens.height)
    except SurfelError as error:
        raise SurfelError(f"{files.cameras}, camera {lens.id}: {error}") from error


def _check_photos_exist(files: SceneFiles, images: list[colmap.ColmapImage]) -> None:
    try:
        missing = [image.name for image in images if not (files.photos / image.name).is_file()]
    except OSError as error:
        raise SurfelError(f"Cannot read {error.filename}: {error.strerror}.") from error
    if missing:
        unlisted = len(missing) - MAX_NAMES_LISTED
        names = ", ".join(missing[:MAX_NAMES_LISTED]) + (f" and {unlisted} more" if unlisted > 0 else "")
        raise SurfelError(f"{files.photos} lacks {len(missing)} of the model's {len(images)} photos: {names}.")


def _view(files: SceneFiles, name: str, camera: Camera, photo: Photo) -> View:
    width, height = photo.file_size
    # A resized photo keeps its camera's aspect, to within a pixel of rounding on each side.
    if abs(width * camera.height - height * camera.width) >= camera.width + camera.height:
        raise SurfelError(
            f"{files.photos / name} is {width}x{height}, but its camera is {camera.width}x{camera.height}. "
            "Was it cropped or rotated after COLMAP ran?"
        )
    mask = None if photo.mask is None else torch.from_numpy(photo.mask)
    return View(name, camera.resized(photo.color.shape[1], photo.color.shape[0]), torch.from_numpy(photo.color), mask)


def _load_points(path: Path) -> tuple[torch.Tensor, torch.Tensor]:
    positions, colors = _read_ply_points(path) if path.suffix == ".ply" else colmap.read_points(path)
    points = torch.from_numpy(positions.astype(np.float64)).float()
    finite = points.isfinite().all(dim=1)
    if not finite.any():
        raise SurfelError(f"{path} holds no points to start from. Run `colmap point_triangulator`.")
    if not finite.all():
        logger.warning("Dropped %d of the %d points in %s: they are not finite.", (~finite).sum(), len(points), path)
    return points[finite], torch.from_numpy(colors)[finite]


def _read_ply_points(path: Path) -> tuple[np.ndarray, np.ndarray]:
    vertices = ply.read_vertices(path)
    colors = ply.read_columns(path, vertices, ["red", "green", "blue"])
    if colors.dtype != np.uint8:
        raise SurfelError(f"{path} must store its colours as uchar, not {colors.dtype.name}.")
    return ply.read_columns(path, vertices, ["x", "y", "z"]), colors
