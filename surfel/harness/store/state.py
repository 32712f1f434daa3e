"""What has become of each run of a sweep."""

from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Literal

from surfel.files import is_locked
from surfel.harness.launch import slurm
from surfel.harness.store.job import read_ticket
from surfel.harness.store.sweep import Run, Sweep

KINDS = ("done", "running", "queued", "stopped", "failed")


@dataclass(frozen=True)
class State:
    kind: Literal["done", "running", "queued", "stopped", "failed"]
    reason: str | None = None
    log: Path | None = None

    @property
    def is_active(self) -> bool:
        return self.kind in ("running", "queued")


def states(sweep: Sweep) -> dict[Run, State]:
    """Signs of life are read before results, so that a job which ends meanwhile is not taken for dead."""
    queue, driven = cache(slurm.queue), is_locked(sweep.lock)

    def from_result(run: Run) -> State | None:
        result = run.result()
        return State(result.status, result.reason, run.log) if result else None

    def unfinished(run: Run) -> State:
        if is_locked(run.lock):
            return State("running")
        receipt = slurm.receipt(run)
        if receipt:
            waiting = (ids := queue()) is None or receipt["id"] in ids
        else:
            same_job = (read_ticket(run) or {}).get("runs", [])
            waiting = driven or any(is_locked(sweep.folder / name / run.lock.name) for name in same_job)
        if waiting:
            return State("queued")
        if late := from_result(run):
            return late
        state = (read_ticket(run) or {}).get("state", "stopped")
        if state == "stopped" or (state == "queued" and not receipt):
            return State("stopped")
        if not receipt:
            return State("failed", "Its process ended without a result: it was killed, or the disk is full.", run.log)
        log = Path(receipt["log"])
        return State(
            "failed", f"SLURM job {receipt['id']} ended without a result. {slurm.last_words(log)}".strip(), log
        )

    return {run: from_result(run) or unfinished(run) for run in sweep.runs}


def summary(found: dict[Run, State]) -> str:
    kinds = [state.kind for state in found.values()]
    return ", ".join(f"{kinds.count(kind)} {kind}" for kind in KINDS if kind in kinds)


def failures(found: dict[Run, State]) -> list[str]:
    return [
        f"  {run.label}: {state.reason}\n    Log: {state.log}" for run, state in found.items() if state.kind == "failed"
    ]
