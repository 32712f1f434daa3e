"""Where a result came from."""

import platform
import resource
import shutil
import subprocess
import sys
from datetime import UTC, datetime
from importlib.metadata import version
from typing import Any

from surfel.harness.plan.source import CHECKOUT


def checkout_state() -> dict[str, Any]:
    """The version, the commit, and the files that differ from it. The last two are None for an installed package."""
    if not (CHECKOUT / ".git").exists() or not shutil.which("git"):
        return {"version": version("surfel"), "commit": None, "uncommitted_changes": None}

    def git(*arguments: str) -> list[str]:
        return subprocess.run(["git", *arguments], cwd=CHECKOUT, capture_output=True, text=True).stdout.splitlines()

    changes = git("status", "--porcelain")
    return {
        "version": version("surfel"),
        "commit": "".join(git("rev-parse", "HEAD")) or None,
        "uncommitted_changes": [line[3:] for line in changes],
    }


def process_state(name: str) -> dict[str, Any]:
    """Of this process, as a stage ends."""
    import torch

    from surfel.backend import kernels_name

    device = torch.device(name)
    on_gpu = device.type == "cuda"
    libraries = {
        name: str(sys.modules[name].__version__)
        for name in ("torch", "numpy", "scipy", "open3d")
        if sys.modules.get(name)
    }
    resident = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return {
        "finished": datetime.now(UTC).isoformat(timespec="seconds"),
        "versions": {"python": platform.python_version(), **libraries},
        "device": torch.cuda.get_device_name(device) if on_gpu else f"{platform.machine()} CPU",
        "kernels": kernels_name(device),
        "threads": torch.get_num_threads(),
        "peak_memory_mb": round(resident / 1e6),
        "peak_gpu_memory_mb": round(torch.cuda.max_memory_allocated(device) / 1e6) if on_gpu else None,
    }
