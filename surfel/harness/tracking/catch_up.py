"""The process that mirrors what is missing: the runs that have ended, and then the final table."""

from pathlib import Path

import wandb

from surfel.files import locked
from surfel.harness.config import Tracker
from surfel.harness.report.table import run_table
from surfel.harness.store.state import states
from surfel.harness.store.sweep import Sweep
from surfel.harness.tracking import client
from surfel.harness.tracking.mirror import RunMirror, Slot, ending


def main(arguments: list[str]) -> None:
    folder, project, entity, online_only = arguments
    with client.exiting_on_faults():
        settings = client.set_up(bool(online_only))
        mirror_missing(Sweep.load(Path(folder)), Tracker("wandb", project or None, entity or None), settings)


def mirror_missing(sweep: Sweep, tracker: Tracker, settings: wandb.Settings) -> None:
    ended = {run: state for run, state in states(sweep).items() if state.kind in ("done", "failed")}
    for run, state in ended.items():
        slot = Slot(sweep, tracker, settings, run.folder.name)
        with locked(slot.lock):
            if not slot.holds(ending(run.result())):
                RunMirror(slot, run).finish(state)
    if len(ended) == len(sweep.runs):
        _mirror_table(Slot(sweep, tracker, settings, "table"))


def _mirror_table(slot: Slot) -> None:
    """As a run of its own, outside the group, so that the group's count and means are those of the experiments."""
    name = slot.sweep.folder.name
    with locked(slot.lock):
        table = run_table(slot.sweep)
        rows = table.rows()
        if not slot.holds(rows):
            remote = slot.open(name=f"{name} table", job_type="table", config={"sweep": name})
            remote.log({"table": wandb.Table(columns=list(table.header), data=rows)})
            remote.finish()
            slot.sign_for(rows)
