"""The whole training, a large model, and a run as a user starts it."""

import json
import subprocess
import sys
import time

from gpu_check import answers, models, speed
from gpu_check.job import Job
from gpu_check.plan import SCRATCH
from surfel.train.trainer import Trainer

LAST_DENSIFICATION = 14_900


def full_training(job: Job) -> None:
    scene, ends = models.load_scene(job), []
    settings = models.configure(job, f"train.iterations={job.sizes.full_steps}")
    for title in ("first training", "second training"):
        start = time.monotonic()
        trainer = Trainer(scene, settings)
        for step in models.periods(trainer, settings.train.iterations):
            seconds = time.monotonic() - start
            job.record(title, step=step, surfels=len(trainer.surfels), seconds=seconds)
        ends.append(models.snapshot(trainer))
        psnr = models.psnr(ends[-1], scene, settings)
        text = f"The {title} of {step} steps took {seconds:.1f} s, for {len(ends[-1])} surfels and {psnr:.2f} dB"
        job.record(title, seconds=seconds, psnr=psnr, text=text)
        job.check_range(f"{title}: PSNR", psnr, least=job.sizes.least_psnr)
    answers.check_same_bits(job, "training", ends[0].tensors(), ends[1].tensors())


def large_model(job: Job) -> None:
    """At twice the size: a render against the CPU's, some training across a densification, and the benchmark."""
    surfels = models.large(job)
    size = f"data.downscale={job.sizes.downscale / 2}"
    scene, settings = models.load_scene(job, size), models.configure(job, size)
    answers.compare_renders(job, "large", surfels, scene.views[0].camera)

    before = models.psnr(surfels, scene, settings)
    trainer = Trainer(scene, settings, surfels)
    trainer.next_step = LAST_DENSIFICATION - job.sizes.large_steps // 4
    models.advance(trainer, trainer.next_step + job.sizes.large_steps)
    surfels = models.snapshot(trainer)
    del trainer
    job.check_range("large: PSNR gained by training", models.psnr(surfels, scene, settings) - before, least=0.01)
    speed.run_benchmark(job, surfels, job.sizes.widths[-1:])


def harness(job: Job) -> None:
    out = SCRATCH / "runs"
    words = ["schedule=quick", f"train.iterations={job.sizes.quick_steps}", "until=train", f"out={out}"]
    program = "from surfel.harness.cli import main; main()"
    subprocess.run([sys.executable, "-c", program, "run", *models.overrides(job), *words], check=True)
    (file,) = out.rglob("result.json")
    job.check_range("PSNR", json.loads(file.read_text())["metrics"]["psnr_train"], least=job.sizes.least_psnr)
