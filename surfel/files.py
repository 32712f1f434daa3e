"""Writing files so that a reader never sees half of one."""

import json
import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from surfel.errors import SurfelError

PARTIAL = ".partial-"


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


def write_text(path: Path, text: str) -> None:
    with replacing(path) as temporary:
        temporary.write_text(text, encoding="utf-8", newline="")


def write_json(path: Path, value: Any) -> None:
    write_text(path, json.dumps(value, indent=2, allow_nan=False) + "\n")


def read_json(path: Path, version: int) -> Any:
    """One of our own files, whose `format` must be `version`. None if it does not exist."""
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
    """Those that a killed process left. Only for a caller that holds the folder's lock."""
    for path in folder.glob(f"{PARTIAL}*"):
        path.unlink()
