"""The steps of a run that its benchmark carries out, for use without the harness."""

import math
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from surfel.errors import SurfelError
from surfel.parts import is_ours, load_part
from surfel.settings import Settings

if TYPE_CHECKING:
    from surfel.data.benchmark import Benchmark
    from surfel.mesh.mesh import Mesh
    from surfel.scene import Scene


def open_benchmark(settings: Settings) -> "Benchmark":
    """The `data` part that the settings name, for their scene."""
    benchmark = load_part("data", settings.data.kind, settings)(settings.data)
    benchmark.check()
    return benchmark


def load_scene(settings: Settings) -> "Scene":
    """Loads the settings' scene by its benchmark's protocol. Poses and points that it lacks are found first."""
    benchmark = open_benchmark(settings)
    benchmark.prepare(False)
    return checked_scene(benchmark, settings)


def checked_scene(benchmark: "Benchmark", settings: Settings) -> "Scene":
    """A scene that a user's own loader made is held to the same limits as ours."""
    from surfel.data.geometry import check_geometry

    scene = benchmark.load(settings.train.background_color)
    return scene if is_ours("data", settings.data.kind) else check_geometry(scene, benchmark.folder)


def score_mesh(mesh: "Mesh", settings: Settings) -> dict[str, float]:
    """Scores a mesh in the input's coordinates against the truth of the settings' scene."""
    scores = open_benchmark(settings).score(mesh)
    return figures(getattr(scores, "metrics", scores), f"data={settings.data.kind}")


def figures(values: Any, source: str) -> dict[str, float]:
    """Checks what a scorer or a metric returned."""
    try:
        found = {str(name): float(value) for name, value in values.items()} if isinstance(values, Mapping) else {}
    except (TypeError, ValueError, RuntimeError):
        found = {}
    if not found or not all(map(math.isfinite, found.values())):
        raise SurfelError(f"{source} must return a dictionary of finite numbers, not {values!r:.200}.")
    return found
