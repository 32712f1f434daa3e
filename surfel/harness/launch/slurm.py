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

# `clean_env` would drop these too, though they are the user's or the site's, and not an enclosing allocation's.
_KEPT_VARIABLES = ("SLURM_CONF", "SLURM_CONF_SERVER")
_FLAGS_FROM_VARIABLES = ("account", "constraint", "partition", "qos", "reservation", "wckey")  # as SBATCH_ACCOUNT
# Each of our flags gives way to the other ways of asking for the same, which sbatch would refuse or add to it.
_RIVALS = {
    "mem": {"mem_per_cpu", "mem_per_gpu"},
    "gres": {"gpus", "gpus_per_node", "gpus_per_task"},
    "cpus_per_task": {"cpus_per_gpu"},
    "requeue": {"no_requeue"},
}

_THREADS = "export OMP_NUM_THREADS=${SLURM_CPUS_PER_TASK:-$SLURM_CPUS_ON_NODE}"
_CPUS = '[ -z "$SLURM_CPUS_PER_TASK" ] || export SRUN_CPUS_PER_TASK=$SLURM_CPUS_PER_TASK'  # or srun gives the task one
# Before 24.05, SLURM takes a job that exits during its preemption's grace time for finished. So it requeues itself, or
# else waits for SLURM to. This is the script's work because the signal can come before Python has a handler for it.
_REQUEUE_IF_PREEMPTED = """\
requeue_if_preempted() {
    [ $? = 0 ] && return
    local id=${SLURM_ARRAY_JOB_ID:-$SLURM_JOB_ID}${SLURM_ARRAY_TASK_ID:+_$SLURM_ARRAY_TASK_ID}
    if [[ $(scontrol show job "$id") == *JobState=RUNNING*PreemptTime=[0-9]* ]]; then
        scontrol requeue "$id" || sleep infinity
    fi
}
trap requeue_if_preempted EXIT"""


def check_available(device: str) -> None:
    if missing := [command for command in ("sbatch", "srun", "squeue") if not shutil.which(command)]:
        raise SurfelError(f"cluster=slurm, but there is no {missing[0]} on the PATH.")
    if device not in ("cpu", "cuda", "cuda:0"):
        raise SurfelError(f"device={device}, but a SLURM job sees only the one GPU that it is given. Set device=cuda.")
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
    site_setup = [cluster.setup] if isinstance(cluster.setup, str) else cluster.setup
    executor.update_parameters(
        job_name=sweep.folder.name,
        time=cluster.minutes,
        array_parallelism=cluster.max_running,
        signal_delay_s=WARNING_SECONDS,
        stderr_to_stdout=True,
        wckey=None,  # submitit's own is one that no site knows
        setup=[_THREADS, _CPUS, *site_setup, _REQUEUE_IF_PREEMPTED],
        additional_parameters=_flags(cluster, device),
    )
    kept = {name: os.environ[name] for name in _KEPT_VARIABLES if name in os.environ}
    for start in range(0, len(jobs), MAX_ARRAY):
        array = jobs[start : start + MAX_ARRAY]
        # The task becomes the worker: SLURM's signals then reach it, and unpickling imports nothing of ours.
        tasks = [functools.partial(os.execv, job.command()[0], job.command()) for job in array]
        try:
            with submitit.helpers.clean_env():
                os.environ.update(kept)
                submitted = executor.submit_array(tasks)
        except submitit.core.utils.FailedJobError as error:
            raise SurfelError(f"SLURM refused the jobs: {' '.join(str(error).split())}") from error
        for job, task in zip(array, submitted, strict=True):
            for run in job.runs:
                write_json(run.folder / RECEIPT, {"format": FORMAT, "id": task.job_id, "log": str(task.paths.stdout)})


def _flags(cluster: Cluster, device: str) -> dict[str, str | int]:
    """Named as submitit names them. `cluster.sbatch` beats the other keys, which beat the environment."""
    typed = {flag.lstrip("-").replace("-", "_"): value for flag, value in cluster.sbatch.items()}
    ours = {
        "partition": cluster.partition,
        "account": cluster.account,
        "constraint": cluster.constraint,
        "qos": cluster.qos,
        "cpus_per_task": cluster.cpus,
        "mem": cluster.memory_gb and f"{cluster.memory_gb}G",
        "gres": None if device == "cpu" else ":".join(filter(None, ["gpu", cluster.gpu_type, "1"])),
        "requeue": True,
    }
    for flag in _FLAGS_FROM_VARIABLES:
        ours[flag] = ours.get(flag) or os.environ.get(f"SBATCH_{flag.upper()}")
    for flag, rivals in _RIVALS.items():
        if any(typed.get(rival) for rival in rivals):
            del ours[flag]
    return {flag: value for flag, value in (ours | typed).items() if value}


def requeue_if_out_of_time(job: Job, cause: signal.Signals) -> None:
    """A job that is preempted is requeued by SLURM or by its script, and one that was cancelled must stay so."""
    cluster = job.launch.cluster
    if cause != signal.SIGUSR2 or cluster.kind != "slurm":
        return
    if int(os.environ.get("SLURM_RESTART_COUNT", 0)) >= cluster.max_requeues:
        for run in job.runs:
            run.fail_if_unfinished(f"It ran out of time after {cluster.max_requeues} requeues. Raise cluster.minutes.")
        return
    import submitit

    subprocess.run(["scontrol", "requeue", submitit.JobEnvironment().job_id])
