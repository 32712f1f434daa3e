"""What runs under compute-sanitizer, which is slow: every kernel, on little data."""

from unittest import mock

import surfel
from gpu_check import kernel_tests, models
from gpu_check.job import Job
from surfel.train.trainer import Trainer

DOWNSCALE = 16
STEPS = 4
EDGE_CASES = "kernels_match or long_ray or long_thin or sees_nothing or one_short or overflows or thread_count"


# With no room kept, each buffer is an allocation of its own, whose end memcheck knows.
@mock.patch("surfel.backend.HEADROOM", 0)
def steps(job: Job) -> None:
    """The verdict is the sanitizer's exit status."""
    size = f"data.downscale={DOWNSCALE}"
    scene = models.load_scene(job, size)
    for recipe in models.RECIPES:
        settings = models.configure(job, recipe, size, *models.eventful(STEPS))
        trainer = Trainer(scene, settings)
        models.advance(trainer, STEPS)
        job.record(recipe, surfels=len(trainer.surfels))

    leaves = models.snapshot(trainer).map(lambda tensor: tensor.requires_grad_())
    maps = surfel.render(leaves, scene.views[0].camera, features=leaves.sh.flatten(1)[:, :19])
    (maps.features.sum() + maps.color.sum()).backward()
    job.record("features", mean=maps.features.mean().item())


def steps_and_edge_cases(job: Job) -> None:
    steps(job)
    kernel_tests.run_tests(job, EDGE_CASES)
