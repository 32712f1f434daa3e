"""How far points are from the ground truth."""

import numpy as np

from surfel.metrics.distance import search_tree
from surfel.metrics.dtu import DISCARD_MM
from surfel.metrics.dtu_truth import TruthFiles


class Truth:
    def __init__(self, files: TruthFiles) -> None:
        self._scale, self._region = files.read_scale(), files.read_region()
        self._tree = search_tree(files.read_points())

    def distances(self, points: np.ndarray) -> np.ndarray:
        """(N,), in mm and at most the protocol's limit, from the scene's coordinates. NaN where it was not observed."""
        in_mm = points * self._scale[0, 0] + self._scale[:3, 3]
        distances = self._tree.query(in_mm, distance_upper_bound=DISCARD_MM)[0]
        return np.where(self._region.contains(in_mm), np.minimum(distances, DISCARD_MM), np.nan)
