"""Carries out a sweep: does only what is missing, and ends with its table."""

import logging
import sys
import time
from collections import defaultdict
from contextlib import ExitStack

from surfel.files import locked
from surfel.harness.config import Launch
from surfel.harness.launch import local, slurm
from surfel.harness.launch.provenance import checkout_state
from surfel.harness.launch.shares import cpu_slots, gpu_slots
from surfel.harness.plan.announce import announcements
from surfel.harness.plan.compose import Plan
from surfel.harness.plan.place import Placer
from surfel.harness.plan.work import Work
from surfel.harness.report.table import save_table
from surfel.harness.stages.signals import Stopped, deferring_signals, stop_on_signals
from surfel.harness.store.job import RECEIPT, Job, read_ticket
from surfel.harness.store.result import FILE, MESH
from surfel.harness.store.stage import CODE, STORE, store_lock
from surfel.harness.store.state import State, states, summary
from surfel.harness.store.sweep import Run, Sweep
from surfel.harness.tracking.follow import check_tracker, finish_tracking

LONGEST_POLL_SECONDS = 30

logger = logging.getLogger(__name__)


def run_sweep(plan: Plan) -> Sweep | None:
    """Returns the sweep once it has ended, or with wait=false once it is launched. A dry run returns None."""
    launch = plan.launch
    stop_on_signals()
    try:
        placer = Placer(plan)
        work = Work(sweep := placer.sweep())
        work.check_tools(placer.files, fetch=not launch.dry_run)
        check_tracker(launch.tracker)
        trainings = (run.settings for run, stages in work.missing.items() if "train" in stages)
        for line in announcements(trainings, launch.cluster, placer.files):
            logger.info(line)
        if launch.dry_run:
            print(work.describe())
            return None
        _launch(work, launch, placer)
        found = _wait(sweep) if launch.wait else states(sweep)
    except Stopped as stop:
        going_on = "SLURM's jobs go on, and the" if launch.cluster.kind == "slurm" else "The"
        print(f"\nStopped. {going_on} same command takes the sweep up again.", file=sys.stderr)
        sys.exit(128 + stop.signal)
    if any(state.is_active for state in found.values()):
        print(f"{summary(found)}. The `status` command follows them, and their table will be in {sweep.folder}")
    else:
        _report(sweep, launch, found)
    return sweep


def _launch(work: Work, launch: Launch, placer: Placer) -> None:
    sweep, cluster = work.sweep, launch.cluster
    if any(work.missing.values()):
        if cluster.kind == "slurm":
            slurm.check_available(placer.device)
        else:
            gpu_slots(placer.device)  # raises before anything is written

    with ExitStack() as driving:
        # Two commands for one sweep take turns here, so the second finds the first one's jobs.
        with locked(sweep.folder / ".launch"):
            with locked(store_lock(launch.out)):
                sweep.save()
                work.restore_copies()
                if not (groups := _groups_to_compute(sweep)):
                    return
                code, checkout = placer.source.freeze(launch.out / STORE / CODE), checkout_state()
                jobs = [Job(sweep, group, launch, code, checkout) for group in groups]
                for job in jobs:
                    job.save("queued")
            if cluster.kind == "slurm":
                with deferring_signals():  # or jobs could be in SLURM's queue with no record of them here
                    slurm.submit(jobs, cluster)
                return
            if not launch.wait:
                local.detach(jobs)
                return
            driving.enter_context(locked(sweep.lock))
        local.run_jobs(jobs, gpu_slots(placer.device) or cpu_slots(jobs, placer.files))


def _groups_to_compute(sweep: Sweep) -> list[list[Run]]:
    """Concludes the runs whose stages are all in the store. The rest, unless under way, are grouped by training."""
    groups = defaultdict(list)
    for run, state in states(sweep).items():
        if run.is_done():
            run.refresh()
        elif not state.is_active:
            for name in (FILE, RECEIPT):
                (run.folder / name).unlink(missing_ok=True)
            if all(stage.is_done() for stage in run.stages.values()):
                run.conclude()
            else:
                groups[next(iter(run.stages.values()))].append(run)
    return list(groups.values())


def _wait(sweep: Sweep) -> dict[Run, State]:
    started, shown = time.monotonic(), None
    while True:
        found = states(sweep)
        if not any(state.is_active for state in found.values()):
            return found
        if shown != (shown := summary(found)):
            logger.info("%s: %s", sweep.folder.name, shown)
        time.sleep(min(1 + (time.monotonic() - started) / 60, LONGEST_POLL_SECONDS))


def _report(sweep: Sweep, launch: Launch, found: dict[Run, State]) -> None:
    for run, state in found.items():
        # Under the lock, since a network file system may show a job's own result only now.
        if state.kind == "failed":
            with locked(run.lock):
                run.fail_if_unfinished(state.reason)
        # A job that was cancelled in the queue could not note that itself, and not every machine has squeue.
        elif state.kind == "stopped" and (ticket := read_ticket(run)) and ticket["state"] == "queued":
            Job.from_ticket(sweep, ticket).save("stopped")
    if len(found) == 1:
        table, report = save_table(sweep), None
    else:
        from surfel.harness.report.build import save_report  # scipy, which a job does without

        report = save_report(sweep, any(run.has(MESH) for run in sweep.runs), plugins=sweep.runs[0].settings.plugins)
        table = report.runs
    finish_tracking(sweep, launch.tracker)
    if report or found[sweep.runs[0]].kind != "failed":
        print(f"\n{table.text()}\n")
        if report and sum(not line[0].quoted for line in report.summary.lines) < len(sweep.runs):
            print(report.summary.text(), end="\n\n")
        for more in (report.effects, report.changes) if report else ():
            if more.lines:
                print(more.text(), end="\n\n")
        print(f"The tables and each run's files are in {sweep.folder}")
    if report and report.page:
        print(f"Its page is {report.page}")
