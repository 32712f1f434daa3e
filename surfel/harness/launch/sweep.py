"""Carries out a sweep: does only what is missing, and ends with its table."""

import logging
import sys
import time
from collections import defaultdict
from contextlib import ExitStack
from pathlib import Path

from surfel.errors import SurfelError
from surfel.files import locked
from surfel.harness.config import Launch, SlurmCluster
from surfel.harness.datasets import prepare_scenes
from surfel.harness.launch import local, slurm
from surfel.harness.launch.provenance import checkout_state
from surfel.harness.launch.signals import Stopped, deferring_signals, stop_on_signals
from surfel.harness.plan.compose import Run
from surfel.harness.plan.folder import describe_choices
from surfel.harness.plan.place import check_tools, describe_work, place
from surfel.harness.report.table import save_table
from surfel.harness.store.code import freeze
from surfel.harness.store.job import Job
from surfel.harness.store.layout import Layout
from surfel.harness.store.result import FILE
from surfel.harness.store.state import State, failures, states, summary
from surfel.harness.store.sweep import Run as SweepRun
from surfel.harness.store.sweep import Sweep
from surfel.harness.tracking.follow import check_tracker, finish_tracking

LONGEST_POLL_SECONDS = 30

logger = logging.getLogger(__name__)


def run_sweep(runs: list[Run], launch: Launch, layout: Layout) -> None:
    stop_on_signals()
    try:
        prepare_scenes((run.settings.data for run in runs), launch.dry_run)
        sweep = place(runs, launch, layout)
        check_tools(sweep, fetch=not launch.dry_run)
        check_tracker(launch.tracker)
        untrained = (run.settings for run in sweep.runs if not run.stages["train"].is_done())
        for line in describe_choices(untrained, launch):
            logger.info(line)
        if launch.dry_run:
            print(describe_work(sweep))
            return
        _launch(sweep, launch)
        found = _wait(sweep) if launch.wait else states(sweep)
    except Stopped as stop:
        going_on = "SLURM's jobs go on, and the" if isinstance(launch.cluster, SlurmCluster) else "The"
        print(f"\nStopped. {going_on} same command takes the sweep up again.", file=sys.stderr)
        sys.exit(128 + stop.signal)
    if any(state.is_active for state in found.values()):
        print(f"{summary(found)}. The `status` command follows them, and their table will be in {sweep.folder}")
    else:
        _report(sweep, launch, found)


def _launch(sweep: Sweep, launch: Launch) -> None:
    cluster, slots = launch.cluster, []
    if not all(stage.is_done() for run in sweep.runs for stage in run.stages.values()):
        if isinstance(cluster, SlurmCluster):
            slurm.check_available()
        else:
            slots = local.slots(sweep.runs[0].settings.device, cluster)

    with ExitStack() as driving:
        # Two commands for one sweep take turns here, so the second finds the first one's jobs.
        with locked(sweep.folder / ".launch"):
            sweep.save()
            jobs = _missing_jobs(sweep, launch)
            if not jobs:
                return
            for job in jobs:
                job.save("queued")
            if isinstance(cluster, SlurmCluster):
                with deferring_signals():  # or jobs could be in SLURM's queue with no record of them here
                    slurm.submit(jobs, cluster)
                return
            if not launch.wait:
                local.detach(jobs)
                return
            driving.enter_context(locked(sweep.lock))
        local.run_jobs(jobs, slots)


def _missing_jobs(sweep: Sweep, launch: Launch) -> list[Job]:
    """Concludes the runs whose stages are all in the store. The rest, unless under way, are grouped by training."""
    groups = defaultdict(list)
    for run, state in states(sweep).items():
        if state.is_active or state.kind == "done":
            continue
        (run.folder / FILE).unlink(missing_ok=True)
        slurm.forget(run)
        if all(stage.is_done() for stage in run.stages.values()):
            run.conclude()
        else:
            groups[run.stages["train"]].append(run)
    if not groups:
        return []
    code, checkout = freeze(launch.out / "store" / "code", sweep.runs[0].settings.plugins), checkout_state()
    return [Job(sweep, group, launch, code, checkout) for group in groups.values()]


def _wait(sweep: Sweep) -> dict[SweepRun, State]:
    started, shown = time.monotonic(), None
    while True:
        found = states(sweep)
        if not any(state.is_active for state in found.values()):
            return found
        if shown != (shown := summary(found)):
            logger.info("%s: %s", sweep.folder.name, shown)
        time.sleep(min(1 + (time.monotonic() - started) / 60, LONGEST_POLL_SECONDS))


def _report(sweep: Sweep, launch: Launch, found: dict[SweepRun, State]) -> None:
    for run, state in found.items():
        # Under the lock, since a network file system may show a job's own result only now.
        if state.kind == "failed":
            with locked(run.lock):
                run.fail_if_unfinished(state.reason)
    table = save_table(sweep)
    finish_tracking(sweep, launch.tracker)
    first = found[sweep.runs[0]]
    if len(found) == 1 and first.kind == "failed":
        raise SurfelError(first.reason)
    print(f"\n{table.text()}\n")
    page = _analyse(sweep) if len(found) > 1 else None
    print(f"The tables and each run's files are in {sweep.folder}" + (f"\nIts page is {page}" if page else ""))
    if any(state.kind != "done" for state in found.values()):
        raise SurfelError("\n".join([f"Not all runs are done: {summary(found)}.", *failures(found)]))


def _analyse(sweep: Sweep) -> Path | None:
    """Writes the report, and shows its summary if rows have several runs. Returns the page, if there are meshes."""
    from surfel.harness.report.build import save_report  # scipy, which a job does without

    meshes = any((run.folder / "mesh.ply").exists() for run in sweep.runs)
    report = save_report(sweep, page=meshes, plugins=sweep.runs[0].settings.plugins)
    if sum(not line[0].quoted for line in report.summary.lines) < len(sweep.runs):
        print(report.summary.text(), end="\n\n")
    return report.page
