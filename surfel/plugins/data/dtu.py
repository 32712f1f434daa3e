"""DTU, scored in millimetres against its laser scans."""

from functools import cached_property
from pathlib import Path

import numpy as np
from scipy.spatial import KDTree

from surfel.data import benchmark
from surfel.data.paths import first_existing
from surfel.errors import SurfelError
from surfel.mesh.mesh import Mesh
from surfel.metrics import dtu
from surfel.metrics.distance import search_tree
from surfel.metrics.dtu_truth import ObservedRegion, TruthFiles
from surfel.metrics.reading import RELEASE_PAGE
from surfel.metrics.scores import Scores
from surfel.settings import Data


class Benchmark(benchmark.Benchmark):
    keys: tuple[str, ...] = ("truth", "f1_distance")
    download = f"The preprocessed DTU scans are linked from {RELEASE_PAGE}."
    protocol = "dtu"
    unit = "mm"

    def __init__(self, data: Data) -> None:
        super().__init__(data)
        self.folder = first_existing([data.folder, data.root / f"dtu_{data.scene}"])  # as NeuS names them

    @property
    def truth(self) -> TruthFiles:
        return TruthFiles.dtu(self.folder, self.data.truth or self.data.root)

    def files(self) -> list[Path]:
        return self.capture.files()

    def truth_files(self) -> list[Path]:
        self.truth.check()
        self._f1_distance()
        return self.truth.files()

    def score(self, mesh: Mesh) -> Scores:
        return dtu.score(mesh, self.truth, self._f1_distance())

    def distances(self, points: np.ndarray) -> np.ndarray:
        scale, region, tree = self._scan
        in_mm = points * scale[0, 0] + scale[:3, 3]
        distances = tree.query(in_mm, distance_upper_bound=dtu.DISCARD_MM)[0]
        return np.where(region.contains(in_mm), np.minimum(distances, dtu.DISCARD_MM), np.nan)

    def true_surface(self) -> np.ndarray:
        self.truth.check()
        scale = self.truth.read_scale()
        return (self.truth.read_points() - scale[:3, 3]) / scale[0, 0]

    @cached_property
    def _scan(self) -> tuple[np.ndarray, ObservedRegion, KDTree]:
        self.truth.check()
        return self.truth.read_scale(), self.truth.read_region(), search_tree(self.truth.read_points())

    def _f1_distance(self) -> float:
        if self.data.f1_distance is None:
            raise SurfelError(f"Scoring {self.folder.name} needs data.f1_distance.")
        return self.data.f1_distance
