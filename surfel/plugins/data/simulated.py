"""The built-in captures, which are generated on first use and then treated as a user's own."""

from functools import cached_property

from surfel.data.capture import Capture
from surfel.demo import CAPTURES, ensure_scene
from surfel.plugins.data import folder


class Benchmark(folder.Benchmark):
    protocol = "measured"

    @cached_property
    def capture(self) -> Capture:
        self._generate()
        return super().capture

    @cached_property
    def threshold(self) -> float | None:
        self._generate()
        return super().threshold

    def scenes(self) -> list[str]:
        return list(self.data.scenes)

    def _generate(self) -> None:
        ensure_scene(self.data.root, self.data.scene or "", CAPTURES)
