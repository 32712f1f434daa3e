"""A sweep's folder: the list of its runs, and a folder for each that shows its stages from the store."""

import re
import shlex
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from itertools import count
from pathlib import Path
from typing import Any, Self

from surfel.config.schema import settings_from
from surfel.digest import digest, file_digest
from surfel.errors import SurfelError
from surfel.files import read_json, write_json
from surfel.harness.store.layout import Layout
from surfel.harness.store.result import FILE, MESH, Result
from surfel.harness.store.stage import Record, Stage, copy_file
from surfel.settings import Settings

FORMAT = 1
MANIFEST = "sweep.json"
REPEATS = ("data.scene", "seed")  # the axes that repeat a row, and make no new one
MAX_NAME, MAX_LISTED = 80, 20
_RECORDS = ".stages.json"


@dataclass(frozen=True, eq=False)
class Run:
    """One set of settings, and the folder that shows what it gave."""

    folder: Path
    axes: dict[str, str]  # what tells it from the sweep's other runs: its row, and the swept keys
    overrides: list[str]
    config: dict[str, Any]
    stages: dict[str, Stage] = field(default_factory=dict)
    inputs: dict[str, str | None] = field(default_factory=dict)  # the digest of the files that each stage reads
    older_code: list[str] = field(default_factory=list)  # the stages that other source computed
    codes: dict[str, Any] = field(default_factory=dict)  # the digests of each stage's source and of its parts'
    scoring: dict[str, Any] = field(default_factory=dict)  # its benchmark's protocol, threshold and unit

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

    @property
    def better(self) -> dict[str, str]:
        """The direction of each figure that its parts name."""
        parts = [self.config["data"], *self.config.get("metric", {}).values()]
        return {name: direction for part in parts for name, direction in part.get("better", {}).items()}

    @cached_property
    def settings(self) -> Settings:
        return settings_from(self.config)

    def settings_here(self, device: str, plugins: Path | None) -> Settings:
        """For drawing a finished run. A stored path never says whose code runs, so `plugins` comes from the user."""
        return replace(self.settings, device=device, plugins=plugins)

    def result(self) -> Result | None:
        """Its result, or None if it has none yet. One that cannot be read counts as a failure."""
        try:
            return Result.load(self.folder)
        except SurfelError as error:
            return Result(status="failed", reason=str(error), axes=self.axes, config=self.config)

    def records(self) -> dict[str, Record]:
        """Those of its stages, as they were when it ended. With them, its files can stand in for the store's."""
        with suppress(SurfelError):
            return (read_json(self.folder / _RECORDS, FORMAT) or {}).get("stages", {})
        return {}

    def is_done(self) -> bool:
        """Whether it has its result, and all its files."""
        files = (name for record in self.records().values() for name in record.get("files", ()))
        return bool((result := self.result()) and result.status == "done" and all(map(self.has, files)))

    def has(self, name: str) -> bool:
        return (self.folder / name).is_file()

    def file(self, name: str) -> Path:
        if self.has(name):
            return self.folder / name
        why = " It stopped at until=train." if name == MESH and self.config["until"] == "train" else ""
        if (result := self.result()) and result.reason:
            why = f" It failed: {result.reason}"
        raise SurfelError(f"The run {self.folder} has no {name}.{why}")

    def fail_if_unfinished(self, reason: str | None) -> None:
        if self.result() is None:
            self.conclude(reason)

    def conclude(self, failure: str | None = None) -> None:
        """Copies the finished stages' files here, and then writes the result. A failed run shows no figure."""
        status: Any = "failed" if failure else "done"
        result = Result(status=status, reason=failure, axes=self.axes, config=self.config, **self.scoring)
        result.better = self.better
        records = {name: stage.record() or {} for name, stage in self.stages.items() if stage.is_done()}
        ours = {each["sha256"] for record in self.records().values() for each in record.get("files", {}).values()}
        for name in records:
            for shown, source in self.stages[name].files().items():
                self._show(source, self.folder / shown, ours)
        for name, record in () if failure else records.items():
            if twice := record.get("metrics", {}).keys() & result.metrics.keys():
                return self.conclude(f"The {name} stage gives the figure {twice.pop()}, which the run already has.")
            result.add_stage(name, record)
        result.provenance |= {"seed": self.config["seed"], "overrides": self.overrides, "older_code": self.older_code}
        write_json(self.folder / _RECORDS, {"format": FORMAT, "stages": records})
        return result.save(self.folder)

    def refresh(self) -> None:
        """Updates a finished run's result with settings that change no figure, such as where its data lies."""
        if (result := self.result()) and (result.config, result.better) != (self.config, self.better):
            provenance = result.provenance | {"overrides": self.overrides}
            replace(result, config=self.config, better=self.better, provenance=provenance).save(self.folder)

    @staticmethod
    def _show(source: Path, target: Path, ours: set[str]) -> None:
        if target.exists():
            if (found := file_digest(target)) == file_digest(source):
                return
            if found not in ours:  # the user saved over it
                names = (target.with_stem(f"{target.stem}.edited{number or ''}") for number in count())
                target.rename(next(name for name in names if not name.exists()))
        copy_file(source, target)


@dataclass(frozen=True)
class Sweep:
    folder: Path
    runs: list[Run]
    layout: Layout
    modules: dict[str, str] = field(default_factory=dict)  # the digest of each source file that its stages run

    @property
    def lock(self) -> Path:
        """Held by the process that starts this machine's jobs."""
        return self.folder / ".lock"

    def save(self) -> None:
        kept = ("axes", "overrides", "config", "inputs", "older_code", "codes", "scoring")
        runs = []
        for run in self.runs:
            stages = {name: str(stage.folder.relative_to(self.folder.parent)) for name, stage in run.stages.items()}
            runs.append({"name": run.folder.name, **{name: getattr(run, name) for name in kept}, "stages": stages})
        manifest = {"format": FORMAT, "layout": asdict(self.layout), "modules": self.modules, "runs": runs}
        write_json(self.folder / MANIFEST, manifest)

    @classmethod
    def load(cls, folder: Path) -> Self:
        """Reads a sweep's folder. Where there is no manifest, as among copied runs, the results are the plan."""
        folder = folder.resolve()
        manifest = read_json(folder / MANIFEST, FORMAT)
        if manifest is None:
            if runs := [_copied_run(file.parent) for file in sorted(folder.glob(f"*/{FILE}"))]:
                return cls(folder, runs, Layout())
            raise SurfelError(f"{folder} is not a sweep's folder: it has no {MANIFEST}, and no folder with a {FILE}.")
        try:
            for run in manifest["runs"]:
                run["stages"] = {name: Stage(folder.parent / path) for name, path in run["stages"].items()}
                run["folder"] = folder / run.pop("name")
            runs = [Run(**run) for run in manifest["runs"]]
            return cls(folder, runs, Layout(**manifest["layout"]), manifest.get("modules", {}))
        except (KeyError, TypeError, AttributeError) as error:
            raise SurfelError(f"{folder / MANIFEST} is damaged: {error}.") from error


def sweep_folders(place: Path) -> list[Path]:
    """The folders of the sweeps, and of the copied runs, that are in this place or are this place."""
    manifests = [*place.glob(MANIFEST), *place.glob(f"*/{MANIFEST}")]
    results = [*place.glob(f"*/{FILE}"), *place.glob(f"*/*/{FILE}")]
    return sorted({file.parent for file in manifests} | {file.parents[1] for file in results})


def runs_in(out: Path) -> Iterator[Run]:
    """The runs of each sweep that can be read, the oldest sweep first."""
    for manifest in sorted(out.glob(f"*/{MANIFEST}"), key=lambda file: file.stat().st_mtime):
        with suppress(SurfelError):
            yield from Sweep.load(manifest.parent).runs


def find_run(text: str) -> Run:
    """The finished run that a folder on the command line stands for: its own, or one that holds no other."""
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
    if not files or not Result.load(folder := files[0].parent.resolve()):
        raise SurfelError(f"There is no finished run in {place.absolute()}: it holds no {FILE}.")
    planned = Sweep.load(folder.parent).runs if (folder.parent / MANIFEST).exists() else []
    return next((run for run in planned if run.folder == folder), None) or _copied_run(folder)


def _copied_run(folder: Path) -> Run:
    """If its result is damaged, its axes and config are empty."""
    run = Run(folder, {}, [], {})
    if (result := run.result()) is None:
        return run
    overrides, older_code = (result.provenance.get(key, []) for key in ("overrides", "older_code"))
    return replace(run, axes=result.axes, overrides=overrides, config=result.config, older_code=older_code)


def file_name(text: str) -> str:
    """Safe on any file system, and different for different texts, even where case is ignored."""
    safe = re.sub(r"[^a-z0-9_=.,-]+", "_", text.lower())[:MAX_NAME].lstrip(".-")
    return safe if safe == text else f"{safe}-{digest(text)[:6]}"
