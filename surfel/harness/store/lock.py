"""Locks on files. The system releases one when its process dies, however it dies."""

import fcntl
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from surfel.errors import SurfelError

POLL_SECONDS = 0.2


@contextmanager
def locked(path: Path) -> Iterator[None]:
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("a+") as file:
        # Polled, because a blocking call on a network file system may not return for a signal.
        while not _try_lock(file, fcntl.LOCK_EX):
            time.sleep(POLL_SECONDS)
        yield


def is_locked(path: Path) -> bool:
    try:
        with path.open() as file:
            return not _try_lock(file, fcntl.LOCK_SH)
    except FileNotFoundError:
        return False


def _try_lock(file: IO[str], kind: int) -> bool:
    try:
        fcntl.flock(file, kind | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    except OSError as error:
        raise SurfelError(f"Cannot lock {file.name}: {error.strerror}. Choose an `out` that supports flock.") from error
    return True
