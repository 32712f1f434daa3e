"""The process that follows one run's files while its worker writes them. Its input ends when the worker is done."""

import os
import select
import signal
import sys

from surfel.files import locked
from surfel.harness.store.job import Job
from surfel.harness.store.state import State, states
from surfel.harness.tracking import client
from surfel.harness.tracking.catch_up import mirror_missing
from surfel.harness.tracking.mirror import RunMirror, Slot
from surfel.harness.tracking.process import STOPPED

POLL_SECONDS = 2
_TERMINATED = "--terminated"


def main(arguments: list[str]) -> None:
    # SLURM signals every process of a job, and this one must stay to say what became of the run.
    for number in (signal.SIGINT, signal.SIGUSR2, signal.SIGHUP):
        signal.signal(number, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, _start_again)
    with client.exiting_on_faults():
        job, settings = Job.from_arguments(arguments), client.set_up()
        run = next(run for run in job.runs if run.folder.name == arguments[1])
        slot = Slot(job.sweep, job.launch.tracker, settings, run.folder.name)
        with locked(slot.lock):
            mirror = RunMirror(slot, run)
            while not select.select([sys.stdin], [], [], POLL_SECONDS)[0]:
                mirror.log_new_steps()
            stopped = sys.stdin.buffer.read() == STOPPED or _TERMINATED in arguments
            mirror.finish(State("stopped") if stopped else State("failed", "Its process ended without a result."))
        # The command that launched the sweep may be gone, so the last job does what is left.
        if not stopped and not any(state.is_active for state in states(job.sweep).values()):
            mirror_missing(job.sweep, job.launch.tracker, settings)


def _start_again(_number: int, _frame: object) -> None:
    """The same signal makes wandb's own service mark the run failed and exit, so the run is opened anew."""
    os.environ.pop("WANDB_SERVICE", None)  # the address of the one that exits
    os.execv(sys.executable, [*sys.orig_argv, _TERMINATED])
