"""Mip-NeRF 360's contraction of all space into a ball, kept in the scene's units."""

from dataclasses import dataclass

import numpy as np

from surfel.mesh.survey import Survey


@dataclass(frozen=True, eq=False)
class Contraction:
    """Leaves the ball of `radius` as it is, and puts the rest inside twice that. Offsets are (3, N), from `centre`."""

    centre: np.ndarray
    radius: float

    @classmethod
    def around(cls, survey: Survey) -> "Contraction":
        """The inner ball holds at least half of what is seen. It owes nothing to where the optical axes meet."""
        centre = np.median(survey.points, axis=0)
        spread = np.median(np.linalg.norm(survey.points - centre, axis=1))
        return cls(centre, float(max(spread, np.median(survey.depths))))

    def shrinkage(self, offsets: np.ndarray) -> np.ndarray:
        """(N,): the factor that contracts each offset. Lengths across the radius shrink by the same."""
        inverse = 1 / np.maximum(self.radii(offsets), 1)
        return (2 - inverse) * inverse

    def growth(self, contracted: np.ndarray) -> np.ndarray:
        """(N,): the factor that undoes the contraction of each offset, which must be under two radii long."""
        radii = np.maximum(self.radii(contracted), 1)
        return 1 / (radii * (2 - radii))

    def radii(self, offsets: np.ndarray) -> np.ndarray:
        return np.sqrt(np.einsum("in,in->n", offsets, offsets)) / self.radius

    def contract(self, points: np.ndarray) -> np.ndarray:
        """From (N, 3) in the world to (N, 3) offsets."""
        offsets = points - self.centre
        return offsets * self.shrinkage(offsets.T)[:, None]

    def expand(self, contracted: np.ndarray) -> np.ndarray:
        """The inverse of `contract`."""
        return contracted * self.growth(contracted.T)[:, None] + self.centre
