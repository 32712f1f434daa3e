"""The files that each stage reads."""

from pathlib import Path

from surfel.data.benchmark import Benchmark
from surfel.data.priors import prior_files, prior_folder
from surfel.digest import data_digest
from surfel.errors import SurfelError
from surfel.harness.plan.effective import parts_of
from surfel.harness.plan.part_inputs import part_files
from surfel.pipeline import open_benchmark
from surfel.settings import Settings


class InputFiles:
    """Lists each scene's files once, however many runs read it."""

    def __init__(self) -> None:
        self._benchmarks: dict[str, Benchmark] = {}
        self._digests: dict[str, str | None] = {}

    def benchmark(self, settings: Settings) -> Benchmark:
        if (key := repr(settings.data)) not in self._benchmarks:
            self._benchmarks[key] = open_benchmark(settings)
        return self._benchmarks[key]

    def digest(self, stage: str, settings: Settings) -> str | None:
        """Of all that the stage is the first to read."""
        others, with_scene = other_files(stage, settings), reads_scene(stage, settings)
        if (key := repr((stage, settings.data, with_scene, others))) not in self._digests:
            benchmark = self.benchmark(settings)
            own = benchmark.files() if with_scene else benchmark.truth_files() if stage == "score" else []
            self._digests[key] = data_digest([*own, *others]) if own or others else None
        return self._digests[key]


def reads_scene(stage: str, settings: Settings) -> bool:
    """Whether it is the stage whose identity covers the scene. A mesh from elsewhere is scored without the photos."""
    return stage in ("train", "load") and not (settings.mesh_file and not settings.metric)


def other_files(stage: str, settings: Settings) -> list[Path]:
    """Those beyond the scene and its truth: priors, a given model or mesh, and what the user's parts keep or name."""
    files = []
    if stage in ("train", "load"):
        if (given := settings.init or settings.surfels_file or settings.mesh_file) and not given.is_file():
            raise SurfelError(f"There is no file {given}.")
        for loss in settings.active_losses.values() if stage == "train" else ():
            folders = [prior_folder(settings.data.folder, folder) for folder in loss.priors.values()]
            files += [file for folder in folders for file in prior_files(folder)]
        files += [given, *given.parent.glob(f"{given.stem}.learned.npz")] if given else []
    return files + [file for part in parts_of(stage, settings) for file in part_files(*part, settings)]
