"""The time of each kernel that a task launches, from torch's profiler."""

from collections import defaultdict
from typing import NamedTuple

import torch
from torch.autograd import DeviceType
from torch.profiler import ProfilerActivity, profile

from surfel.errors import SurfelError
from surfel.harness.verbs.timing.tasks import Task


class Kernel(NamedTuple):
    name: str
    launches: int
    microseconds: float  # of all its launches


def kernel_times(task: Task, device: torch.device) -> list[Kernel]:
    """Runs the task to warm up, then again under the profiler. The costliest kernel comes first.

    On a GPU, copies and fills count as kernels. On the CPU the profiler sees only torch's own operators.
    """
    on_gpu, synchronize = device.type == "cuda", torch.get_device_module(device).synchronize
    task()
    synchronize(device)
    with profile(activities=[ProfilerActivity.CUDA if on_gpu else ProfilerActivity.CPU]) as profiler:
        task()
        synchronize(device)

    times = defaultdict(list)
    for event in profiler.events() or ():
        if not on_gpu:
            times[event.name].append(event.self_cpu_time_total)
        elif event.device_type == DeviceType.CUDA and not getattr(event, "is_user_annotation", False):
            times[event.name].append(event.time_range.elapsed_us())
    if not times:
        raise SurfelError("torch's profiler saw no kernel. On a GPU it needs CUPTI, and the right to use it.")
    kernels = [Kernel(name, len(each), sum(each)) for name, each in times.items()]
    return sorted(kernels, key=lambda kernel: -kernel.microseconds)
