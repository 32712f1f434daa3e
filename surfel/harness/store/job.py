"""A job: the runs of a sweep that share one training, done by one process from a frozen copy of the code."""

import json
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from surfel.config.schema import plain, validate
from surfel.files import read_json, write_json
from surfel.harness.config import Launch
from surfel.harness.store.sweep import Run, Sweep

FORMAT = 1
TICKET, RECEIPT = "job.json", "slurm.json"


@dataclass(frozen=True)
class Job:
    sweep: Sweep
    runs: list[Run]
    launch: Launch
    code: Path
    checkout: dict[str, Any]

    def command(self, module: str = "surfel.harness.launch.worker") -> list[str]:
        """Of a process whose `main` gets this job back through `from_arguments`."""
        script = self.code / "surfel/harness/launch/bootstrap.py"
        return [sys.executable, "-P", str(script), module, str(self.runs[0].folder / TICKET)]

    def save(self, state: str) -> None:
        """`state` is queued, started or stopped. Each run's folder gets a copy, which `status` reads."""
        ticket = {
            "format": FORMAT, "state": state, "runs": [run.folder.name for run in self.runs],
            "launch": plain(self.launch), "code": str(self.code), "checkout": self.checkout,
        }  # fmt: skip
        for run in self.runs:
            write_json(run.folder / TICKET, ticket)

    @classmethod
    def from_arguments(cls, arguments: list[str]) -> Self:
        path = Path(arguments[0])
        return cls.from_ticket(Sweep.load(path.parents[1]), json.loads(path.read_bytes()))

    @classmethod
    def from_ticket(cls, sweep: Sweep, ticket: dict[str, Any]) -> Self:
        runs = [run for run in sweep.runs if run.folder.name in ticket["runs"]]
        return cls(sweep, runs, validate(Launch, ticket["launch"]), Path(ticket["code"]), ticket["checkout"])


def read_ticket(run: Run) -> dict[str, Any] | None:
    return read_json(run.folder / TICKET, FORMAT)


def read_receipt(run: Run) -> dict[str, Any] | None:
    """The `id` and `log` of the SLURM job that the run was last given to."""
    return read_json(run.folder / RECEIPT, FORMAT)
