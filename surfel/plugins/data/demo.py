"""The built-in scenes, which are generated on first use and scored as DTU is."""

from functools import cached_property

from surfel.data.capture import Capture
from surfel.demo import ensure_scene
from surfel.metrics.dtu_truth import TruthFiles
from surfel.plugins.data import dtu


class Benchmark(dtu.Benchmark):
    keys = ("f1_distance",)
    download = ""

    @cached_property
    def capture(self) -> Capture:
        self.prepare(dry_run=False)
        return super().capture

    @property
    def truth(self) -> TruthFiles:
        self.prepare(dry_run=False)
        return TruthFiles.beside(self.folder)

    def prepare(self, dry_run: bool) -> bool:
        """A dry run generates the scene too, since that takes seconds and makes its plan exact."""
        ensure_scene(self.data.root, self.data.scene or "")
        return True
