"""What the stages of one run read. Each is loaded once, and only if a stage asks for it."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from surfel.data.benchmark import Benchmark
from surfel.harness.store.result import MESH, MODEL
from surfel.harness.store.sweep import Run
from surfel.memory import return_free_memory
from surfel.mesh.mesh import Mesh
from surfel.model import Model
from surfel.scene import Scene


@dataclass
class Inputs:
    run: Run
    benchmark: Benchmark
    checkpoint_seconds: float

    @cached_property
    def scene(self) -> Scene:
        return self.benchmark.load(self.run.settings.train.background_color)

    @cached_property
    def model(self) -> Model:
        return Model.load(self._file(MODEL), self.scene, self.run.settings)

    def mesh(self) -> Mesh:
        return Mesh.load(self._file(MESH))

    def release(self) -> None:
        """Frees the photos and the model, for a stage that needs the room. One that asks for them loads them again."""
        for name in ("scene", "model"):
            vars(self).pop(name, None)
        return_free_memory()

    def _file(self, name: str) -> Path:
        return next(files[name] for stage in self.run.stages.values() if name in (files := stage.files()))
