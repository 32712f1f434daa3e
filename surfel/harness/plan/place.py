"""Checks a plan against the disk, and finds its runs' places in the store. Nothing is written there."""

import logging
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path

from surfel.config.compose import used_device
from surfel.config.schema import Config
from surfel.data.benchmark import Benchmark
from surfel.digest import data_digest, digest, remembered
from surfel.errors import SurfelError
from surfel.harness.plan.compose import Plan
from surfel.harness.plan.effective import effective_settings, parent_of, parts_of
from surfel.harness.plan.inputs import InputFiles, other_files, reads_scene
from surfel.harness.plan.part_inputs import part_files, part_modules
from surfel.harness.plan.source import Source
from surfel.harness.store.stage import STORE, Stage
from surfel.harness.store.sweep import REPEATS, Run, Sweep, file_name, runs_in
from surfel.parts import chosen_parts, is_ours, load_part
from surfel.pipeline import checked_scene
from surfel.settings import Settings


class Placer:
    def __init__(self, plan: Plan) -> None:
        self.plan, self.launch, first = plan, plan.launch, plan.runs[0].settings
        self.device = used_device(first.device, self.launch.cluster.kind == "slurm")
        self.files, self.source = InputFiles(), Source(first.plugins)
        self._loadable: dict[str, bool] = {}
        self._scenes: dict[str, str] = {}

    def sweep(self) -> Sweep:
        """The sweep's folder is named by its content: the same runs, in any order, come back to it."""
        runs = [replace(run, config=run.config | {"device": self.device}) for run in self.plan.runs]
        self._check(runs)
        placed = [self._place(run) for run in runs]
        names = [file_name(",".join(map("=".join, sorted(run.axes.items()))) or "run") for run in runs]
        paths = [[str(stage.folder.relative_to(self.launch.out)) for stage in run.stages.values()] for run in placed]
        content = digest(sorted(zip(names, paths, (run.older_code for run in placed), strict=True)))
        folder = self.launch.out / file_name(f"{self._title().lower()[:40]}-{content[:8]}")
        placed = [replace(run, folder=folder / name) for run, name in zip(placed, names, strict=True)]
        return Sweep(folder, placed, self.plan.layout, self.source.modules)

    def _title(self) -> str:
        first, *others = self.plan.runs
        if self.launch.sweep:
            return Path(self.launch.sweep).stem
        if given := first.settings.mesh_file or first.settings.surfels_file:
            return f"score-{given.stem}"
        data, swept = first.settings.data, sorted(key for key in first.axes if key not in REPEATS)
        return "-".join(swept) or (data.kind if others else data.folder.name)

    def _stages(self, settings: Settings) -> dict[str, Config]:
        stages = effective_settings(settings)
        if not (self.files.benchmark(settings).protocol or settings.mesh_file):
            stages.pop("score", None)
        return stages

    def _check(self, runs: list[Run]) -> None:
        """One error for all the scenes. The user's parts are imported now, since that can add to Python's path."""
        faults: dict[str, str] = {}
        for settings in (run.settings for run in runs):
            for kind, name in chosen_parts(settings) if settings.plugins else ():
                if not is_ours(kind, name):
                    load_part(kind, name, settings)
            for stage in self._stages(settings) if (key := repr(settings.data)) not in faults else ():
                try:
                    # Poses are found before a run is named, since its name covers them.
                    if reads_scene(stage, settings) and key not in self._loadable:
                        self._loadable[key] = self.files.benchmark(settings).prepare(self.launch.dry_run)
                    self.files.digest(stage, settings)
                except SurfelError as error:
                    faults[key] = f"{faults.get(key, '')}\n{error}"
        if faults:
            raise SurfelError("\n".join(dict.fromkeys(fault.strip() for fault in faults.values())))

    def _place(self, run: Run) -> Run:
        settings, older, codes = run.settings, [], {}
        stages: dict[str, Stage] = {}
        effective, benchmark = self._stages(settings), self.files.benchmark(settings)
        inputs = {name: self.files.digest(name, settings) for name in effective}
        closure = partial(self.source.closure, self.device.partition(":")[0])
        for name, values in effective.items():
            core, _ = closure(f"surfel.harness.stages.{name.partition('.')[0]}")
            parts = {"=".join(part): closure(*part_modules(*part, settings)) for part in parts_of(name, settings)}
            codes[name] = {"code": core, "parts": {part: users or ours for part, (ours, users) in parts.items()}}
            data = inputs[name]
            if reads_scene(name, settings):
                data = digest([self._scene(settings, values["data"]), data_digest(other_files(name, settings))])
                values = {key: value for key, value in values.items() if key != "data"}
            key = digest([values, data, [users for _, users in parts.values()], name == "score" and benchmark.protocol])
            parent = stages[before].folder if (before := parent_of(name, [*effective])) else self.launch.out / STORE
            stages[name] = Stage(parent / f"{name}-{key}" / digest([core, [ours for ours, _ in parts.values()]]))
            if self.launch.older_code == "accept" and not stages[name].is_done():
                wanted = _identity(name, effective, inputs, codes, settings)
                if found := [each for each in self._earlier.get(wanted, []) if each.folder.parents[1] == parent]:
                    stages[name] = found[-1]
                    older.append(name)
        scoring = {key: getattr(benchmark, key) for key in ("protocol", "threshold", "unit") if "score" in stages}
        return replace(run, stages=stages, inputs=inputs, older_code=older, codes=codes, scoring=scoring)

    def _scene(self, settings: Settings, keys: Config) -> str:
        """The digest of the scene as it is loaded. The cache keeps it while the files and the loader stay the same."""
        kind, background = settings.data.kind, settings.train.background_color
        if (known := repr((settings.data, background))) not in self._scenes:
            benchmark = self.files.benchmark(settings)
            files = data_digest([*benchmark.files(), *part_files("data", kind, settings)])
            key = [files, keys, background, self.source.closure("cpu", *part_modules("data", kind, settings))]
            as_loaded = self._loadable[repr(settings.data)] and remembered(key, lambda: _as_loaded(benchmark, settings))
            self._scenes[known] = as_loaded or digest(key)
        return self._scenes[known]

    @cached_property
    def _earlier(self) -> dict[str, list[Stage]]:
        """The finished stages of the earlier sweeps, oldest first, by all that decides them but our own source."""
        found: dict[str, list[Stage]] = {}
        for run in runs_in(self.launch.out):
            config = run.config
            if config["device"] == "auto" and (result := run.result()):  # the first results left it open
                config = config | {"device": "cuda" if result.provenance.get("kernels") == "cuda" else "cpu"}
            settings = replace(run, config=config).settings
            effective = effective_settings(settings)
            for name, stage in run.stages.items():
                if name in effective and stage.is_done():
                    stage = Stage(self.launch.out / stage.folder.relative_to(run.folder.parents[1]))
                    found.setdefault(_identity(name, effective, run.inputs, run.codes, settings), []).append(stage)
        return found


def _as_loaded(benchmark: Benchmark, settings: Settings) -> str | None:
    """None for a user's own class of scene or view, which may hold more than its digest covers."""
    logging.disable(logging.INFO)  # the job says what it finds
    try:
        scene = checked_scene(benchmark, settings)
        is_plain = {type(each).__module__ for each in (scene, *scene.views, *scene.test_views)} == {"surfel.scene"}
        return scene.digest() if is_plain else None
    finally:
        logging.disable(logging.NOTSET)


def _identity(name: str, effective: Config, inputs: Config, codes: Config, settings: Settings) -> str:
    parts = codes.get(name, {}).get("parts", {})
    users = [parts.get("=".join(part)) for part in parts_of(name, settings) if not is_ours(*part)]
    return digest([name, effective[name], inputs.get(name), users])
