"""Finds the compiled kernels for a device, and lends them torch's memory."""

import os
from array import array
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from importlib import import_module
from importlib.util import find_spec
from types import ModuleType

import torch
from torch import Tensor

from surfel.budget import HEADROOM, Budget
from surfel.camera import Camera
from surfel.errors import SurfelError

CPU_KERNELS = ("scalar", "default", "avx2", "avx512")  # a processor that runs one runs all before it


def has_kernels(name: str) -> bool:
    """Whether this installation was built with `cuda`, or with one of CPU_KERNELS. This machine need not run them."""
    return find_spec(f"surfel._{name}") is not None


def usable_cpu_kernels() -> tuple[str, ...]:
    """The CPU kernels that are built and that this processor runs, from the narrowest instruction set to the widest."""
    return tuple(filter(has_kernels, _runnable_cpu_kernels()))


def kernels_name(device: torch.device) -> str:
    """On the CPU, the widest usable instruction set, unless SURFEL_CPU_KERNELS names another."""
    if device.type != "cpu":
        return device.type
    return _cpu_kernels_name(os.environ.get("SURFEL_CPU_KERNELS"))


def _runnable_cpu_kernels() -> tuple[str, ...]:
    best = torch.backends.cpu.get_cpu_capability().lower()
    return CPU_KERNELS[: CPU_KERNELS.index(best if best in CPU_KERNELS else "default") + 1]


@cache
def _cpu_kernels_name(wanted: str | None) -> str:
    runnable, usable = _runnable_cpu_kernels(), usable_cpu_kernels()
    if wanted and wanted not in runnable:
        raise SurfelError(f"SURFEL_CPU_KERNELS is {wanted}, but this processor runs only {', '.join(runnable)}.")
    if not usable:
        raise SurfelError(
            f"This installation of surfel has no kernels that this processor runs. {_how_to_build(runnable[-1])}"
        )
    return wanted or usable[-1]


@cache
def _load(name: str) -> ModuleType:
    if not has_kernels(name):
        raise SurfelError(f"This installation of surfel has no {name} kernels. {_how_to_build(name)}")
    return import_module(f"surfel._{name}")


def _how_to_build(name: str) -> str:
    """Keeps the kernels that are there, which another machine of a cluster may need."""
    switch = "SURFEL_BUILD_KERNELS=" + ",".join([*filter(has_kernels, [*CPU_KERNELS, "cuda"]), name])
    remedy = f"Run `{switch} make setup`, or pip install it again with that variable set."
    return f"{remedy} That needs nvcc on the PATH; device=cpu does not." if name == "cuda" else remedy


class Workspace:
    """The kernels of a device, and the memory that they borrow.

    What they allocate lives as long as it does, or as `frame_buffers` if that is kept. One that is used again, after
    `renew`, hands out the same memory, so a step of training allocates nothing.
    """

    def __init__(self, device: torch.device, budget: Budget | None = None) -> None:
        self.device = device
        self.budget = budget
        self.device_index = device.index or 0
        self.refresh()
        self.frame_buffers: list[Tensor] = []
        self._call_buffers: list[Tensor] = []
        self._named: dict[str, tuple[Sequence[int], Tensor]] = {}
        self._memory: Tensor | None = None
        self._arena = array("Q", [0] * 5)  # its start, its size and its use, as in csrc/bindings.cpp
        self.arena_address = self._arena.buffer_info()[0]

    def refresh(self) -> None:
        """Takes the kernels that are chosen now, and torch's current stream."""
        self.kernels = _load(kernels_name(self.device))
        self.stream = torch.cuda.current_stream(self.device).cuda_stream if self.device.type == "cuda" else 0

    def allocate(self, size: int, for_frame: bool) -> int:
        """The kernels call it for what does not fit in the memory that is kept."""
        buffer = torch.empty(size, dtype=torch.uint8, device=self.device)
        (self.frame_buffers if for_frame else self._call_buffers).append(buffer)
        return buffer.data_ptr()

    def tensor(self, name: str, shape: Sequence[int], dtype: torch.dtype = torch.float32) -> Tensor:
        """One whose values are not set: the last that had this name, if its shape is the same."""
        kept = self._named.get(name)
        if kept is None or kept[0] != shape:
            kept = self._named[name] = shape, torch.empty(shape, dtype=dtype, device=self.device)
        return kept[1]

    def scalar(self) -> Tensor:
        """A float32 whose value is not set, and which is never handed out again."""
        return torch.empty_like(self.tensor("scalar", ()))

    def renew(self, reuse_tensors: bool) -> None:
        """Takes back all that the kernels have allocated, and makes room for as much."""
        if not reuse_tensors:
            self._named = {}
        if self.frame_buffers or self._call_buffers:
            self.frame_buffers, self._call_buffers, self._memory = [], [], None
            self._arena[1] = 0
            self._memory = torch.empty(int(HEADROOM * self._arena[4]), dtype=torch.uint8, device=self.device)
            self._arena[0], self._arena[1] = self._memory.data_ptr(), len(self._memory)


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
