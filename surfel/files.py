"""Files and folders that appear whole or not at all, and locks on them."""

import fcntl
import json
import os
import shutil
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

from surfel.errors import SurfelError

PARTIAL = ".partial-"
POLL_SECONDS = 0.2


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yields a temporary path, with the same suffix, that takes `path`'s place once the block succeeds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary = path.with_name(f"{PARTIAL}{uuid.uuid4().hex}{path.suffix}")
    try:
        yield temporary
        with temporary.open("rb") as file:
            os.fsync(file.fileno())  # or a node that loses power could leave the new name on an empty file
        temporary.replace(path)
    except OSError as error:
        raise SurfelError(f"Cannot write {path}: {error.strerror or error}.") from error
    finally:
        temporary.unlink(missing_ok=True)


def create_folder(folder: Path, fill: Callable[[Path], object]) -> Path:
    """Makes `folder` from a draft that `fill` writes, unless it exists. Of two processes at once, one does the work."""
    draft = folder.with_name(f".{folder.name}")
    try:
        if not folder.exists():
            with locked(draft.with_name(f"{draft.name}.lock")):
                try:
                    if not folder.exists():
                        shutil.rmtree(draft, ignore_errors=True)  # a killed process's
                        draft.mkdir()
                        fill(draft)
                        draft.rename(folder)
                finally:
                    shutil.rmtree(draft, ignore_errors=True)
    except OSError as error:
        raise SurfelError(f"Cannot write {folder}: {error.strerror}.") from error
    return folder


def cache_folder() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache").expanduser().absolute() / "surfel"


def write_bytes(path: Path, data: bytes) -> None:
    with replacing(path) as temporary:
        temporary.write_bytes(data)


def write_text(path: Path, text: str) -> None:
    with replacing(path) as temporary:
        temporary.write_text(text, encoding="utf-8", newline="")


def write_json(path: Path, value: Any) -> None:
    write_text(path, json.dumps(value, indent=2, allow_nan=False) + "\n")


def read_json(path: Path, version: int) -> Any:
    """Reads one of our own files, whose `format` must be `version`. Returns None if it does not exist."""
    try:
        value = json.loads(path.read_bytes())
    except FileNotFoundError:
        return None
    except ValueError as error:
        raise SurfelError(f"{path} is damaged: {error}.") from error
    if not isinstance(value, dict) or value.get("format") != version:
        raise SurfelError(f"{path} is not of format {version}. Was it written by a newer version of surfel?")
    return value


def remove_partial_files(folder: Path) -> None:
    """Removes the temporary files that a killed process left. The caller must hold the folder's lock."""
    for path in folder.glob(f"{PARTIAL}*"):
        path.unlink()


@contextmanager
def locked(path: Path) -> Iterator[None]:
    """Holds a lock on the file, which the system releases when this process dies, however it dies."""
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
        raise SurfelError(f"Cannot lock {file.name}: {error.strerror}. Its file system must support flock.") from error
    return True
