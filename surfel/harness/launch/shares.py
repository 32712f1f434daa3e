"""How the local jobs of a sweep share this machine."""

import math
import os

from surfel.harness.plan.inputs import InputFiles
from surfel.harness.store.job import Job
from surfel.memory import job_memory

Slot = dict[str, str]  # the environment that gives a job its share of the machine

# A job's speed goes as this power of its threads, since its start and its scoring gain little from them.
_THREAD_EXPONENT = 0.7
# What a job is allowed, meshing included. The demo's takes 1 GB, and one at DTU's size about 3 GB.
_JOB_BYTES, _PIXEL_BYTES = 3e9, 8e3
# How much longer a sweep may take so that its trainings' times can be compared with those that it reuses.
_PRICE_OF_ALIKE = 2


def gpu_slots(device: str) -> list[Slot]:
    """One for each GPU that the device stands for. It raises if the device cannot be used."""
    if device == "cpu":
        return []  # without waiting for torch

    import torch

    from surfel.backend import choose_device

    if choose_device(device).type != "cuda":
        return []
    if ":" in device:
        return [{}]
    count = torch.cuda.device_count()
    visible = os.environ.get("CUDA_VISIBLE_DEVICES", ",".join(map(str, range(count)))).split(",")
    return _with_threads([{"CUDA_VISIBLE_DEVICES": gpu} for gpu in visible[:count]])


def cpu_slots(jobs: list[Job], files: InputFiles) -> list[Slot]:
    return _with_threads([{} for _ in range(jobs[0].launch.cluster.cpu_jobs or _jobs_at_once(jobs, files))])


def fastest_count(jobs: int, cores: int, most: int, earlier_threads: set[int]) -> int:
    """How many of the jobs to run at once, with equal shares of the cores."""

    def duration(count: int) -> float:
        return math.ceil(jobs / count) / (cores // count) ** _THREAD_EXPONENT

    counts = sorted(range(1, max(1, min(cores, most)) + 1), key=duration)
    alike = [count for count in counts if cores // count in earlier_threads]
    return alike[0] if alike and duration(alike[0]) <= _PRICE_OF_ALIKE * duration(counts[0]) else counts[0]


def _jobs_at_once(jobs: list[Job], files: InputFiles) -> int:
    runs = [run for job in jobs for run in job.runs]
    # Nothing tells how much memory a user's part takes, or a given mesh, or the scans of Tanks and Temples.
    unknown = any(run.settings.plugins or run.given_file or run.settings.data.kind == "tnt" for run in runs)
    if unknown or len(jobs[0].sweep.runs) == 1 or "OMP_NUM_THREADS" in os.environ:
        return 1

    pixels = max(math.prod(benchmark.photo_size()) for benchmark in {files.benchmark(run.settings) for run in runs})
    records = (run.stages["train"].record() for run in jobs[0].sweep.runs if "train" in run.stages)
    earlier_threads = {record.get("provenance", {}).get("threads") for record in records if record}
    most = int(job_memory() / (_JOB_BYTES + _PIXEL_BYTES * pixels))
    return fastest_count(len(jobs), _cores(), most, earlier_threads)


def _with_threads(slots: list[Slot]) -> list[Slot]:
    if len(slots) == 1 or "OMP_NUM_THREADS" in os.environ:
        return slots
    return [slot | {"OMP_NUM_THREADS": str(max(1, _cores() // len(slots)))} for slot in slots]


def _cores() -> int:
    import torch

    return torch.get_num_threads()
