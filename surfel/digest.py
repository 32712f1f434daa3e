"""Fingerprints of settings and of files."""

import hashlib
import json
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import Any

from surfel.errors import SurfelError
from surfel.files import cache_folder, write_json


def digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:16]


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def data_digest(files: Sequence[Path]) -> str:
    """The fingerprint of the files' names and contents, wherever they lie. They are read again only once touched."""

    def compute() -> str:
        with ThreadPoolExecutor(4) as pool:
            return digest([[path.name for path in files], list(pool.map(file_digest, files))])

    stats = [(str(path), (stat := path.stat()).st_size, stat.st_mtime_ns, stat.st_ctime_ns) for path in files]
    return remembered(stats, compute)


def remembered(key: Any, compute: Callable[[], Any]) -> Any:
    """Returns `compute()`, which the user's cache keeps under `key`, as JSON."""
    memo = cache_folder() / "digests" / f"{digest(key)}.json"
    with suppress(OSError, ValueError):
        return json.loads(memo.read_bytes())
    found = compute()
    with suppress(OSError, SurfelError):  # a cluster's nodes may not write to the home folder
        write_json(memo, found)
    return found
