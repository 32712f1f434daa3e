"""Finds the compiled kernels for a device, and lends them torch's memory."""

import os
from functools import cache
from importlib import import_module
from types import ModuleType

import torch
from torch import Tensor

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
        raise SurfelError(f"This installation of surfel has no {name} kernels.") from error


class Workspace:
    """One call into the kernels. What they allocate lives as long as `buffers` does."""

    def __init__(self, device: torch.device) -> None:
        self.device = device
        self.kernels = _load(kernels_name(device))
        self.buffers: list[Tensor] = []

    def allocate(self, size: int) -> int:
        self.buffers.append(torch.empty(size, dtype=torch.uint8, device=self.device))
        return self.buffers[-1].data_ptr()


def choose_device(name: str) -> torch.device:
    """`auto`, `cpu`, `cuda` or `cuda:N`. Only `auto` ever falls back to the CPU."""
    device = torch.device(("cuda" if torch.cuda.is_available() else "cpu") if name == "auto" else name)
    if device.type == "cuda" and (device.index or 0) >= torch.cuda.device_count():
        raise SurfelError(f"device={name}, but torch sees {torch.cuda.device_count()} GPUs.")
    _load(kernels_name(device))
    return device
