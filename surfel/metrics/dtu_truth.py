"""Where a scene's ground truth is, and how to read it from DTU's formats."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image
from scipy.io import loadmat

from surfel.data.formats.idr import cameras_file
from surfel.errors import SurfelError
from surfel.metrics.reading import RELEASE_PAGE, finite, read_cloud, reading, require_files

DTU_PAGE = "https://roboimagedata.compute.dtu.dk"
MASK_SIZE = (1600, 1200)  # DTU's uncropped photos, which the projections map to
BOX_MARGINS_MM = (60, 120)  # below and above: the protocol's are not equal
# Where its folders are, by hand or as the archives unpack: in one place, or each in a folder of its own name.
_PLACES = (".", "Points", "MVS?Data", "SampleSet/MVS?Data", "SampleSet/SampleSet/MVS?Data")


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
            points=_find(truth_root, f"Points/stl/stl{scan:03}_total.ply"),
            obs_mask=_find(truth_root, f"ObsMask/ObsMask{scan}_10.mat"),
            plane=_find(truth_root, f"ObsMask/Plane{scan}.mat"),
            cameras=cameras_file(scene_folder),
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
        archives = {self.points: "Points.zip", self.obs_mask: "SampleSet.zip", self.plane: "SampleSet.zip"}
        official = {path: f"{archive} of DTU's MVS data set, {DTU_PAGE}" for path, archive in archives.items()}
        prepared = dict.fromkeys([self.cameras, self.masks], f"the preprocessed scans linked from {RELEASE_PAGE}")
        advice = "Unpack Points.zip and SampleSet.zip side by side: beside the scans, or in DIR with data.truth=DIR."
        require_files(official | prepared, *([] if all(map(Path.exists, official)) else [advice]))
        self._posed_masks()

    def files(self) -> list[Path]:
        """Everything that a score depends on."""
        return [self.points, self.obs_mask, self.plane, self.cameras, *self._mask_files()]

    def read_points(self) -> np.ndarray:
        """(N, 3), in millimetres."""
        return read_cloud(self.points)

    def read_region(self) -> ObservedRegion:
        with reading(self.obs_mask):
            file = loadmat(self.obs_mask)
            region = ObservedRegion(file["ObsMask"], finite(file["BB"], "BB", 2, 3), finite(file["Res"], "Res").item())
            if region.cells.ndim != 3 or region.cell_size <= 0:
                raise ValueError("ObsMask must have three axes, and Res must be positive")
            return region

    def read_plane(self) -> np.ndarray:
        """(4,): P . (x, 1) is positive above the table."""
        with reading(self.plane):
            return finite(loadmat(self.plane)["P"], "P", 4)

    def read_scale(self) -> np.ndarray:
        """(4, 4), from the scene's coordinates to millimetres."""
        with reading(self.cameras), np.load(self.cameras) as file:
            return finite(file["scale_mat_0"], "scale_mat_0", 4, 4)

    def read_silhouettes(self) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """One view at a time: the (3, 4) projection from the scene's coordinates, and the (H, W) bool mask."""
        for projection, path in self._posed_masks():
            with reading(path), Image.open(path) as image:
                # The protocol reads the blue channel.
                blue = image if image.mode == "L" else image.convert("RGB").getchannel("B")
                mask = np.asarray(blue) != 0
            yield projection, mask

    def _mask_files(self) -> list[Path]:
        return sorted(self.masks.glob("[!.]*.[pP][nN][gG]"))

    def _posed_masks(self) -> list[tuple[np.ndarray, Path]]:
        with reading(self.cameras), np.load(self.cameras) as file:
            count = sum(bool(re.fullmatch(r"world_mat_\d+", name)) for name in file.files)
            matrices = [file[f"world_mat_{i}"][:3].astype(np.float64) @ file[f"scale_mat_{i}"] for i in range(count)]
            projections = finite(np.array(matrices), "a camera", count, 3, 4)
        paths = self._mask_files()
        if len(paths) != count:
            raise SurfelError(f"{self.masks} holds {len(paths)} PNG masks, but {self.cameras} has {count} cameras.")
        for path in paths:
            with reading(path), Image.open(path) as image:
                if image.size != MASK_SIZE:
                    raise ValueError(f"its size is {image.size}, but a mask must be the uncropped {MASK_SIZE}")
        return list(zip(projections, paths, strict=True))


def _find(root: Path, name: str) -> Path:
    """The file in the first of the usual places that has it, or else in `root`, to be reported as missing."""
    return next((path for place in _PLACES for path in sorted(root.glob(f"{place}/{name}"))), root / name)
