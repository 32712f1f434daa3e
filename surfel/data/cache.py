"""What is worked out from a user's files, kept outside their folder under a name that their contents give."""

import fcntl
import hashlib
import os
import shutil
from collections.abc import Callable
from functools import cache
from pathlib import Path

from surfel.data.layout import reading
from surfel.errors import SurfelError


def entry(kind: str, files: list[Path]) -> Path:
    """The folder for what is made from these files, in this order. It is either absent or complete."""
    with reading():
        digests = [_digest(path, (stat := path.stat()).st_size, stat.st_mtime_ns, stat.st_ctime_ns) for path in files]
    root = Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache").expanduser().absolute()
    return root / "surfel/captures" / f"{kind}-{hashlib.sha256(b''.join(digests)).hexdigest()[:24]}"


def create(folder: Path, fill: Callable[[Path], object]) -> None:
    """Of two jobs at once, the second waits and then takes what the first has made."""
    draft = folder.with_name(f".{folder.name}")
    try:
        folder.parent.mkdir(parents=True, exist_ok=True)
        with draft.with_name(f"{draft.name}.lock").open("a") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if folder.exists():
                return
            shutil.rmtree(draft, ignore_errors=True)  # a killed job's
            draft.mkdir()
            try:
                fill(draft)
                draft.rename(folder)
            finally:
                shutil.rmtree(draft, ignore_errors=True)
    except OSError as error:
        raise SurfelError(f"Cannot write {folder}: {error.strerror}. XDG_CACHE_HOME names another place.") from error


@cache
def _digest(path: Path, *_stamps: int) -> bytes:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").digest()
