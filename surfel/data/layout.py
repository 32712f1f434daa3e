"""Where a COLMAP scene keeps its files. Nothing here opens one or imports torch."""

from dataclasses import dataclass
from pathlib import Path

from surfel.errors import SurfelError


@dataclass(frozen=True)
class SceneFiles:
    photos: Path  # a folder
    cameras: Path
    images: Path
    points: Path


def find_files(folder: Path) -> SceneFiles:
    try:
        if not folder.is_dir():
            raise SurfelError(f"There is no scene folder {folder}.")
        if not (folder / "images").is_dir():
            raise SurfelError(f"{folder} has no images/ folder. A scene holds images/ and sparse/.")
        cameras = _first_file(
            [folder / model / f"cameras{suffix}" for model in ("sparse/0", "sparse") for suffix in (".bin", ".txt")],
            f"{folder} has no COLMAP model: no cameras.bin or cameras.txt in sparse/0/ or sparse/.",
        )
        images, points = cameras.with_stem("images"), cameras.with_stem("points3D")
        return SceneFiles(
            folder / "images",
            cameras,
            _first_file([images], f"{images} is missing."),
            _first_file([points.with_suffix(".ply"), points], f"{points} is missing."),
        )
    except OSError as error:
        raise SurfelError(f"Cannot read {error.filename}: {error.strerror}.") from error


def check_scene(folder: Path) -> None:
    """Raises unless the scene's folders and model files exist."""
    find_files(folder)


def _first_file(candidates: list[Path], complaint: str) -> Path:
    for path in candidates:
        if path.is_file():
            return path
    raise SurfelError(complaint)
