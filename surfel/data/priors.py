"""Per-photo maps, such as depths or normals from a network, in .npy or PNG files named after the photos."""

import re
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from PIL import Image

from surfel.data.names import named_after
from surfel.data.paths import files_under, locate, some_names
from surfel.data.warp import Warp, turned, turned_vectors
from surfel.errors import SurfelError

if TYPE_CHECKING:
    from surfel.scene import Scene, View

# The end of a prior's name tells how its values change with the frame and the camera.
_INVERSE_DEPTH = re.compile(r"(.*_)?(inv(erse)?_?depths?|disparit(y|ies))", re.IGNORECASE)
_DEPTH = re.compile(r"(.*_)?depths?", re.IGNORECASE)
_NORMAL = re.compile(r"(.*_)?normals?", re.IGNORECASE)


def prior_folder(scene: Path, folder: str) -> Path:
    """A relative path starts in the scene's folder, or beside its video or its transforms file."""
    return locate(scene.parent if scene.is_file() else scene, str(Path(folder).expanduser()))


def prior_files(folder: Path) -> list[Path]:
    """Its .npy files or, if it has none, its PNG files: beside arrays, those are only pictures of them."""
    files = [file for file in files_under(folder, lambda path: path.name[0] == ".") if file.name[0] != "."]
    for suffix in (".npy", ".png"):
        if found := sorted(file for file in files if file.suffix.lower() == suffix):
            return found
    raise SurfelError(f"There are no priors in {folder}: it needs an .npy or a PNG file for each photo.")


def load_priors(name: str, folder: Path, scene: "Scene") -> list[np.ndarray]:
    """Loads each training view's map as float32: warped as its photo was, in the scene's frame, and 0 where ignored."""
    listed = [(file.relative_to(folder).with_suffix("").as_posix(), file) for file in prior_files(folder)]
    # The test views take part, so that none of their files is taken for a training view's.
    files = named_after([view.name for view in (*scene.views, *scene.test_views)], listed)
    found = [(view, file) for view, file in zip(scene.views, files, strict=False) if file]
    if lacking := [Path(view.name) for view, file in zip(scene.views, files, strict=False) if not file]:
        raise SurfelError(f"{folder} has no {listed[0][1].suffix} file named after {some_names(lacking)}.")
    maps = []
    for view, file in found:
        values = _warped(file, view, is_normal=bool(_NORMAL.fullmatch(name)))
        if _INVERSE_DEPTH.fullmatch(name):
            values /= scene.frame.scale
        elif _DEPTH.fullmatch(name):
            values *= scene.frame.scale
        if (valid := scene.valid(view)) is not None:
            values[~valid.cpu().numpy()] = 0
        maps.append(values)
    return maps


def _warped(file: Path, view: "View", is_normal: bool) -> np.ndarray:
    size = view.camera.width, view.camera.height
    stored, warp = _read(file), view.warp or Warp(size)
    turn = warp.turn_of((stored.shape[1], stored.shape[0]), as_stored=True) if stored.ndim in (2, 3) else None
    if turn is None or not stored.size:
        shape = "{}x{}".format(*warp.size)
        raise SurfelError(f"{file} has shape {stored.shape}, but must be (H, W) or (H, W, C), shaped like {shape}.")
    values = np.array(warp.resample(turned(stored, turn), size), np.float32)
    if not is_normal:
        return values
    if file.suffix.lower() == ".png":
        values = values[..., :3] / 127.5 - 1 if values.ndim == 3 else values
    if values.shape[2:] != (3,):
        raise SurfelError(f"{file} has shape {stored.shape}, but normals must be (H, W, 3).")
    return np.ascontiguousarray(turned_vectors(values, turn))


def _read(file: Path) -> np.ndarray:
    try:
        if file.suffix.lower() == ".npy":
            values: np.ndarray = np.lib.format.open_memmap(file, "r")
        else:
            with Image.open(file) as image:
                values = np.asarray(image)
    except (OSError, ValueError, EOFError, SyntaxError, Image.DecompressionBombError) as error:
        raise SurfelError(f"Cannot read the prior {file}: {str(error).rstrip('.')}.") from error
    if values.dtype.kind not in "biuf":
        raise SurfelError(f"The prior {file} must hold real numbers, not {values.dtype}.")
    return values
