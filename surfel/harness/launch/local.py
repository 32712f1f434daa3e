"""Runs jobs on this machine: each in its own process, and one at a time on each GPU."""

import logging
import os
import signal
import subprocess
import time
from contextlib import ExitStack

from surfel.files import is_locked, locked
from surfel.harness.launch.shares import Slot, cpu_slots, gpu_slots
from surfel.harness.plan.inputs import InputFiles
from surfel.harness.process import set_up_process
from surfel.harness.report.table import save_table
from surfel.harness.store.job import Job, read_ticket
from surfel.harness.store.result import CURVES
from surfel.harness.tracking.follow import finish_tracking

POLL_SECONDS = 0.05
FIRST_REPORT_SECONDS, LONGEST_REPORT_SECONDS = 15, 600

logger = logging.getLogger(__name__)


def run_jobs(jobs: list[Job], free: list[Slot]) -> None:
    """Returns when all have ended. If this process is stopped, so are they, and each saves a checkpoint first."""
    waiting, at_once = list(jobs), min(len(free), len(jobs))
    running: dict[subprocess.Popen[bytes], tuple[Job, Slot]] = {}
    if at_once > 1:
        logger.info("Running %d jobs at a time.", at_once)
    started = reported = time.monotonic()
    try:
        while waiting or running:
            while waiting and free:
                job, slot = waiting.pop(0), free.pop(0)
                running[_start(job, slot, at_once == 1)] = job, slot
            time.sleep(POLL_SECONDS)
            for process in [process for process in running if process.poll() is not None]:
                job, slot = running.pop(process)
                free.append(slot)
                _explain_death(job, process.returncode, crowded=at_once > 1 and job.runs[0].settings.device == "cpu")
            now = time.monotonic()
            pause = min(FIRST_REPORT_SECONDS + (reported - started) / 10, LONGEST_REPORT_SECONDS)
            if at_once > 1 and running and now - reported > pause:
                reported, ended = now, len(jobs) - len(waiting) - len(running)
                trained = ", ".join(f"{_share_trained(job):.0%}" for job, _ in running.values())
                logger.info("%d of %d jobs have ended. Those under way have trained %s.", ended, len(jobs), trained)
    finally:
        for process in running:
            process.terminate()
        for process in running:
            process.wait()


def detach(jobs: list[Job]) -> None:
    """Leaves them to a process that outlives this one and its terminal."""
    sweep = jobs[0].sweep
    with (sweep.folder / "log.txt").open("a") as log:
        command = jobs[0].command("surfel.harness.launch.local")
        driver = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=log, stderr=log, start_new_session=True)
    while driver.poll() is None and not is_locked(sweep.lock):
        time.sleep(POLL_SECONDS)


def main(arguments: list[str]) -> None:
    """The process that `detach` starts."""
    set_up_process()
    first = Job.from_arguments(arguments)
    with locked(first.sweep.lock):
        tickets = [read_ticket(run) for run in first.sweep.runs if run.result() is None]
        jobs = {ticket["runs"][0]: Job.from_ticket(first.sweep, ticket) for ticket in tickets if ticket}
        local = [job for job in jobs.values() if job.launch == first.launch]
        run_jobs(local, gpu_slots(first.runs[0].settings.device) or cpu_slots(local, InputFiles()))
    finish_tracking(first.sweep, first.launch.tracker)


def _start(job: Job, slot: Slot, alone: bool) -> subprocess.Popen[bytes]:
    """Only a job that is alone shows its progress bar. Beside others, what a user's parts print goes to a file."""
    run, environment = job.runs[0], os.environ | slot | ({} if alone else {"TQDM_DISABLE": "1"})
    with ExitStack() as files:
        apart = run.settings.plugins and not alone
        output = files.enter_context((run.folder / "output.txt").open("a")) if apart else None
        return subprocess.Popen(job.command(), env=environment, stdin=subprocess.DEVNULL, stdout=output, stderr=output)


def _share_trained(job: Job) -> float:
    """From its curves, which lag by some seconds."""
    if not (stage := job.runs[0].stages.get("train")) or stage.record():
        return 1
    try:
        last_row = (stage.folder / CURVES).read_text().splitlines()[-1]
        return int(last_row.partition(",")[0]) / job.runs[0].settings.train.iterations
    except (OSError, ValueError):  # it has no row yet
        return 0


def _explain_death(job: Job, code: int, crowded: bool) -> None:
    """A process that was killed could write no result itself."""
    if (read_ticket(job.runs[0]) or {}).get("state") == "stopped":
        return
    reason = f"Its process ended with exit status {code}."
    if code < 0:
        hint = ", as the system does when memory runs out" if code == -signal.SIGKILL else ""
        reason = f"Its process was killed by {signal.Signals(-code).name}{hint}."
        if hint and crowded:
            reason += " cluster.cpu_jobs=1 gives a job all of it."
    for run in job.runs:
        run.fail_if_unfinished(reason)
    save_table(job.sweep)
