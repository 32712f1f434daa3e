"""The speed benchmark. Its cases take turns, so that a slow spell of the machine does not fall on one alone."""

import os
import statistics
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from importlib.util import find_spec
from typing import Any

import torch
from tabulate import tabulate

from surfel.backend import usable_cpu_kernels
from surfel.harness.verbs.timing.tasks import FEATURES_STEP, L1_STEP, STEP, TASKS, Task, TaskMaker
from surfel.pipeline import load_scene
from surfel.raster.native import render
from surfel.scene import Scene
from surfel.settings import Settings
from surfel.surfels import Surfels


@dataclass(frozen=True, eq=False)
class Case:
    name: str
    tasks: dict[str, TaskMaker] = field(default_factory=TASKS.copy)
    cpu_kernels: str = ""
    threads: int | None = None

    @contextmanager
    def selected(self) -> Iterator[None]:
        kernels, threads = os.environ.get("SURFEL_CPU_KERNELS", ""), torch.get_num_threads()
        os.environ["SURFEL_CPU_KERNELS"] = self.cpu_kernels
        torch.set_num_threads(self.threads or threads)
        try:
            yield
        finally:
            os.environ["SURFEL_CPU_KERNELS"] = kernels
            torch.set_num_threads(threads)


Comparisons = dict[str, tuple[Case, Case]]  # the slower, then the faster
STEP_GOALS = {L1_STEP: 1.4, FEATURES_STEP: 2}  # the most that these should cost, in plain steps


def measure(settings: Settings, surfels: Surfels, width: int, views: int, rounds: int) -> dict[str, Any]:
    """The figures for one image size, on the surfels' device. Times are median milliseconds for one view."""
    device = surfels.means.device
    scene = _scene(settings, width, views)
    cases, comparisons = _gpu_cases() if device.type == "cuda" else _cpu_cases()
    times: dict[str, dict[str, float]] = {case.name: {} for case in cases}
    for name in TASKS:
        # Cases that differ only in their CPU kernels share a task, and so its memory.
        makers = {case: case.tasks[name] for case in cases if name in case.tasks}
        made = {maker: maker(surfels, scene, settings) for maker in set(makers.values())}
        samples = [
            {case: _seconds(case, made[maker], device) for case, maker in makers.items()} for _ in range(rounds + 1)
        ]
        for case in makers:
            times[case.name][name] = 1000 * statistics.median(each[case] for each in samples[1:]) / len(scene.views)
        del made

    figures = {
        "surfels": len(surfels),
        "size": f"{scene.views[0].camera.width}x{scene.views[0].camera.height}",
        "hits_per_pixel": statistics.fmean(
            float(render(surfels, view.camera, distortion="l1").hits.mean()) for view in scene.views
        ),
        "ms": times,
        "ratios": {
            title: {name: slow_time / times[fast.name][name] for name, slow_time in times[slow.name].items()}
            for title, (slow, fast) in comparisons.items()
        },
        "in_plain_steps": {
            name: {case: each[name] / each[STEP] for case, each in times.items() if name in each} for name in STEP_GOALS
        },
    }
    if device.type == "cuda":
        steps = {case.name: partial(case.tasks[STEP], surfels, scene, settings) for case in cases}
        figures["step_peak_mb"] = {name: _peak_mb(make, device) for name, make in steps.items()}
    return figures


def describe(figures: dict[str, Any]) -> str:
    rows = [{"": name, **values} for name, values in figures["ms"].items()]
    lines = [
        f"{figures['surfels']} surfels at {figures['size']}, {figures['hits_per_pixel']:.0f} hits per pixel, in ms",
        tabulate(rows, "keys", floatfmt=".2f"),
    ]
    costs = {
        f"{name}, over a plain one (goal {STEP_GOALS[name]})": ratios
        for name, ratios in figures["in_plain_steps"].items()
    }
    for title, ratios in (figures["ratios"] | costs).items():
        lines.append(f"{title}: " + "; ".join(f"{name} {ratio:.2f}" for name, ratio in ratios.items()))
    lines += [f"A step of {name} peaks at {peak:.0f} MB" for name, peak in figures.get("step_peak_mb", {}).items()]
    return "\n".join(lines)


def _scene(settings: Settings, width: int, views: int) -> Scene:
    def at(downscale: float) -> Scene:
        return load_scene(replace(settings, data=replace(settings.data, downscale=downscale)))

    scene = at(at(1).views[0].camera.width / width)
    return replace(scene, views=scene.views[:: max(1, len(scene.views) // views)][:views])


def _cpu_cases() -> tuple[list[Case], Comparisons]:
    single = [Case(f"{name}, 1 thread", cpu_kernels=name, threads=1) for name in usable_cpu_kernels()]
    best = single[-1].cpu_kernels
    counts = sorted({2, torch.get_num_threads()} - {1})
    several = [Case(f"{best}, {count} threads", cpu_kernels=best, threads=count) for count in counts]
    return [*single, *several], {
        f"{best} over scalar (goal 4)": (single[0], single[-1]),
        "2 threads over 1 (goal 1.8)": (single[-1], several[0]),
    }


def _gpu_cases() -> tuple[list[Case], Comparisons]:
    ours = Case("surfel")
    if not find_spec("gsplat"):
        return [ours], {}
    from surfel.harness.verbs.timing import gsplat_tasks

    peer = Case("gsplat", gsplat_tasks.TASKS)
    return [ours, peer], {"surfel over gsplat (goal 2, and 3 for a step)": (peer, ours)}


def _seconds(case: Case, task: Task, device: torch.device) -> float:
    synchronize = torch.get_device_module(device).synchronize
    with case.selected():
        synchronize(device)
        start = time.perf_counter()
        task()
        synchronize(device)
        return time.perf_counter() - start


def _peak_mb(make: Callable[[], Task], device: torch.device) -> float:
    """All that training holds at once: the model, Adam's moments, the photos and the step's buffers."""
    before = torch.cuda.memory_allocated(device)
    task = make()
    task()
    torch.cuda.reset_peak_memory_stats(device)
    task()
    return (torch.cuda.max_memory_allocated(device) - before) / 1e6
