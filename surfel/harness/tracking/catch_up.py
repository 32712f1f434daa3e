"""The process that mirrors what is missing: the runs that have ended, and then the final table."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import wandb

from surfel.errors import SurfelError
from surfel.files import locked
from surfel.harness.config import Tracker
from surfel.harness.report.table import run_table
from surfel.harness.store.state import State, states
from surfel.harness.store.sweep import Run, Sweep
from surfel.harness.tracking import client
from surfel.harness.tracking.mirror import RunMirror, Slot, ending


def main(arguments: list[str]) -> None:
    folder, project, entity, online_only = arguments
    with client.exiting_on_faults():
        settings = client.set_up(bool(online_only))
        sweep, tracker = Sweep.load(Path(folder)), Tracker("wandb", project or None, entity or None)
        mirror_missing(sweep, tracker, settings, ask_server=bool(online_only))


def mirror_missing(sweep: Sweep, tracker: Tracker, settings: wandb.Settings, ask_server: bool = False) -> None:
    """One run's fault holds up no other. With `ask_server`, what has been deleted in W&B is missing too."""
    faults = []

    def mirror(name: str, source: Any, send: Callable[[Slot], None]) -> None:
        slot = Slot(sweep, tracker, settings, name)
        with locked(slot.lock):
            try:
                if not slot.holds(source) or (ask_server and not slot.is_on_server()):
                    send(slot)
            except Exception as error:
                faults.append(f"{name}: {client.one_line(error)}")
                wandb.finish(exit_code=1)  # or the next would be logged into it

    ended = {run: state for run, state in states(sweep).items() if state.kind in ("done", "failed")}
    for run, state in ended.items():
        mirror(run.folder.name, ending(run.result()), partial(_send_run, run, state))
    if len(ended) == len(sweep.runs):
        mirror("table", run_table(sweep).rows(), _send_table)
    if faults:
        raise SurfelError(f"{len(faults)} not sent, of which the first is {faults[0]}")


def _send_run(run: Run, state: State, slot: Slot) -> None:
    RunMirror(slot, run).finish(state)


def _send_table(slot: Slot) -> None:
    """As a run of its own, outside the group, so that the group's count and means are those of the experiments."""
    table = run_table(slot.sweep)
    remote = slot.open({}, name=f"{slot.sweep.folder.name} table", job_type="table")
    remote.log({"table": wandb.Table(columns=list(table.header), data=table.rows())})
    remote.finish()
    slot.sign_for(table.rows())
