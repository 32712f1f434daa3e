"""Arrays put aside in a temporary file, so that they need be neither computed again nor held in memory."""

import math
import shutil
import tempfile
from contextlib import ExitStack, suppress

import numpy as np

MAX_BYTES = 4 << 30


class Spool(ExitStack):
    """Keeps what it has room for: up to `MAX_BYTES`, and half of what is free. Its file has no name to leave behind."""

    def __init__(self) -> None:
        super().__init__()
        self._kept: dict[int, tuple[int, list[tuple[tuple[int, ...], np.dtype]]]] = {}
        self._end = self._room = 0
        with suppress(OSError):
            self._file = self.enter_context(tempfile.TemporaryFile(buffering=0))  # noqa: SIM115
            self._room = min(MAX_BYTES, shutil.disk_usage(tempfile.gettempdir()).free // 2)

    def put(self, key: int, *arrays: np.ndarray) -> None:
        """The arrays must be contiguous."""
        size = sum(array.nbytes for array in arrays)
        if self._end + size > self._room:
            return
        written = 0
        with suppress(OSError):
            self._file.seek(self._end)
            written = sum(self._file.write(array.data) for array in arrays)
        if written < size:  # someone else has filled the disk
            self._room = 0
            return
        self._kept[key] = self._end, [(array.shape, array.dtype) for array in arrays]
        self._end += size

    def get(self, key: int) -> list[np.ndarray] | None:
        """The arrays that were put under `key`, or None if they were not kept."""
        if key not in self._kept:
            return None
        offset, layouts = self._kept[key]
        self._file.seek(offset)
        return [np.fromfile(self._file, kind, math.prod(shape)).reshape(shape) for shape, kind in layouts]
