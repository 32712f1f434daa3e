"""Times the commands that should answer at once, each in a fresh process, as a user meets them."""

import random
import subprocess
import sys
import tempfile
import time

from surfel.harness.plan.compose import plan
from surfel.harness.plan.place import Placer
from surfel.harness.store.result import Result

SMALL = ["dist=ndc_sq,l1", "depth=median,expected", "data.downscale=4", "train.iterations=300", "warmup=none"]
LARGE = ["dist.weight=range(100,1100,100)", "data.scene=all", "seed=range(25)"]


def measure() -> dict[str, float]:
    with tempfile.TemporaryDirectory() as small, tempfile.TemporaryDirectory() as large:
        _seconds("run", *SMALL, f"out={small}")
        _invent_results([*LARGE, f"out={large}"])
        return {
            "--help": _seconds("run", "--help"),
            "repeating 4 finished runs (goal 5)": _seconds("run", *SMALL, f"out={small}"),
            "a dry run of 1000 (goal 10)": _seconds("run", *LARGE, f"out={large}", "dry_run=true"),
            "the status of 1000 (goal 10)": _seconds("status", large),
            "tables for 1000 (goal 10)": _seconds("report", large, "--no-page"),
        }


def describe(figures: dict[str, float]) -> str:
    return "\n".join(f"{seconds:5.2f} s  {name}" for name, seconds in figures.items())


def _invent_results(arguments: list[str]) -> None:
    """Only to give the commands something to read. One run in ten is left unfinished."""
    sweep, numbers = Placer(plan(arguments)).sweep(), random.Random(0)
    sweep.save()
    for run in sweep.runs[: len(sweep.runs) * 9 // 10]:
        metrics = {name: numbers.random() for name in ("chamfer", "f1", "psnr_train")}
        curves = {name: [numbers.random() for _ in range(50)] for name in ("distance", "precision", "recall")}
        Result(status="done", axes=run.axes, config=run.config, metrics=metrics, curves=curves).save(run.folder)


def _seconds(*arguments: str) -> float:
    start = time.perf_counter()
    program = "from surfel.harness.cli import main; main()"
    subprocess.run([sys.executable, "-c", program, *arguments], check=True, capture_output=True)
    return time.perf_counter() - start
