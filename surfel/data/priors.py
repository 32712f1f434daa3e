"""Per-photo maps, such as depths or normals from a network, as .npy files named after the photos."""

from collections.abc import Sequence
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING

import numpy as np

from surfel.data.paths import locate
from surfel.errors import SurfelError

if TYPE_CHECKING:
    from surfel.scene import View


def prior_files(folder: Path) -> list[Path]:
    if not (files := sorted(folder.rglob("[!.]*.npy"))):
        raise SurfelError(f"There are no priors in {folder}: it needs an .npy file for each photo.")
    return files


def load_priors(folder: Path, views: Sequence["View"]) -> list[np.ndarray]:
    """Loads each view's map as float32 at its size. A pixel takes the nearest value, so no depth edge is smeared."""
    return [_load(locate(folder, str(PurePosixPath(view.name).with_suffix(".npy"))), view) for view in views]


def _load(path: Path, view: "View") -> np.ndarray:
    try:
        values = np.load(path, mmap_mode="r", allow_pickle=False)
    except (OSError, ValueError, EOFError) as error:
        raise SurfelError(f"Cannot read the prior {path} of {view.name}: {str(error).rstrip('.')}.") from error
    width, height = view.camera.width, view.camera.height
    if (
        values.ndim not in (2, 3)
        or abs(values.shape[1] * height - values.shape[0] * width) >= sum(values.shape[:2]) + width + height
    ):
        raise SurfelError(
            f"{path} has shape {values.shape}, but must be (H, W) or (H, W, C), shaped like {width}x{height}."
        )
    rows, columns = (
        ((np.arange(new) + 0.5) * old / new).astype(int)
        for new, old in zip((height, width), values.shape, strict=False)
    )
    return np.array(values[np.ix_(rows, columns)], np.float32)
