"""Where a result came from."""

import platform
import resource
import shutil
import subprocess
import sys
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path
from typing import Any

import torch

from surfel.backend import kernels_name

CHECKOUT = Path(__file__).resolve().parents[2]


def provenance(device: torch.device) -> dict[str, Any]:
    return {
        "started": datetime.now(UTC).isoformat(timespec="seconds"),
        **_commit(),
        "versions": {"python": platform.python_version(), **{name: version(name) for name in ("surfel", "torch")}},
        "device": torch.cuda.get_device_name(device) if device.type == "cuda" else platform.machine(),
        "kernels": kernels_name(device),
        "threads": torch.get_num_threads(),
    }


def peak_memory_mb() -> int:
    """Of this process, since it started."""
    unit = 1 if sys.platform == "darwin" else 1024
    return round(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit / 1e6)


def _commit() -> dict[str, Any]:
    if not (CHECKOUT / ".git").exists() or not shutil.which("git"):
        return {"commit": None, "uncommitted_changes": None}

    def git(*arguments: str) -> str:
        return subprocess.run(["git", *arguments], cwd=CHECKOUT, capture_output=True, text=True).stdout.strip()

    return {"commit": git("rev-parse", "HEAD") or None, "uncommitted_changes": bool(git("status", "--porcelain"))}
