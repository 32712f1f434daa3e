"""The speed benchmark. Its cases take turns, so a slow spell of the machine does not fall on one alone."""

import os
import statistics
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

import torch
from tabulate import tabulate

from surfel.backend import choose_device, usable_cpu_kernels
from surfel.data.load import load_scene
from surfel.harness.config import RunSettings
from surfel.harness.datasets import prepare
from surfel.raster.native import render
from surfel.scene import Scene
from surfel.settings import Distortion, TrainingSettings, Warmup
from surfel.surfels import Surfels
from surfel.train.trainer import Trainer, train

VIEWS = 6
SIMD_GOAL, THREADS_GOAL = 4.0, 1.8
Task = Callable[[], None]  # does its work once for each of the VIEWS


@dataclass(frozen=True)
class Backend:
    kernels: str
    threads: int

    @contextmanager
    def selected(self) -> Iterator[None]:
        environment, threads = dict(os.environ), torch.get_num_threads()
        os.environ["SURFEL_CPU_KERNELS"] = self.kernels
        torch.set_num_threads(self.threads)
        yield
        torch.set_num_threads(threads)
        os.environ.clear()
        os.environ.update(environment)


def run_benchmark(settings: RunSettings, model: Path | None, widths: list[int], rounds: int) -> None:
    device = choose_device(settings.device)
    prepare(settings.data, for_scoring=False)
    scene = load_scene(settings.data.folder, settings.data.downscale)
    surfels = (Surfels.load(model) if model else train(scene, settings, device)).to(device)
    names = usable_cpu_kernels()
    backends = [Backend(name, 1) for name in names]
    backends += [Backend(names[-1], threads) for threads in sorted({2, torch.get_num_threads()} - {1})]

    for width in widths:
        downscale = settings.data.downscale * scene.views[0].camera.width / width
        resized = load_scene(settings.data.folder, downscale)
        resized = replace(resized, views=resized.views[:: max(1, len(resized.views) // VIEWS)][:VIEWS])
        times = _measure(backends, _tasks(surfels, resized, settings), len(resized.views), rounds)
        print(f"\n{len(surfels)} surfels at {width}x{resized.views[0].camera.height}, in ms")
        rows = [[backend.kernels, backend.threads, *times[backend].values()] for backend in backends]
        print(tabulate(rows, ["kernels", "threads", *times[backends[0]]], floatfmt=".1f"))
        scalar, single, double = times[backends[0]], times[Backend(names[-1], 1)], times[Backend(names[-1], 2)]
        print(_ratios(f"{names[-1]} over scalar", scalar, single, SIMD_GOAL))
        print(_ratios("2 threads over 1", single, double, THREADS_GOAL))


def _tasks(surfels: Surfels, scene: Scene, settings: TrainingSettings) -> dict[str, Task]:
    leaves = surfels.map(lambda tensor: tensor.detach().requires_grad_())

    def forward() -> None:
        for view in scene.views:
            render(surfels, view.camera)

    def both_ways() -> None:
        for view in scene.views:
            maps = [values for values in vars(render(leaves, view.camera)).values() if values.requires_grad]
            torch.autograd.grad(maps, list(leaves.tensors().values()), maps)

    def steps(dist: Distortion) -> Task:
        # The costliest ordinary step: every loss, full SH and the densification statistics, but no event.
        schedule = replace(
            settings.schedule, sh_interval=1, densify_after=10**9, densify_before=10**9, reset_interval=10**9
        )
        trainer = Trainer(scene, replace(settings, dist=dist, warmup=Warmup(0, 0), schedule=schedule), surfels)
        first = settings.schedule.position_decay * len(scene.views) + 1

        def run() -> None:
            for step in range(first, first + len(scene.views)):
                trainer.step(step)

        return run

    return {
        "forward": forward,
        "forward and backward": both_ways,
        "step": steps(Distortion("ndc_sq", 1000)),
        "step, dist=l1": steps(Distortion("l1", 0.1)),
    }


def _measure(
    backends: list[Backend], tasks: dict[str, Task], views: int, rounds: int
) -> dict[Backend, dict[str, float]]:
    """The median milliseconds for one view, after a round that warms up."""
    samples: dict[Backend, dict[str, list[float]]] = {backend: defaultdict(list) for backend in backends}
    for _ in range(rounds + 1):
        for name, task in tasks.items():
            for backend in backends:
                with backend.selected():
                    start = time.perf_counter()
                    task()
                    samples[backend][name].append(1000 * (time.perf_counter() - start) / views)
    return {
        backend: {name: statistics.median(times[1:]) for name, times in found.items()}
        for backend, found in samples.items()
    }


def _ratios(title: str, slow: dict[str, float], fast: dict[str, float], goal: float) -> str:
    return f"{title} (goal {goal:g}): " + ", ".join(f"{name} {slow[name] / fast[name]:.2f}" for name in slow)
