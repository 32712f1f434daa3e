"""Runs the verbs as users do: each in a process of its own."""

import json
import os
import subprocess
import sys
import time
from pathlib import Path

from surfel.harness.store.sweep import Sweep

BENCH = Path(__file__).parents[2] / "bench"
TINY = ["data.downscale=8", "warmup=none", "device=cpu", "until=train"]
ONE_THREAD = {"OMP_NUM_THREADS": "1"}


def start(verb, *arguments, program=None, **options):
    command = [sys.executable, *(program or [BENCH / f"{verb}.py"]), *map(str, arguments)]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    return subprocess.Popen(command, env=os.environ | ONE_THREAD, start_new_session=True, **pipes, **options)


def finish(process, status=0):
    output, _ = process.communicate(timeout=600)
    assert process.returncode == status, output
    return output


def call(verb, *arguments, status=0, **options):
    return finish(start(verb, *arguments, **options), status)


def wait_for(condition, seconds=180):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.01)
    return found


def only_sweep(out):
    (manifest,) = wait_for(lambda: list(out.glob("*/sweep.json")))
    return Sweep.load(manifest.parent)


def results(out):
    return {file.parent: json.loads(file.read_text()) for file in sorted(out.glob("*/*/result.json"))}


def worker_of(run):
    """The id of the process that works on a run of the test's own sweep, or None."""
    for process in Path("/proc").glob("[0-9]*"):
        try:
            words = (process / "cmdline").read_bytes().split(b"\0")
        except OSError:
            continue
        if os.fsencode(run.folder / "job.json") in words and b"surfel.harness.launch.worker" in words:
            return int(process.name)
    return None


def outputs(run):
    return [(run.folder / name).read_bytes() for name in ("surfels.ply", "curves.csv")]
