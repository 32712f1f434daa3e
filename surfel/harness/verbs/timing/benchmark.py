"""The speed benchmark. Its cases take turns, so that a slow spell of the machine does not fall on one alone."""

import logging
import os
import statistics
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from importlib import import_module
from importlib.util import find_spec
from typing import Any

import torch
from tabulate import tabulate

from surfel.backend import usable_cpu_kernels
from surfel.harness.verbs.timing.kernels import kernel_times
from surfel.harness.verbs.timing.tasks import FEATURES_STEP, L1_STEP, STEP, TASKS, Task, TaskMaker
from surfel.pipeline import load_scene
from surfel.raster.native import render
from surfel.scene import Scene
from surfel.settings import Settings
from surfel.surfels import Surfels

logger = logging.getLogger(__name__)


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


Times = dict[str, dict[str, float]]  # by case, then by task
Comparisons = dict[str, tuple[Case, Case]]  # the slower, then the faster
STEP_GOALS = {L1_STEP: 1.4, FEATURES_STEP: 2}  # the most that these should cost, in plain steps


def measure(surfels: Surfels, scene: Scene, settings: Settings, rounds: int, peer: bool = False) -> dict[str, Any]:
    """The figures for one image size, on the surfels' device. Times are median milliseconds for one view."""
    device = surfels.means.device
    cases, comparisons = _cases(device, peer)
    times = _median_times(cases, surfels, scene, settings, rounds)
    figures = {
        "surfels": len(surfels),
        "size": f"{scene.views[0].camera.width}x{scene.views[0].camera.height}",
        "hits_per_pixel": statistics.fmean(
            float(render(surfels, view.camera, distortion="l1").hits.mean()) for view in scene.views
        ),
        "ms": times,
        "ratios": _ratios(times, comparisons),
        "in_plain_steps": {
            name: {case: each[name] / each[STEP] for case, each in times.items() if name in each} for name in STEP_GOALS
        },
    }
    if device.type == "cuda":
        steps = {case.name: partial(case.tasks[STEP], surfels, scene, settings) for case in cases}
        figures["step_peak_mb"] = {name: _peak_mb(make, device) for name, make in steps.items()}
    return figures


def measure_kernels(surfels: Surfels, scene: Scene, settings: Settings, peer: bool = False) -> dict[str, Any]:
    """The sums of the kernels' times, which leave the host out. The profiler slows later launches, so call it last."""
    device = surfels.means.device
    cases, comparisons = _cases(device, peer)
    times: Times = {case.name: {} for case in cases}
    for case in cases:
        for name, make in case.tasks.items():
            with case.selected():
                kernels = kernel_times(make(surfels, scene, settings), device)
            times[case.name][name] = sum(kernel.microseconds for kernel in kernels) / 1000 / len(scene.views)
    return {"kernel_ms": times, "kernel_ratios": _ratios(times, comparisons)}


def describe(figures: dict[str, Any]) -> str:
    costs = {
        f"{name}, over a plain one (goal {STEP_GOALS[name]})": ratios
        for name, ratios in figures["in_plain_steps"].items()
    }
    lines = [
        f"{figures['surfels']} surfels at {figures['size']}, {figures['hits_per_pixel']:.0f} hits per pixel, in ms",
        _table(figures["ms"], figures["ratios"] | costs),
        *(f"A step of {name} peaks at {peak:.0f} MB" for name, peak in figures.get("step_peak_mb", {}).items()),
    ]
    return "\n".join(lines)


def describe_kernels(figures: dict[str, Any]) -> str:
    table = _table(figures["kernel_ms"], figures["kernel_ratios"])
    return f"The sums of the kernels' times at {figures['size']}, in ms\n{table}"


def scene_at(settings: Settings, width: int, views: int) -> Scene:
    """The settings' scene at this width, with at most so many of its views."""

    def at(downscale: float) -> Scene:
        return load_scene(replace(settings, data=replace(settings.data, downscale=downscale)))

    scene = at(at(1).views[0].camera.width / width)
    return replace(scene, views=scene.views[:: max(1, len(scene.views) // views)][:views])


def has_gsplat() -> bool:
    """Whether gsplat is installed and its kernels load. The first call compiles them, which takes minutes."""
    if not find_spec("gsplat"):
        return False
    try:
        return import_module("gsplat.cuda._backend")._C is not None
    except (ImportError, OSError, RuntimeError) as error:
        logger.warning("gsplat is left out, since its kernels do not load: %s", error)
        return False


def _median_times(cases: list[Case], surfels: Surfels, scene: Scene, settings: Settings, rounds: int) -> Times:
    """Tasks take turns too, since their times are compared. A first round warms them up."""
    # Cases that differ only in their CPU kernels share a task, and so its memory.
    made = {make: make(surfels, scene, settings) for make in {make for case in cases for make in case.tasks.values()}}
    samples = defaultdict(list)
    for _ in range(rounds + 1):
        for case in cases:
            for name, make in case.tasks.items():
                milliseconds = 1000 * _seconds(case, made[make], surfels.means.device) / len(scene.views)
                samples[case, name].append(milliseconds)
    return {case.name: {name: statistics.median(samples[case, name][1:]) for name in case.tasks} for case in cases}


def _ratios(times: Times, comparisons: Comparisons) -> Times:
    return {
        title: {name: slow_time / times[fast.name][name] for name, slow_time in times[slow.name].items()}
        for title, (slow, fast) in comparisons.items()
    }


def _table(times: Times, ratios: Times) -> str:
    lines = [tabulate([{"": name, **values} for name, values in times.items()], "keys", floatfmt=".2f")]
    for title, values in ratios.items():
        lines.append(f"{title}: " + "; ".join(f"{name} {ratio:.2f}" for name, ratio in values.items()))
    return "\n".join(lines)


def _cases(device: torch.device, peer: bool) -> tuple[list[Case], Comparisons]:
    return _gpu_cases(peer) if device.type == "cuda" else _cpu_cases()


def _cpu_cases() -> tuple[list[Case], Comparisons]:
    single = [Case(f"{name}, 1 thread", cpu_kernels=name, threads=1) for name in usable_cpu_kernels()]
    best = single[-1].cpu_kernels
    counts = sorted({2, torch.get_num_threads()} - {1})
    several = [Case(f"{best}, {count} threads", cpu_kernels=best, threads=count) for count in counts]
    return [*single, *several], {
        f"{best} over {single[0].cpu_kernels} (goal 4 over scalar)": (single[0], single[-1]),
        "2 threads over 1 (goal 1.8)": (single[-1], several[0]),
    }


def _gpu_cases(peer: bool) -> tuple[list[Case], Comparisons]:
    ours = Case("surfel")
    if not peer:
        return [ours], {}
    from surfel.harness.verbs.timing import gsplat_tasks

    theirs = Case("gsplat", gsplat_tasks.TASKS)
    return [ours, theirs], {"surfel over gsplat (goal 2.5, and 3 for a step)": (theirs, ours)}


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
