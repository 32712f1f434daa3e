"""A sweep's folder: the list of its runs, and a folder for each that shows its stages from the store."""

import json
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
from surfel.files import read_json, write_json, write_text
from surfel.harness.store.layout import Layout
from surfel.harness.store.packing import pack, unpack
from surfel.harness.store.result import CURVES, FILE, MESH, Result
from surfel.harness.store.stage import Record, Stage, copy_file
from surfel.settings import Settings

FORMAT = 1
MANIFEST, ARCHIVE = "sweep.json", "archive.json"
REPEATS = ("data.scene", "seed")  # the axes that repeat a row, and make no new one
UNNAMED = "default"  # the row of a sweep that has no other
MAX_NAME, MAX_LISTED = 80, 20
_RECORDS = ".stages.json"
_SHARED = ("axes", "config")  # by a run and its result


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
    def row(self) -> str:
        """The name of its row. Scenes and seeds repeat a row, and make no new one."""
        axes = {key: value for key, value in self.axes.items() if key not in REPEATS}
        return " ".join(value if key == "row" else f"{key}={value}" for key, value in axes.items()) or UNNAMED

    @property
    def given_file(self) -> str | None:
        """Somebody's mesh or model, which it scores in place of a training."""
        return self.config.get("mesh_file") or self.config.get("surfels_file")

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
            return self._read_result()
        except SurfelError as error:
            return Result(status="failed", reason=str(error), axes=self.axes, config=self.config)

    def _read_result(self) -> Result | None:
        return Result.load(self.folder)

    def curves(self) -> str | None:
        """Its training curves as CSV, if it has any."""
        return (self.folder / CURVES).read_text(errors="replace") if self.has(CURVES) else None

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


@dataclass(frozen=True, eq=False)
class ArchivedRun(Run):
    """One whose folder is only a name. Its result and its curves are in the archive."""

    kept_result: dict[str, Any] | None = None
    kept_curves: str | None = None

    def _read_result(self) -> Result | None:
        if self.kept_result is None:
            return None
        planned = {key: getattr(self, key) for key in _SHARED}
        return Result.checked(planned | self.kept_result, self.folder.with_name(ARCHIVE))

    def curves(self) -> str | None:
        return self.kept_curves


@dataclass(frozen=True)
class Sweep:
    folder: Path
    runs: list[Run]
    layout: Layout
    modules: dict[str, str] = field(default_factory=dict)  # the digest of each source file that its stages run

    @property
    def name(self) -> str:
        """That of its folder, without the digests."""
        return re.sub(r"(?<=.)-[0-9a-f]{8}(-[0-9a-f]{6})?$", "", self.folder.name)

    @property
    def lock(self) -> Path:
        """Held by the process that starts this machine's jobs."""
        return self.folder / ".lock"

    def save(self) -> None:
        write_json(self.folder / MANIFEST, self._heading() | {"runs": [_planned(run) for run in self.runs]})

    def save_archive(self) -> None:
        """Writes the plan, the results and the curves into one file, with a line for each run."""
        records = []
        for run in self.runs:
            content = asdict(result) if (result := run.result()) else None
            if content:  # where these are the plan's, they are not repeated
                content = {key: x for key, x in content.items() if key not in _SHARED or x != getattr(run, key)}
            records.append((run.row, _planned(run) | {"result": content, "curves": run.curves()}))
        lines = ",\n".join(json.dumps(entry, separators=(",", ":"), allow_nan=False) for entry in pack(records))
        write_text(self.folder / ARCHIVE, f'{json.dumps(self._heading())[:-1]}, "runs": [\n{lines}\n]}}\n')

    def _heading(self) -> dict[str, Any]:
        return {"format": FORMAT, "layout": asdict(self.layout), "modules": self.modules}

    @classmethod
    def load(cls, folder: Path) -> Self:
        """Reads a sweep's folder or an archive. In one that is neither, as of copied runs, the results are the plan."""
        folder = folder.resolve()
        path = next((file for name in (MANIFEST, ARCHIVE) if (file := folder / name).is_file()), None)
        if path is None:
            if runs := [_copied_run(file.parent) for file in sorted(folder.glob(f"*/{FILE}"))]:
                return cls(folder, runs, Layout())
            raise SurfelError(f"{folder} is not a sweep's folder: it has no {MANIFEST}, and no folder with a {FILE}.")
        content = read_json(path, FORMAT)
        try:
            if path.name == ARCHIVE:
                runs = [ArchivedRun(**_placed(record, folder)) for record in unpack(content["runs"])]
            else:
                runs = [Run(**_placed(record, folder)) for record in content["runs"]]
            return cls(folder, runs, Layout(**content["layout"]), content.get("modules", {}))
        except (KeyError, TypeError, AttributeError, ValueError) as error:
            raise SurfelError(f"{path} is damaged: {error}.") from error


def _planned(run: Run) -> dict[str, Any]:
    kept = ("axes", "overrides", "config", "inputs", "older_code", "codes", "scoring")
    stages = {name: str(stage.folder.relative_to(run.folder.parents[1])) for name, stage in run.stages.items()}
    return {"name": run.folder.name, **{name: getattr(run, name) for name in kept}, "stages": stages}


def _placed(record: dict[str, Any], folder: Path) -> dict[str, Any]:
    """The fields of a run, from its record in the file of the sweep in `folder`."""
    record["stages"] = {name: Stage(folder.parent / path) for name, path in record["stages"].items()}
    record["folder"] = folder / record.pop("name")
    return {f"kept_{key}" if key in ("result", "curves") else key: value for key, value in record.items()}


def sweep_folders(place: Path) -> list[Path]:
    """The folders of the sweeps, the archives and the copied runs that are in this place or are this place."""
    files = [file for name in (MANIFEST, ARCHIVE) for file in (*place.glob(name), *place.glob(f"*/{name}"))]
    results = [*place.glob(f"*/{FILE}"), *place.glob(f"*/*/{FILE}")]
    return sorted({file.parent for file in files} | {file.parents[1] for file in results})


def all_sweep_folders(places: list[Path]) -> list[Path]:
    """Each once, in the order of the places, of which each must have some."""
    found = {place: sweep_folders(place) for place in places}
    if empty := [place for place in places if not found[place]]:
        raise SurfelError(f"There are no results in {empty[0].absolute()}.")
    return list(dict.fromkeys(folder.resolve() for folders in found.values() for folder in folders))


def runs_in(out: Path) -> Iterator[Run]:
    """The runs of each sweep that can be read, the oldest sweep first."""
    for manifest in sorted(out.glob(f"*/{MANIFEST}"), key=lambda file: file.stat().st_mtime):
        with suppress(SurfelError):
            yield from Sweep.load(manifest.parent).runs


def find_run(text: str) -> Run:
    """The finished run that a folder on the command line stands for: its own, or one that holds no other."""
    place = Path(text.removeprefix("out=")).expanduser()
    if ((archive := place if place.is_dir() else place.parent) / ARCHIVE).is_file():
        return _archived_run(archive, place)
    if not place.is_dir():
        raise SurfelError(f"There is no folder {place.absolute()}. Name a run's, as in runs/SWEEP/RUN.")
    files = list(place.glob(FILE)) or [*place.glob(f"*/{FILE}"), *place.glob(f"*/*/{FILE}")]
    if len(files) > 1:
        files.sort(key=lambda file: file.stat().st_mtime, reverse=True)
        heading = f"{place} holds {len(files)} runs. Name one of them; the newest is first:"
        raise _choice(heading, [file.parent for file in files])
    if not files or not Result.load(folder := files[0].parent.resolve()):
        raise SurfelError(f"There is no finished run in {place.absolute()}: it holds no {FILE}.")
    planned = Sweep.load(folder.parent).runs if (folder.parent / MANIFEST).exists() else []
    return next((run for run in planned if run.folder == folder), None) or _copied_run(folder)


def _archived_run(archive: Path, place: Path) -> Run:
    runs = {archive / run.folder.name: run for run in Sweep.load(archive).runs}
    if place not in runs:
        raise _choice(f"Name one of the runs of the archive {archive}:", list(runs))
    return runs[place]


def _choice(heading: str, folders: list[Path]) -> SurfelError:
    listed = [f"  {shlex.quote(str(folder))}" for folder in folders[:MAX_LISTED]]
    more = [f"  and {len(folders) - MAX_LISTED} more"] if len(folders) > MAX_LISTED else []
    return SurfelError("\n".join([heading, *listed, *more]))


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
