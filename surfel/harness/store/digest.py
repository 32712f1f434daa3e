"""Fingerprints of settings and of data."""

import hashlib
import json
import os
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import Any

from surfel.errors import SurfelError
from surfel.files import write_text


def digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:16]


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def data_digest(files: list[Path]) -> str:
    """Of their names and contents, wherever they lie. It is remembered for as long as no file is touched."""
    stats = [(str(path), (stat := path.stat()).st_size, stat.st_mtime_ns, stat.st_ctime_ns) for path in files]
    memo = Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache").expanduser() / "surfel/digests" / digest(stats)
    with suppress(OSError):
        return memo.read_text()
    with ThreadPoolExecutor(4) as pool:
        found = digest([[path.name for path in files], list(pool.map(file_digest, files))])
    with suppress(OSError, SurfelError):  # a cluster's nodes may not write to the home folder
        write_text(memo, found)
    return found
