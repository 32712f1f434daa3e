"""The box that an export is cropped to."""

from dataclasses import dataclass

import numpy as np

from surfel.errors import SurfelError
from surfel.mesh.mesh import Mesh


@dataclass(frozen=True, eq=False)
class Box:
    low: np.ndarray  # (3,)
    high: np.ndarray  # (3,)

    def __post_init__(self) -> None:
        if not (self.low <= self.high).all():
            raise SurfelError(f"A box is its least x, y and z, and then its greatest, not {self}.")

    def __str__(self) -> str:
        """As --crop takes it: argparse would read -1e-05 as a flag."""
        return " ".join(np.format_float_positional(value, trim="-") for value in (*self.low, *self.high))

    @classmethod
    def around(cls, points: np.ndarray) -> "Box":
        """Rounded outwards, to about a thousandth of its size."""
        low, high = points.min(axis=0).astype(float), points.max(axis=0).astype(float)
        decimals = 2 - int(np.floor(np.log10((high - low).max() or 1)))
        steps = 10.0**decimals
        return cls((np.floor(low * steps) / steps).round(decimals), (np.ceil(high * steps) / steps).round(decimals))

    def contains(self, points: np.ndarray) -> np.ndarray:
        return np.logical_and.reduce((points >= self.low) & (points <= self.high), axis=1)

    def crop(self, mesh: Mesh) -> Mesh:
        """The faces that lie wholly inside."""
        keep = self._holds(mesh)
        if not keep.any():
            raise SurfelError(f"No face is inside the box {self}. The mesh spans {Box.around(mesh.vertices)}.")
        return mesh.with_faces(keep)

    def remainder(self, mesh: Mesh) -> Mesh | None:
        """The faces that `crop` leaves out, if there are any."""
        keep = ~self._holds(mesh)
        return mesh.with_faces(keep) if keep.any() else None

    def select(self, centres: np.ndarray) -> np.ndarray:
        """(N,) bool: the surfels whose centres are inside."""
        keep = self.contains(centres)
        if not keep.any():
            raise SurfelError(f"No surfel is inside the box {self}. They span {Box.around(centres)}.")
        return keep

    def _holds(self, mesh: Mesh) -> np.ndarray:
        return self.contains(mesh.vertices)[mesh.faces].all(axis=1)
