"""Runs jobs on this machine: each in its own process, and one at a time on each GPU."""

import os
import signal
import subprocess
import sys
import time
from contextlib import ExitStack

from surfel.files import is_locked, locked
from surfel.harness.config import Cluster
from surfel.harness.process import set_up_process
from surfel.harness.report.table import save_table
from surfel.harness.store.job import Job, read_ticket
from surfel.harness.tracking.follow import finish_tracking

POLL_SECONDS = 0.05
Slot = dict[str, str]  # the environment that gives a job its share of the machine


def slots(device: str, cluster: Cluster) -> list[Slot]:
    if device == "cpu" and (cluster.cpu_jobs or 1) == 1:
        return [{}]  # without waiting for torch

    import torch

    from surfel.backend import choose_device

    on_gpu = choose_device(device).type == "cuda"
    if on_gpu and ":" in device:
        return [{}]
    shares: list[Slot] = [{} for _ in range(cluster.cpu_jobs or 1)]
    if on_gpu:
        count = torch.cuda.device_count()
        visible = os.environ.get("CUDA_VISIBLE_DEVICES", ",".join(map(str, range(count)))).split(",")
        shares = [{"CUDA_VISIBLE_DEVICES": gpu} for gpu in visible[:count]]
    if len(shares) > 1 and "OMP_NUM_THREADS" not in os.environ:
        shares = [share | {"OMP_NUM_THREADS": str(max(1, torch.get_num_threads() // len(shares)))} for share in shares]
    return shares


def run_jobs(jobs: list[Job], free: list[Slot]) -> None:
    """Returns when all have ended. If this process is stopped, so are they, and each saves a checkpoint first."""
    waiting, alone = list(jobs), min(len(free), len(jobs)) == 1
    running: dict[subprocess.Popen[bytes], tuple[Job, Slot]] = {}
    try:
        while waiting or running:
            while waiting and free:
                job, slot = waiting.pop(0), free.pop(0)
                running[_start(job, slot, alone)] = job, slot
            time.sleep(POLL_SECONDS)
            for process in [process for process in running if process.poll() is not None]:
                job, slot = running.pop(process)
                free.append(slot)
                _explain_death(job, process.returncode)
                if not alone:
                    print(f"{len(jobs) - len(waiting) - len(running)} of {len(jobs)} jobs have ended.", file=sys.stderr)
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
        run_jobs(local, slots(first.runs[0].settings.device, first.launch.cluster))
    finish_tracking(first.sweep, first.launch.tracker)


def _start(job: Job, slot: Slot, alone: bool) -> subprocess.Popen[bytes]:
    """A job that is alone shows its progress bar."""
    with ExitStack() as files:
        output = None if alone else files.enter_context((job.runs[0].folder / "output.txt").open("a"))
        return subprocess.Popen(
            job.command(), env=os.environ | slot, stdin=subprocess.DEVNULL, stdout=output, stderr=output
        )


def _explain_death(job: Job, code: int) -> None:
    """A process that was killed could write no result itself."""
    if (read_ticket(job.runs[0]) or {}).get("state") == "stopped":
        return
    reason = f"Its process ended with exit status {code}."
    if code < 0:
        hint = ", as the system does when memory runs out" if code == -signal.SIGKILL else ""
        reason = f"Its process was killed by {signal.Signals(-code).name}{hint}."
    for run in job.runs:
        run.fail_if_unfinished(reason)
    save_table(job.sweep)
