"""Photos with a COLMAP model: DTU as 2DGS has it, Tanks and Temples, Mip-NeRF 360 and the built-in scenes."""

from functools import cached_property
from pathlib import Path, PurePosixPath
from typing import ClassVar

from surfel.data import colmap
from surfel.data.layouts.base import Shot, first_existing, locate, portable
from surfel.data.points import Points, read_points
from surfel.errors import SurfelError

_MODEL_FILES = ("cameras", "images", "points3D")


class ColmapLayout:
    name: ClassVar[str] = "COLMAP"
    markers: ClassVar[tuple[str, ...]] = ("sparse/",)
    has_split: ClassVar[bool] = False
    composites: ClassVar[bool] = False

    def __init__(self, folder: Path, photos: str = "images") -> None:
        self.photo_folder = folder / portable(photos)
        # Any one file tells where the model is and in which format, so that the others can be named if missing.
        found = first_existing(
            [
                folder / model / f"{stem}{suffix}"
                for stem in _MODEL_FILES
                for model in ("sparse/0", "sparse")
                for suffix in (".bin", ".txt")
            ]
        )
        self.cameras_file, self.images_file, points_file = map(found.with_stem, _MODEL_FILES)
        as_ply = points_file.with_suffix(".ply")
        self.points_file = as_ply if as_ply.exists() else points_file

    def files(self) -> list[Path]:
        model = [self.cameras_file, self.images_file, self.points_file]
        if self.images_file.exists():
            return model + [self._photo(image) for image in self._images]
        return [*model, self.photo_folder]

    def shots(self) -> list[Shot]:
        lenses = colmap.read_cameras(self.cameras_file)
        return [self._shot(image, lenses) for image in self._images]

    def points(self) -> Points:
        return read_points(self.points_file)

    @cached_property
    def _images(self) -> list[colmap.ColmapImage]:
        images = colmap.read_images(self.images_file)
        if not images:
            raise SurfelError(f"{self.images_file} lists no photos.")
        return sorted(images, key=_view_order)

    def _photo(self, image: colmap.ColmapImage) -> Path:
        return locate(self.photo_folder / portable(image.name))

    def _shot(self, image: colmap.ColmapImage, lenses: dict[int, colmap.ColmapCamera]) -> Shot:
        if image.camera_id not in lenses:
            raise SurfelError(f"{self.cameras_file} lacks camera {image.camera_id}, which {image.name} uses.")
        lens = lenses[image.camera_id]
        source = f"{self.cameras_file}, camera {lens.id}"
        intrinsics = lens.pinhole_matrix()
        if intrinsics is None:
            raise SurfelError(
                f"{source} is {lens.model}, with lens distortion. "
                "Run `colmap image_undistorter` and use its output folder."
            )
        size = lens.width, lens.height
        return Shot(portable(image.name), self._photo(image), intrinsics, size, image.world_to_camera, source)


def _view_order(image: colmap.ColmapImage) -> tuple[str, str]:
    """The release's order: by file name up to the first dot. The whole path breaks ties."""
    name = portable(image.name)
    return PurePosixPath(name).name.partition(".")[0], name
