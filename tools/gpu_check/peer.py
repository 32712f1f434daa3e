"""gsplat's picture against ours, and the benchmark beside it."""

from collections.abc import Callable, Sequence

import torch

import surfel
from gpu_check import models, speed
from gpu_check.build import load_gsplat
from gpu_check.job import Job
from surfel import Camera, Maps, Scene, Surfels

# gsplat clamps alpha at 0.999 where we clamp at 0.99, and bounds and filters a surfel a little differently.
LEAST_PSNR = 35


def compare(job: Job) -> None:
    _compare(job, models.trained(job), job.sizes.widths)


def compare_large(job: Job) -> None:
    _compare(job, models.large(job), job.sizes.widths[-1:])


def compare_pictures(job: Job, surfels: Surfels, scene: Scene, draw: Callable[[Camera], Maps]) -> None:
    """Its depths are those of the surfels' centres, so they are left out."""
    for view in (scene.views[0], scene.views[-1]):
        ours, theirs = surfel.render(surfels, view.camera), draw(view.camera)
        for name in ("color", "alpha", "normal"):
            error = (getattr(ours, name) - getattr(theirs, name)).square().mean()
            job.check_range(f"{view.name}: PSNR of gsplat's {name}", float(-10 * torch.log10(error)), least=LEAST_PSNR)


def _compare(job: Job, surfels: Surfels, widths: Sequence[int]) -> None:
    from surfel.harness.verbs.timing import gsplat_tasks  # the tests import this file without gsplat

    load_gsplat(job)
    scene = models.load_scene(job)
    theirs = gsplat_tasks.Model(surfels, scene)
    if job.on_cpu:
        job.record("gsplat", skipped="Its kernels need a GPU.")
    else:
        compare_pictures(job, surfels, scene, theirs.maps)
    speed.run_benchmark(job, surfels, widths, peer=not job.on_cpu)
