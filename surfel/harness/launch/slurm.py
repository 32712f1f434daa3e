"""Submits jobs as SLURM arrays, through submitit. What became of them is read from the runs' own files."""

import functools
import os
import shutil
import signal
import subprocess

from surfel.errors import SurfelError
from surfel.files import write_json
from surfel.harness.config import Cluster
from surfel.harness.store.job import FORMAT, RECEIPT, Job

MAX_ARRAY = 1000  # SLURM's default MaxArraySize
WARNING_SECONDS = 120  # before the time limit, to save a checkpoint in


def check_available(device: str) -> None:
    if not shutil.which("sbatch"):
        raise SurfelError("cluster=slurm, but there is no sbatch on the PATH.")
    if device != "cpu":
        import torch

        from surfel.backend import has_kernels

        if not (torch.version.cuda and has_kernels("cuda")):
            lack = "the CUDA kernels are not built" if torch.version.cuda else "this torch is a CPU build"
            raise SurfelError(f"The jobs would take GPUs, but {lack}. Install with CUDA, or set device=cpu.")


def submit(jobs: list[Job], cluster: Cluster) -> None:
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
        additional_parameters={"requeue": True, **cluster.sbatch},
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
                write_json(run.folder / RECEIPT, {"format": FORMAT, "id": task.job_id, "log": str(task.paths.stdout)})


def requeue_if_out_of_time(job: Job, cause: signal.Signals) -> None:
    """SLURM itself requeues a job that it preempts, and one that was cancelled must stay so."""
    cluster = job.launch.cluster
    if cause != signal.SIGUSR2 or cluster.kind != "slurm":
        return
    if int(os.environ.get("SLURM_RESTART_COUNT", 0)) >= cluster.max_requeues:
        for run in job.runs:
            run.fail_if_unfinished(f"It ran out of time after {cluster.max_requeues} requeues. Raise cluster.minutes.")
        return
    import submitit

    subprocess.run(["scontrol", "requeue", submitit.JobEnvironment().job_id])
