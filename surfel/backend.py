"""Finds the compiled kernels for a device, and lends them torch's memory."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from importlib import import_module
from types import ModuleType

import torch
from torch import Tensor

from surfel.budget import Budget
from surfel.camera import Camera
from surfel.errors import SurfelError

CPU_KERNELS = ("scalar", "default", "avx2", "avx512")  # a processor that runs one runs all before it


def usable_cpu_kernels() -> tuple[str, ...]:
    best = torch.backends.cpu.get_cpu_capability().lower()
    return CPU_KERNELS[: CPU_KERNELS.index(best if best in CPU_KERNELS else "default") + 1]


def kernels_name(device: torch.device) -> str:
    """On the CPU, the widest instruction set that it has, unless SURFEL_CPU_KERNELS names another."""
    if device.type != "cpu":
        return device.type
    return _cpu_kernels_name(os.environ.get("SURFEL_CPU_KERNELS"))


@cache
def _cpu_kernels_name(wanted: str | None) -> str:
    usable = usable_cpu_kernels()
    if wanted and wanted not in usable:
        raise SurfelError(f"SURFEL_CPU_KERNELS is {wanted}, but this processor runs only {', '.join(usable)}.")
    return wanted or usable[-1]


@cache
def _load(name: str) -> ModuleType:
    try:
        return import_module(f"surfel._{name}")
    except ModuleNotFoundError as error:
        remedy = (
            " Install it again with nvcc on the PATH (in a checkout, `make -B setup`), or use device=cpu."
            if name == "cuda"
            else ""
        )
        raise SurfelError(f"This installation of surfel has no {name} kernels.{remedy}") from error


class Workspace:
    """One call into the kernels. What they allocate lives as long as it does, or as `frame_buffers` if that is kept."""

    def __init__(self, device: torch.device, budget: Budget | None = None) -> None:
        self.device = device
        self.budget = budget
        self.kernels = _load(kernels_name(device))
        self.device_index = device.index or 0
        self.stream = torch.cuda.current_stream(device).cuda_stream if device.type == "cuda" else 0
        self.frame_buffers: list[Tensor] = []
        self._call_buffers: list[Tensor] = []

    def allocate(self, size: int, for_frame: bool) -> int:
        buffer = torch.empty(size, dtype=torch.uint8, device=self.device)
        (self.frame_buffers if for_frame else self._call_buffers).append(buffer)
        return buffer.data_ptr()


@contextmanager
def naming_the_load(surfel_count: int, camera: Camera) -> Iterator[None]:
    """Turns running out of memory into a message that says what was too large."""
    try:
        yield
    except (torch.cuda.OutOfMemoryError, MemoryError) as error:
        raise SurfelError(
            f"Out of memory with {surfel_count} surfels at {camera.width}x{camera.height} pixels. "
            "Raise data.downscale, or set a lower train.densify.max_surfels."
        ) from error


def choose_device(name: str) -> torch.device:
    """`auto`, `cpu`, `cuda` or `cuda:N`. Only `auto` ever falls back to the CPU."""
    device = torch.device(("cuda" if torch.cuda.is_available() else "cpu") if name == "auto" else name)
    if device.type == "cuda" and (device.index or 0) >= torch.cuda.device_count():
        raise SurfelError(f"device={name}, but torch sees {torch.cuda.device_count()} GPUs.")
    _load(kernels_name(device))
    return device
