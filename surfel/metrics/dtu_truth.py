"""Where a scene's ground truth is, and how to read it from DTU's formats."""

import re
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from zipfile import BadZipFile

import numpy as np
from PIL import Image
from scipy.io import loadmat
from scipy.io.matlab import MatReadError

from surfel.errors import SurfelError
from surfel.ply import read_columns, read_vertices

DTU_PAGE = "https://roboimagedata.compute.dtu.dk/?page_id=36"
PREPROCESSED_PAGE = "https://github.com/hbb1/2d-gaussian-splatting"
MASK_SIZE = (1600, 1200)  # DTU's uncropped photos, which the projections map to
BOX_MARGINS_MM = (60, 120)  # below and above: the protocol's are not equal


@dataclass(frozen=True, eq=False)
class ObservedRegion:
    """The cells of space that the scanner could see. Lengths are in millimetres."""

    cells: np.ndarray  # (X, Y, Z), non-zero where observed
    bounds: np.ndarray  # (2, 3): the lower corner, which is the first cell's centre, and the upper
    cell_size: float

    def near(self, points: np.ndarray) -> np.ndarray:
        below, above = BOX_MARGINS_MM
        return np.all((points >= self.bounds[0] - below) & (points < self.bounds[1] + above), axis=1)

    def contains(self, points: np.ndarray) -> np.ndarray:
        index = np.rint((points - self.bounds[0]) / self.cell_size).astype(np.int32)
        inside = np.all((index >= 0) & (index < self.cells.shape), axis=1)
        inside[inside] = self.cells[tuple(index[inside].T)] != 0
        return inside


@dataclass(frozen=True)
class TruthFiles:
    points: Path
    obs_mask: Path
    plane: Path
    cameras: Path
    masks: Path  # a folder

    @classmethod
    def dtu(cls, scene_folder: Path, truth_root: Path) -> "TruthFiles":
        """DTU's own layout under `truth_root`, for the scan that `scene_folder` is named after."""
        named = re.search(r"scan_?(\d+)", scene_folder.name, re.IGNORECASE)
        if not named:
            raise SurfelError(f"Cannot tell which DTU scan {scene_folder} is. Name it like scan24, or set until=mesh.")
        scan = int(named[1])
        return cls(
            points=truth_root / "Points" / "stl" / f"stl{scan:03}_total.ply",
            obs_mask=truth_root / "ObsMask" / f"ObsMask{scan}_10.mat",
            plane=truth_root / "ObsMask" / f"Plane{scan}.mat",
            cameras=scene_folder / "cameras.npz",
            masks=scene_folder / "mask",
        )

    @classmethod
    def beside(cls, scene_folder: Path) -> "TruthFiles":
        """The built-in scenes' layout, with everything inside the scene's folder."""
        return cls(
            points=scene_folder / "truth" / "points.ply",
            obs_mask=scene_folder / "truth" / "ObsMask.mat",
            plane=scene_folder / "truth" / "Plane.mat",
            cameras=scene_folder / "cameras.npz",
            masks=scene_folder / "mask",
        )

    def check(self) -> None:
        """Raises now what would otherwise be found after training: missing files, and masks that fit no cameras."""
        published = {
            self.points: f"Points.zip at {DTU_PAGE}",
            self.obs_mask: f"SampleSet.zip at {DTU_PAGE}",
            self.plane: f"SampleSet.zip at {DTU_PAGE}",
            self.cameras: f"the preprocessed DTU scans linked from {PREPROCESSED_PAGE}",
            self.masks: f"the preprocessed DTU scans linked from {PREPROCESSED_PAGE}",
        }
        missing = [f"  {path} (in {source})" for path, source in published.items() if not path.exists()]
        if missing:
            raise SurfelError("\n".join(["Scoring needs these missing files; until=mesh runs without them:", *missing]))
        self._posed_masks()

    def read_points(self) -> np.ndarray:
        """(N, 3), in millimetres."""
        points = read_columns(self.points, read_vertices(self.points), ["x", "y", "z"])
        with _reading(self.points):
            return _finite(points, "a point", -1, 3)

    def read_region(self) -> ObservedRegion:
        with _reading(self.obs_mask):
            file = loadmat(self.obs_mask)
            region = ObservedRegion(
                file["ObsMask"], _finite(file["BB"], "BB", 2, 3), _finite(file["Res"], "Res").item()
            )
            if region.cells.ndim != 3 or region.cell_size <= 0:
                raise ValueError("ObsMask must have three axes, and Res must be positive")
            return region

    def read_plane(self) -> np.ndarray:
        """(4,): P . (x, 1) is positive above the table."""
        with _reading(self.plane):
            return _finite(loadmat(self.plane)["P"], "P", 4)

    def read_scale(self) -> np.ndarray:
        """(4, 4), from the scene's coordinates to millimetres."""
        with _reading(self.cameras), np.load(self.cameras) as file:
            return _finite(file["scale_mat_0"], "scale_mat_0", 4, 4)

    def read_silhouettes(self) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """One view at a time: the (3, 4) projection from the scene's coordinates, and the (H, W) bool mask."""
        for projection, path in self._posed_masks():
            with _reading(path), Image.open(path) as image:
                # The protocol reads the blue channel.
                blue = image if image.mode == "L" else image.convert("RGB").getchannel("B")
                mask = np.asarray(blue) != 0
            yield projection, mask

    def _posed_masks(self) -> list[tuple[np.ndarray, Path]]:
        with _reading(self.cameras), np.load(self.cameras) as file:
            count = sum(bool(re.fullmatch(r"world_mat_\d+", name)) for name in file.files)
            matrices = [file[f"world_mat_{i}"].astype(np.float64) @ file[f"scale_mat_{i}"] for i in range(count)]
            projections = _finite(np.array(matrices), "a camera", count, 4, 4)[:, :3]
        paths = sorted(self.masks.glob("[!.]*.[pP][nN][gG]"))
        if len(paths) != count:
            raise SurfelError(f"{self.masks} holds {len(paths)} PNG masks, but {self.cameras} has {count} cameras.")
        for path in paths:
            with _reading(path), Image.open(path) as image:
                if image.size != MASK_SIZE:
                    raise ValueError(f"its size is {image.size}, but a mask must be the uncropped {MASK_SIZE}")
        return list(zip(projections, paths, strict=True))


def _finite(values: np.ndarray, name: str, *shape: int) -> np.ndarray:
    """As float64: DTU stores BB and Res as small integers, which would overflow."""
    values = values.astype(np.float64).reshape(shape)
    if not np.isfinite(values).all():
        raise ValueError(f"{name} is not finite")
    return values


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    """Names the file in whatever numpy, scipy and Pillow raise about a damaged one."""
    try:
        yield
    except KeyError as error:
        raise SurfelError(f"{path} lacks an entry: {error.args[0]}.") from error
    except (
        OSError, EOFError, ValueError, TypeError, IndexError, SyntaxError, NotImplementedError,
        BadZipFile, MatReadError, zlib.error,
    ) as error:  # fmt: skip
        raise SurfelError(f"Cannot read {path}: {str(error).rstrip('.')}.") from error
