"""Where a step's time goes, and the benchmark."""

import cProfile
import pstats
import re
import time
from collections.abc import Sequence
from dataclasses import replace

import torch
from tabulate import tabulate

from gpu_check import models
from gpu_check.job import Job
from surfel import Scene, Surfels
from surfel.harness.verbs.timing import benchmark, tasks
from surfel.harness.verbs.timing.kernels import kernel_times
from surfel.harness.verbs.timing.tasks import Task

RECIPES = ("recipe=code", "recipe=best", "dist=l1")
HOST_FUNCTIONS = 40


def profile(job: Job) -> None:
    surfels, scene = models.trained(job), models.load_scene(job)
    scene = replace(scene, views=scene.views[: job.sizes.views])
    steps, make, made = len(scene.views), tasks.steps(), {}
    for recipe in RECIPES:
        settings = models.configure(job, recipe)
        made[recipe] = make(surfels, scene, settings)
        whole = _microseconds(job, made[recipe]) / steps
        host = _microseconds(job, make(surfels[:8], _thumbnails(scene), settings)) / steps
        text = f"A step of {recipe} takes {whole:.0f} us, and {host:.0f} with 8 surfels at 8x8"
        job.record(f"{recipe}: step", microseconds=whole, tiny_microseconds=host, text=text)
        _profile_host(job, recipe, made[recipe], steps)
    for recipe, task in made.items():
        _profile_kernels(job, recipe, task, steps)


def alone(job: Job) -> None:
    run_benchmark(job, models.trained(job), job.sizes.widths)


def run_benchmark(job: Job, surfels: Surfels, widths: Sequence[int], peer: bool = False) -> None:
    settings, timed = models.configure(job), []
    for width in widths:
        scene = benchmark.scene_at(settings, width, job.sizes.views)
        figures = benchmark.measure(surfels, scene, settings, job.sizes.rounds, peer)
        job.record(f"wall times at {width}", **figures, text=benchmark.describe(figures))
        timed.append((width, scene, figures["size"]))
    for width, scene, size in timed:
        figures = {"size": size} | benchmark.measure_kernels(surfels, scene, settings, peer)
        job.record(f"kernel times at {width}", **figures, text=benchmark.describe_kernels(figures))


def _thumbnails(scene: Scene) -> Scene:
    views = [
        replace(view, camera=view.camera.resized(8, 8), image=view.image[:8, :8].contiguous(), mask=None)
        for view in scene.views
    ]
    return replace(scene, views=tuple(views))


def _microseconds(job: Job, task: Task) -> float:
    """The least of a few runs, of which the first is slow."""
    synchronize, seconds = torch.get_device_module(job.device).synchronize, []
    for _ in range(job.sizes.rounds + 1):
        synchronize()
        start = time.perf_counter()
        task()
        synchronize()
        seconds.append(time.perf_counter() - start)
    return 1e6 * min(seconds)


def _profile_host(job: Job, title: str, task: Task, steps: int) -> None:
    with cProfile.Profile() as profiler:
        task()
    rows = [
        {"function": f"{name} ({file.rpartition('/')[2]}:{line})", "calls": calls / steps, "us": 1e6 * own / steps}
        for (file, line, name), (_, calls, own, _, _) in vars(pstats.Stats(profiler))["stats"].items()
    ]
    rows = sorted(rows, key=lambda row: -row["us"])[:HOST_FUNCTIONS]
    job.record(f"{title}: host", per_step=rows)
    print(tabulate(rows, "keys", floatfmt=".1f"))


def _profile_kernels(job: Job, title: str, task: Task, steps: int) -> None:
    kernels = kernel_times(task, torch.device(job.device))
    rows = [
        {"kernel": _short(kernel.name), "launches": kernel.launches / steps, "us": kernel.microseconds / steps}
        for kernel in kernels
    ]
    total = sum(kernel.microseconds for kernel in kernels) / steps
    launches = sum(kernel.launches for kernel in kernels) / steps
    costliest = "; ".join(f"{_short(kernel.name)[:40]} {kernel.microseconds / steps:.0f}" for kernel in kernels[:8])
    text = f"A step of {title} has {total:.0f} us of kernels in {launches:.0f} launches: {costliest}"
    job.record(f"{title}: kernels", per_step=rows, text=text)
    print(tabulate(rows, "keys", floatfmt=".1f"))


def _short(kernel: str) -> str:
    return re.sub(r"^void |(\w+|\(anonymous namespace\))::", "", kernel)[:120]
