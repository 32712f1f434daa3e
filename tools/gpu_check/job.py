"""What a stage is given: its device and sizes, and the means to report."""

import math
from pathlib import Path
from typing import Any

from gpu_check import results
from gpu_check.plan import ON_CPU, ON_GPU


class Job:
    def __init__(self, stage: str, results_file: Path, on_cpu: bool) -> None:
        self.stage, self.results_file, self.on_cpu = stage, results_file, on_cpu
        self.device, self.sizes = ("cpu", ON_CPU) if on_cpu else ("cuda", ON_GPU)
        self.has_failed = False

    def record(self, name: str, **values: Any) -> None:
        """A `text` among the values is shown in the summary."""
        results.append(self.results_file, self.stage, name, **values)
        print(values.get("text") or f"{name}: {values}")

    def check(self, name: str, passed: bool, found: str = "") -> None:
        """A check that fails makes the stage fail, but does not stop it."""
        self.has_failed |= not passed
        self.record(name, passed=passed, found=found)

    def check_range(self, name: str, value: float, least: float = -math.inf, most: float = math.inf) -> None:
        self.check(name, least <= value <= most, f"{value:.4g}, where {least:g} to {most:g} passes")
