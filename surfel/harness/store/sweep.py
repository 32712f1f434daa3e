"""A sweep's folder: the list of its runs, and a folder for each that shows its stages from the store."""

import os
import re
import shutil
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self

from surfel.digest import digest
from surfel.errors import SurfelError
from surfel.files import read_json, replacing, write_json
from surfel.harness.config import RunSettings, validate
from surfel.harness.store.layout import Layout
from surfel.harness.store.result import CURVES, FILE, MESH, MODEL, Result
from surfel.harness.store.stage import Stage

FORMAT = 1
MANIFEST = "sweep.json"
MAX_NAME = 80


@dataclass(frozen=True, eq=False)
class Run:
    folder: Path
    axes: dict[str, str]
    overrides: list[str]
    config: dict[str, Any]
    stages: dict[str, Stage]
    inputs: dict[str, str | None]  # the digest of each stage's data
    older_code: list[str]  # the stages that other source computed

    @property
    def label(self) -> str:
        return " ".join(f"{key}={value}" for key, value in self.axes.items()) or self.folder.name

    @property
    def log(self) -> Path:
        return self.folder / "log.txt"

    @property
    def lock(self) -> Path:
        """Held by the process that works on the run."""
        return self.folder / ".lock"

    @cached_property
    def settings(self) -> RunSettings:
        return validate(RunSettings, self.config)

    def result(self) -> Result | None:
        """Its result, or None if it has none yet. One that cannot be read counts as a failure."""
        try:
            return Result.load(self.folder)
        except SurfelError as error:
            return Result(status="failed", reason=str(error), axes=self.axes, config=self.config)

    def fail_if_unfinished(self, reason: str | None) -> None:
        if self.result() is None:
            self.conclude(reason)

    def conclude(self, failure: str | None = None) -> None:
        """Shows the finished stages' files here, and then writes the result. A failed run shows no figure."""
        result = Result(status="failed" if failure else "done", reason=failure, axes=self.axes, config=self.config)
        for name, file in [("train", MODEL), ("mesh", MESH)]:
            if name in self.stages and self.stages[name].is_done():
                _show(self.stages[name].output, self.folder / file)
        if self.stages["train"].is_done():
            _show(self.stages["train"].folder / CURVES, self.folder / CURVES)
        for name, stage in self.stages.items():
            if not failure:
                result.add_stage(name, stage.record() or {})
        result.protocol = self.settings.data.protocol if "score" in self.stages else None
        result.provenance |= {"seed": self.config["seed"], "overrides": self.overrides, "older_code": self.older_code}
        result.save(self.folder)


@dataclass(frozen=True)
class Sweep:
    folder: Path
    runs: list[Run]
    layout: Layout

    @property
    def lock(self) -> Path:
        """Held by the process that starts this machine's jobs."""
        return self.folder / ".lock"

    def save(self) -> None:
        out = self.folder.parent
        runs = [
            {
                "name": run.folder.name,
                **{name: getattr(run, name) for name in ("axes", "overrides", "config", "inputs", "older_code")},
                "stages": {name: str(stage.folder.relative_to(out)) for name, stage in run.stages.items()},
            }
            for run in self.runs
        ]
        write_json(self.folder / MANIFEST, {"format": FORMAT, "layout": asdict(self.layout), "runs": runs})

    @classmethod
    def load(cls, folder: Path) -> Self:
        """Reads a sweep's folder. Where there is no manifest, as among copied runs, the results are the plan."""
        folder = folder.resolve()
        manifest = read_json(folder / MANIFEST, FORMAT)
        if manifest is None:
            if runs := [_copied_run(file.parent) for file in sorted(folder.glob(f"*/{FILE}"))]:
                return cls(folder, runs, Layout())
            raise SurfelError(f"{folder} is not a sweep's folder: it has no {MANIFEST}, and no folder with a {FILE}.")
        for run in manifest["runs"]:
            run["stages"] = {name: Stage(folder.parent / path) for name, path in run["stages"].items()}
            run["folder"] = folder / run.pop("name")
        return cls(folder, [Run(**run) for run in manifest["runs"]], Layout(**manifest["layout"]))


def _copied_run(folder: Path) -> Run:
    """If its result is damaged, its axes and config are empty."""
    run = Run(folder, {}, [], {}, {}, {}, [])
    if (result := run.result()) is None:
        return run
    overrides, older_code = (result.provenance.get(key, []) for key in ("overrides", "older_code"))
    return replace(run, axes=result.axes, overrides=overrides, config=result.config, older_code=older_code)


def file_name(text: str) -> str:
    """Safe on any file system, and different for different texts, even where case is ignored."""
    safe = re.sub(r"[^a-z0-9_=.,-]+", "_", text.lower())[:MAX_NAME].lstrip(".-")
    return safe if safe == text else f"{safe}-{digest(text)[:6]}"


def _show(source: Path, target: Path) -> None:
    """A hard link takes no room, and outlives the store."""
    with replacing(target) as temporary:
        try:
            os.link(source, temporary)
        except OSError:
            shutil.copyfile(source, temporary)
