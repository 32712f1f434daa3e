"""The result store: one folder for each stage ever computed, named by all that decides its output.

A stage's folder is PARENT/NAME-SETTINGS/CODE, where PARENT is the folder of the stage that it reads, SETTINGS covers
its effective settings, its data and the user's losses, and CODE our source.
`stage.json` is written last, and says that it is done.
"""

from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from surfel.data.priors import prior_files
from surfel.digest import data_digest, digest
from surfel.files import read_json, write_json
from surfel.harness.config import Data, RunSettings
from surfel.harness.datasets import ground_truth, scene_files
from surfel.harness.effective import PARENTS, effective_settings
from surfel.harness.store.code import loss_code, stage_code

FORMAT = 1
RECORD = "stage.json"


@dataclass(frozen=True)
class Stage:
    folder: Path

    @property
    def output(self) -> Path:
        """The surfels or the mesh."""
        return self.folder / "output.ply"

    @property
    def checkpoint(self) -> Path:
        return self.folder / "checkpoint.npz"

    @property
    def lock(self) -> Path:
        return self.folder / "lock"

    def is_done(self) -> bool:
        return (self.folder / RECORD).exists()

    def record(self) -> dict[str, Any] | None:
        return read_json(self.folder / RECORD, FORMAT)

    def finish(self, record: dict[str, Any]) -> None:
        if self.output.exists():
            self.output.chmod(0o444)  # the runs' folders link to it, and an edit there would change the store
        write_json(self.folder / RECORD, {"format": FORMAT, **record})


def inputs_of(settings: RunSettings) -> tuple[Data, tuple[str, ...]]:
    """Its data, and the folders of the priors that its losses read."""
    return settings.data, tuple(
        folder for loss in settings.loss.values() if loss.weight for folder in loss.priors.values()
    )


def input_digest(stage: str, data: Data, priors: tuple[str, ...]) -> str | None:
    """Of the files that the stage is the first to read."""
    if stage == "train":
        return data_digest([*scene_files(data), *(file for name in priors for file in prior_files(data.folder / name))])
    return data_digest(ground_truth(data).files()) if stage == "score" else None


class Store:
    def __init__(self, out: Path) -> None:
        self.folder = out / "store"
        self.input_digest = cache(input_digest)
        self.code = cache(stage_code)
        self.loss_code = cache(loss_code)

    def stages(self, settings: RunSettings, accept_older_code: bool) -> dict[str, Stage]:
        """Where each of the run's stages is, or will be."""
        stages: dict[str, Stage] = {}
        for name, effective in effective_settings(settings).items():
            parent = stages[before].folder if (before := PARENTS[name]) else self.folder
            losses = [self.loss_code(settings.plugins, loss) for loss in effective.get("loss", ())]
            versions = parent / f"{name}-{digest([effective, self.input_digest(name, *inputs_of(settings)), losses])}"
            stages[name] = Stage(versions / self.code(name))
            if accept_older_code and not stages[name].is_done() and (records := list(versions.glob(f"*/{RECORD}"))):
                stages[name] = Stage(max(records, key=lambda record: record.stat().st_mtime).parent)
        return stages
