"""What has become of each run of a sweep."""

import getpass
import shutil
import subprocess
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Literal, get_args

from surfel.errors import SurfelError
from surfel.files import is_locked
from surfel.harness.store.job import read_receipt, read_ticket
from surfel.harness.store.sweep import Run, Sweep

Kind = Literal["done", "running", "queued", "stopped", "failed", "unknown"]
_NO_ANSWER = "SLURM does not answer."
_NO_SQUEUE = "Only a machine with squeue can tell whether a job that has not started still waits."
_NOT_STARTED = "A job left the queue without starting: it was cancelled, or its node cannot write in `out`."


@dataclass(frozen=True)
class State:
    kind: Kind
    reason: str | None = None
    log: Path | None = None

    @property
    def is_active(self) -> bool:
        """Whether a command should wait for it: it is under way, or SLURM may yet say so."""
        return self.kind in ("running", "queued") or self.reason == _NO_ANSWER


def states(sweep: Sweep) -> dict[Run, State]:
    """Signs of life are read before results, so that a job which ends meanwhile is not taken for dead."""
    queue, driven, has_slurm = cache(_slurm_queue), is_locked(sweep.lock), shutil.which("squeue")

    def state_of(run: Run) -> State:
        if result := run.result():
            return State(result.status, result.reason, run.log)
        if is_locked(run.lock):
            return State("running")
        if (receipt := read_receipt(run)) and has_slurm:
            if (ids := queue()) is None:
                return State("unknown", _NO_ANSWER)
            waiting = receipt["id"] in ids
        else:
            same_job = (read_ticket(run) or {}).get("runs", [])
            waiting = driven or any(is_locked(sweep.folder / name / run.lock.name) for name in same_job)
        if waiting:
            return State("queued")
        if run.result():  # it ended meanwhile
            return state_of(run)
        state = (read_ticket(run) or {}).get("state", "stopped")
        if state == "stopped" or (state == "queued" and not receipt):
            return State("stopped")
        if not receipt:
            return State("failed", "Its process ended without a result: it was killed, or the disk is full.", run.log)
        if not has_slurm:
            return State("unknown", _NO_SQUEUE) if state == "queued" else State("stopped")
        log = Path(receipt["log"])
        if state == "queued" and not log.exists():
            return State("stopped", _NOT_STARTED)
        return State("failed", f"SLURM job {receipt['id']} ended without a result. {_last_words(log)}".strip(), log)

    return {run: state_of(run) for run in sweep.runs}


def summary(found: dict[Run, State]) -> str:
    kinds = [state.kind for state in found.values()]
    return ", ".join(f"{kinds.count(kind)} {kind}" for kind in get_args(Kind) if kind in kinds)


def failures(found: dict[Run, State]) -> list[str]:
    failed = {run: state for run, state in found.items() if state.kind == "failed"}
    return [f"  {run.label}: {state.reason}\n    Log: {state.log}" for run, state in failed.items()]


def remarks(found: dict[Run, State]) -> list[str]:
    """What there is to say of the runs that have not failed, each thing once."""
    return sorted({f"  {state.reason}" for state in found.values() if state.reason and state.kind != "failed"})


def raise_if_unfinished(sweep: Sweep) -> None:
    """For a sweep that has ended with runs that are not done."""
    first, *others = (found := states(sweep)).values()
    if first.kind == "failed" and not others:
        raise SurfelError(first.reason)
    if not any(state.is_active for state in found.values()) and any(state.kind != "done" for state in found.values()):
        raise SurfelError("\n".join([f"Not all runs are done: {summary(found)}.", *remarks(found), *failures(found)]))


def _slurm_queue() -> set[str] | None:
    """The ids of this user's jobs that wait or run. None if SLURM does not answer, which tells nothing of them."""
    command = ["squeue", "--noheader", "--array", "--all", "--user", getpass.getuser(), "--format", "%i"]
    answer = subprocess.run(command, capture_output=True, text=True)
    return set(answer.stdout.split()) if answer.returncode == 0 else None


def _last_words(log: Path) -> str:
    """SLURM writes why it ended a job into the job's log."""
    lines = log.read_text(errors="replace").splitlines() if log.is_file() else []
    return next((line.strip() for line in reversed(lines) if "error" in line.lower()), "")
