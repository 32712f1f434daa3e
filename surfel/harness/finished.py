"""The run that a folder on the command line stands for."""

import shlex
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from surfel.data.layout import hold_out, open_layout
from surfel.data.layouts.base import Shot
from surfel.data.recognise import open_capture
from surfel.errors import SurfelError
from surfel.harness.config import RunSettings, validate
from surfel.harness.datasets import scene_files
from surfel.harness.store.result import FILE, MESH, Result

MAX_LISTED = 20


@dataclass(frozen=True)
class FinishedRun:
    folder: Path
    result: Result

    @classmethod
    def find(cls, text: str) -> Self:
        """A run's folder, or a sweep's or an `out` folder that holds only one run."""
        place = Path(text.removeprefix("out=")).expanduser()
        if not place.is_dir():
            raise SurfelError(f"There is no folder {place.absolute()}. Name a run's, as in runs/SWEEP/RUN.")
        files = list(place.glob(FILE)) or [*place.glob(f"*/{FILE}"), *place.glob(f"*/*/{FILE}")]
        if len(files) > 1:
            files.sort(key=lambda file: file.stat().st_mtime, reverse=True)
            listed = [f"  {shlex.quote(str(file.parent))}" for file in files[:MAX_LISTED]]
            more = [f"  and {len(files) - MAX_LISTED} more"] if len(files) > MAX_LISTED else []
            heading = f"{place} holds {len(files)} runs. Name one of them; the newest is first:"
            raise SurfelError("\n".join([heading, *listed, *more]))
        if not files or not (result := Result.load(files[0].parent)):
            raise SurfelError(f"There is no finished run in {place.absolute()}: it holds no {FILE}.")
        return cls(files[0].parent, result)

    @property
    def settings(self) -> RunSettings:
        return validate(RunSettings, self.result.config)

    @property
    def label(self) -> str:
        axes = " ".join(f"{key}={value}" for key, value in self.result.axes.items())
        folder = self.folder.resolve()
        return f"{folder.parent.name}: {axes or folder.name}"

    def shots(self) -> list[Shot]:
        """Those that it trained on, in the input's coordinates. No photo is decoded, and torch is not needed."""
        data = self.settings.data
        try:
            scene_files(data)  # which generates a built-in scene again
            shots = (open_capture if data.kind == "folder" else open_layout)(data.folder, data.photos).shots()
        except SurfelError as error:
            raise SurfelError(f"The run's cameras are read from its scene, which is not as it was. {error}") from error
        return [shot for shot in hold_out(shots, data.holdout) if not shot.held_out]

    def has(self, name: str) -> bool:
        return (self.folder / name).is_file()

    def file(self, name: str) -> Path:
        if self.has(name):
            return self.folder / name
        why = ""
        if self.result.status == "failed":
            why = f" It failed: {self.result.reason}"
        elif name == MESH and self.settings.until == "train":
            why = " It stopped at until=train."
        raise SurfelError(f"The run {self.folder} has no {name}.{why}")
