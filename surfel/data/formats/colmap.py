"""Photos with a COLMAP model: DTU as 2DGS has it, Tanks and Temples, Mip-NeRF 360 and the built-in scenes."""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path, PurePosixPath

from surfel.data import colmap
from surfel.data.capture import Capture
from surfel.data.paths import first_existing, locate, locate_image, portable
from surfel.data.photo import PosedPhoto
from surfel.errors import SurfelError

_MODEL_FILES = ("cameras", "images", "points3D")


def model_files(folders: Sequence[Path]) -> list[Path]:
    """The cameras, images and points of the first model. Any one tells where it is, so the others can be named."""
    names = [(folder, stem + suffix) for stem in _MODEL_FILES for folder in folders for suffix in (".bin", ".txt")]
    found = first_existing([locate(*name) for name in names])
    cameras, images, points = (locate(found.parent, stem + found.suffix.lower()) for stem in _MODEL_FILES)
    as_ply = locate(found.parent, "points3D.ply")
    return [cameras, images, as_ply if as_ply.exists() else points]


class ColmapCapture(Capture):
    format = "COLMAP"

    def __init__(self, folder: Path, models: Sequence[Path], photo_folder: Path, strict: bool) -> None:
        super().__init__(folder, strict)
        self.photo_folder = photo_folder
        self.cameras_file, self.images_file, self.points_file = model_files(models)

    def camera_files(self) -> list[Path]:
        return [self.cameras_file, self.images_file]

    def image_files(self) -> list[Path]:
        return list(self._files.values()) if self.images_file.exists() else [self.photo_folder]

    def read_photos(self) -> list[PosedPhoto]:
        cameras = colmap.read_cameras(self.cameras_file)
        return [self._posed(image, file, cameras) for image, file in self._files.items() if file.exists()]

    @cached_property
    def _files(self) -> dict[colmap.ColmapImage, Path]:
        images = colmap.read_images(self.images_file)
        if not images:
            raise SurfelError(f"{self.images_file} lists no photos.")
        return {image: locate_image(self.photo_folder, image.name) for image in sorted(images, key=_view_order)}

    def _posed(self, image: colmap.ColmapImage, file: Path, cameras: dict[int, colmap.ColmapCamera]) -> PosedPhoto:
        if image.camera_id not in cameras:
            raise SurfelError(f"{self.cameras_file} lacks camera {image.camera_id}, which {image.name} uses.")
        camera = cameras[image.camera_id]
        source = f"{self.cameras_file}, camera {camera.id}"
        if camera.model == "EQUIRECTANGULAR":
            raise SurfelError(f"{source} is {camera.model}, which is not supported. Cut it into pinhole views.")
        return PosedPhoto(
            portable(image.name), file, pinhole=camera.pinhole, camera_size=(camera.width, camera.height),
            world_to_camera=image.world_to_camera, source=source, lens=camera.lens,
        )  # fmt: skip


def _view_order(image: colmap.ColmapImage) -> tuple[str, str]:
    """The release's order: by file name up to the first dot. The whole path breaks ties."""
    name = portable(image.name)
    return PurePosixPath(name).name.partition(".")[0], name
