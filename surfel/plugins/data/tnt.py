"""Tanks and Temples, scored by F1 against its laser scans."""

from pathlib import Path

import numpy as np

from surfel.data import benchmark
from surfel.errors import SurfelError
from surfel.mesh.mesh import Mesh
from surfel.metrics import tnt
from surfel.metrics.reading import RELEASE_PAGE
from surfel.metrics.registration import transformed
from surfel.metrics.scores import Scores


class Benchmark(benchmark.Benchmark):
    keys = ("truth", "tau", "sampling")
    download = f"The preprocessed Tanks and Temples scenes are linked from {RELEASE_PAGE}."

    @property
    def protocol(self) -> str:
        return f"tnt/{self.data.sampling}"

    @property
    def truth(self) -> tnt.TntFiles:
        return tnt.TntFiles.find(self.folder, (self.data.truth or self.data.root) / self.folder.name)

    def files(self) -> list[Path]:
        return self.capture.files()

    def truth_files(self) -> list[Path]:
        self.truth.check()
        self._settings()
        return self.truth.files()

    def check_truth(self) -> None:
        tnt.check_memory(len(self.truth.read_scan()))

    def score(self, mesh: Mesh) -> Scores:
        return tnt.score(mesh, self.truth, *self._settings())

    def distances(self, points: np.ndarray) -> np.ndarray:
        raise SurfelError("on Tanks and Temples each mesh would first have to be aligned with the scan, which is slow.")

    def true_surface(self) -> np.ndarray:
        """The scan is placed by the cameras alone, since ICP needs a mesh."""
        self.truth.check()
        return transformed(self.truth.read_scan(), np.linalg.inv(self.truth.fit_cameras(seed=0)))

    def _settings(self) -> tuple[float, tnt.Sampling]:
        if self.data.tau is None or self.data.sampling is None:
            raise SurfelError(f"Scoring {self.folder.name} needs data.{'sampling' if self.data.tau else 'tau'}.")
        return self.data.tau, self.data.sampling
