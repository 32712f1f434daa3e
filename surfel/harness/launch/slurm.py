"""Submits jobs as SLURM arrays, through submitit. What became of them is read from the runs' own files."""

import functools
import getpass
import os
import shutil
import signal
import subprocess
from pathlib import Path
from typing import Any

from surfel.errors import SurfelError
from surfel.files import read_json, write_json
from surfel.harness.config import SlurmCluster
from surfel.harness.store.job import Job
from surfel.harness.store.sweep import Run

FORMAT = 1
MAX_ARRAY = 1000  # SLURM's default MaxArraySize
WARNING_SECONDS = 120  # before the time limit, to save a checkpoint in
_RECEIPT = "slurm.json"


def check_available() -> None:
    if not shutil.which("sbatch"):
        raise SurfelError("cluster=slurm, but there is no sbatch on the PATH.")


def submit(jobs: list[Job], cluster: SlurmCluster) -> None:
    import submitit

    sweep, device = jobs[0].sweep, jobs[0].runs[0].settings.device
    if "%" in str(sweep.folder):
        raise SurfelError(f"SLURM would read the % in {sweep.folder} as a placeholder. Choose another `out`.")
    executor = submitit.SlurmExecutor(sweep.folder / "slurm")
    site = {
        "partition": cluster.partition,
        "account": cluster.account,
        "constraint": cluster.constraint,
        "qos": cluster.qos,
        "gres": None if device == "cpu" else ":".join(filter(None, ["gpu", cluster.gpu_type, "1"])),
    }
    executor.update_parameters(
        job_name=sweep.folder.name,
        time=cluster.minutes,
        cpus_per_task=cluster.cpus,
        mem=f"{cluster.memory_gb}G",
        array_parallelism=cluster.max_running,
        signal_delay_s=WARNING_SECONDS,
        stderr_to_stdout=True,
        setup=[f"export OMP_NUM_THREADS={cluster.cpus} SRUN_CPUS_PER_TASK={cluster.cpus}"],
        additional_parameters={"requeue": True},
        **{name: value for name, value in site.items() if value},
    )
    for start in range(0, len(jobs), MAX_ARRAY):
        array = jobs[start : start + MAX_ARRAY]
        # The task becomes the worker: SLURM's signals then reach it, and unpickling imports nothing of ours.
        tasks = [functools.partial(os.execv, job.command()[0], job.command()) for job in array]
        try:
            submitted = executor.submit_array(tasks)
        except submitit.core.utils.FailedJobError as error:
            raise SurfelError(f"SLURM refused the jobs: {' '.join(str(error).split())}") from error
        for job, task in zip(array, submitted, strict=True):
            for run in job.runs:
                write_json(run.folder / _RECEIPT, {"format": FORMAT, "id": task.job_id, "log": str(task.paths.stdout)})


def receipt(run: Run) -> dict[str, Any] | None:
    """The `id` and `log` of the SLURM job that the run was last given to."""
    return read_json(run.folder / _RECEIPT, FORMAT)


def forget(run: Run) -> None:
    (run.folder / _RECEIPT).unlink(missing_ok=True)


def queue() -> set[str] | None:
    """The ids of this user's jobs that wait or run. None if SLURM does not answer, which tells nothing of them."""
    if not shutil.which("squeue"):
        return None
    command = ["squeue", "--noheader", "--array", "--all", "--user", getpass.getuser(), "--format", "%i"]
    answer = subprocess.run(command, capture_output=True, text=True)
    return set(answer.stdout.split()) if answer.returncode == 0 else None


def last_words(log: Path) -> str:
    """SLURM writes why it ended a job into the job's log."""
    lines = log.read_text(errors="replace").splitlines() if log.is_file() else []
    return next((line.strip() for line in reversed(lines) if "error" in line.lower()), "")


def requeue_if_out_of_time(job: Job, cause: signal.Signals) -> None:
    """SLURM itself requeues a job that it preempts, and one that was cancelled must stay so."""
    cluster = job.launch.cluster
    if cause != signal.SIGUSR2 or not isinstance(cluster, SlurmCluster):
        return
    if int(os.environ.get("SLURM_RESTART_COUNT", 0)) >= cluster.max_requeues:
        for run in job.runs:
            run.fail_if_unfinished(f"It ran out of time after {cluster.max_requeues} requeues. Raise cluster.minutes.")
        return
    import submitit

    subprocess.run(["scontrol", "requeue", submitit.JobEnvironment().job_id])
