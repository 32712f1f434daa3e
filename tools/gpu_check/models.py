"""The scene and the models that the stages work on."""

import math
import time
from collections.abc import Iterator
from functools import cache

import torch

import surfel
from gpu_check.job import Job
from gpu_check.plan import FILES, SCRATCH
from surfel import Model, Scene, Surfels
from surfel.settings import Settings
from surfel.surfels import rotation_matrices
from surfel.train.trainer import Trainer

# Between them they reach every kernel of a training step.
RECIPES = ("recipe=code", "recipe=best", "dist=l1", "recipe=3dgs", "exposure=gains")
RESET_INTERVAL = 3000
MODEL_SECONDS = 30


def overrides(job: Job) -> list[str]:
    data = ["data=dtu", f"data.root={FILES / 'data/dtu'}", "data.scene=scan65", f"data.downscale={job.sizes.downscale}"]
    return [*data, f"device={job.device}"]


def configure(job: Job, *changes: str) -> Settings:
    """A change replaces the value that its key would have had."""
    words = {word.partition("=")[0]: word for word in [*overrides(job), *changes]}
    return surfel.configure(*words.values())


@cache
def load_scene(job: Job, *changes: str) -> Scene:
    return surfel.load_scene(configure(job, *changes)).decode()


def eventful(steps: int) -> list[str]:
    """A schedule of so many steps that has every loss from the start, reaches each SH degree, and densifies."""
    schedule = ["early_warmup=0", "densify_after=0"]
    schedule += [f"sh_interval={max(steps // 5, 1)}", f"densify_interval={steps // 3 + 1}"]
    train = [f"train.iterations={steps}", "train.densify.prune_opacity=0.05"]  # the first surfels are still faint
    return ["warmup=none", *train, *(f"schedule.{each}" for each in schedule)]


def advance(trainer: Trainer, stop: int) -> None:
    while trainer.next_step < stop:
        trainer.advance(stop)


def periods(trainer: Trainer, stop: int) -> Iterator[int]:
    """Trains to `stop`, and yields the step before each opacity reset and at the end."""
    for step in [*range(RESET_INTERVAL, stop, RESET_INTERVAL), stop]:
        advance(trainer, step)
        yield step


def snapshot(trainer: Trainer) -> Surfels:
    return trainer.surfels.map(lambda tensor: tensor.detach().clone())


def psnr(surfels: Surfels, scene: Scene, settings: Settings) -> float:
    return surfel.image_metrics(Model.of(surfels, scene, settings, {}), scene)["psnr_train"]


def trained(job: Job) -> Surfels:
    """scan65 to the end of its densification, or as far as it gets in time. Whichever stage asks first trains it."""
    file = SCRATCH / "scan65.ply"
    if not file.exists():
        trainer, start = Trainer(load_scene(job), configure(job)), time.monotonic()
        for step in periods(trainer, job.sizes.model_steps):
            seconds = time.monotonic() - start
            job.record("model", step=step, surfels=len(trainer.surfels), seconds=seconds)
            if seconds > MODEL_SECONDS:
                break
        snapshot(trainer).save(file)
    return Surfels.load(file).to(job.device)


def large(job: Job) -> Surfels:
    """The trained model with each surfel split into many, which are drawn from its Gaussian and share its area."""
    surfels = trained(job)
    copies = math.ceil(job.sizes.large_count / len(surfels))
    many = surfels[torch.arange(len(surfels), device=job.device).repeat(copies)]
    noise = torch.randn(many.log_scales.shape, generator=torch.Generator().manual_seed(0))
    offsets = noise.to(job.device) * many.log_scales.exp()
    many.means.add_((rotation_matrices(many.quats)[:, :, :2] * offsets[:, None]).sum(2))
    many.log_scales.sub_(0.5 * math.log(copies))
    return many
