"""What is left to do of a placed sweep, and whether this machine can do it."""

from collections import Counter, defaultdict
from functools import cached_property
from pathlib import Path

from surfel.errors import SurfelError
from surfel.files import locked
from surfel.harness.plan.effective import parent_of
from surfel.harness.plan.inputs import InputFiles
from surfel.harness.store.stage import RECORD, Record, Stage, holds
from surfel.harness.store.sweep import Run, Sweep, runs_in
from surfel.parts import is_ours


class Work:
    def __init__(self, sweep: Sweep) -> None:
        self.sweep = sweep
        self.missing: dict[Run, list[str]] = {}  # the stages to compute, of each run that is not done
        self._copies: dict[Stage, tuple[Path, Record]] = {}  # those that the store lacks, but a run's folder has
        for run in sweep.runs:
            is_done, lacking = run.is_done(), []
            for name, stage in run.stages.items():
                # A finished run needs nothing of the store, but a stage that is damaged there is mended.
                if is_done and not (stage.folder / RECORD).exists():
                    continue
                if parent_of(name, [*run.stages]) in lacking or not (stage.is_done() or self._find_copy(stage)):
                    lacking.append(name)
            if not is_done:
                self.missing[run] = lacking

    @cached_property
    def _holders(self) -> dict[Path, list[Run]]:
        holders = defaultdict(list)
        for run in runs_in(self.sweep.folder.parent):
            for stage in run.stages.values():
                holders[stage.folder.relative_to(run.folder.parents[1])].append(run)
        return holders

    def _find_copy(self, stage: Stage) -> bool:
        for run in self._holders[stage.folder.relative_to(self.sweep.folder.parent)]:
            record = {} if stage in self._copies else run.records().get(stage.name, {})
            if "files" in record and holds(run.folder, record):
                self._copies[stage] = run.folder, record
        return stage in self._copies

    def restore_copies(self) -> None:
        for stage, (folder, record) in self._copies.items():
            with locked(stage.lock):
                if not stage.is_done():  # a job may have computed it meanwhile
                    stage.restore(folder, record)

    def check_tools(self, files: InputFiles, fetch: bool) -> None:
        """Finds now what a later stage would miss, and fetches LPIPS's weights while there is a network."""
        checked = set()
        for run, names in self.missing.items():
            settings, data = run.settings, run.settings.data
            meshes = "mesh" in names and is_ours("mesh", settings.mesh.method)
            if meshes or ("score" in names and run.scoring["protocol"] == "measured"):
                from surfel.mesh.open3d_check import require_open3d

                require_open3d("Meshing" if meshes else "Scoring")
            if fetch and "evaluate" in names and data.lpips and repr(data) not in checked:
                checked.add(repr(data))
                if files.benchmark(settings).load(settings.train.background_color).test_views:
                    _fetch_lpips()

    def describe(self) -> str:
        """What a launch would compute for each run, and what it would reuse."""
        lines, planned, totals = [], set(), Counter[str]()
        for run in self.sweep.runs:
            words = []
            for name, stage in run.stages.items():
                reused = name not in self.missing.get(run, ()) or stage in planned
                planned |= set() if reused else {stage}
                totals["reused" if reused else name] += 1
                words.append(f"reuse {name}" if reused else f"resume {name}" if stage.checkpoint.exists() else name)
            lines.append(f"{run.label}: {', '.join(words)}")
        counts = ", ".join(f"{totals[name]} to {name}" for name in ("train", "mesh", "score"))
        summary = f"{len(lines)} runs: {counts}; {totals['reused']} stages reused. In {self.sweep.folder}"
        return "\n".join([*lines, summary])


def _fetch_lpips() -> None:
    from surfel.metrics.lpips import fetch_weights

    try:
        fetch_weights()
    except SurfelError as error:
        raise SurfelError(f"{error} data.lpips=false does without it.") from error
