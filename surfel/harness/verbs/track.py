"""Upload a sweep to Weights & Biases from its local files, or create its dashboard there."""

import argparse
from pathlib import Path
from typing import TYPE_CHECKING

from surfel.errors import SurfelError

if TYPE_CHECKING:
    from surfel.harness.config import Tracker
    from surfel.harness.store.sweep import Sweep


def main(arguments: list[str]) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    actions = parser.add_subparsers(dest="action", required=True)
    upload = actions.add_parser("upload", help="send the runs and the table that W&B's server lacks")
    upload.add_argument("folder", type=Path, metavar="SWEEP_FOLDER")
    dashboard = actions.add_parser("dashboard", help="create a workspace with curves, images, metrics and the table")
    dashboard.add_argument("folder", type=Path, nargs="?", metavar="SWEEP_FOLDER", help="default: all the project's")
    for action in (upload, dashboard):
        action.add_argument("--project", help="default: the sweep's tracker.project")
        action.add_argument("--entity", help="default: the sweep's tracker.entity, or else your account's")
    options = parser.parse_args(arguments)

    from surfel.harness.store.sweep import Sweep
    from surfel.harness.tracking.follow import require

    require("wandb")
    sweep = Sweep.load(options.folder.expanduser()) if options.folder else None
    tracker = _tracker(sweep, options.project, options.entity)
    if sweep and options.action == "upload":
        _upload(sweep, tracker)
    else:
        require("wandb_workspaces")
        from surfel.harness.tracking.dashboard import create

        print(f"The dashboard is at {create(sweep, tracker)}")


def _tracker(sweep: "Sweep | None", project: str | None, entity: str | None) -> "Tracker":
    """What is not given is as the sweep was launched with, or as tracker=wandb has it."""
    from surfel.harness.config import Tracker
    from surfel.harness.store.job import read_ticket

    launched = (ticket["launch"]["tracker"] for run in (sweep.runs if sweep else []) if (ticket := read_ticket(run)))
    default = vars(Tracker())
    known = next((tracker for tracker in launched if tracker["kind"] == "wandb"), default)
    return Tracker("wandb", project or known["project"], entity or known["entity"])


def _upload(sweep: "Sweep", tracker: "Tracker") -> None:
    from surfel.harness.store.state import states, summary
    from surfel.harness.tracking.process import catch_up

    found = states(sweep)
    catch_up(sweep, tracker, online_only=True)
    if any(state.kind not in ("done", "failed") for state in found.values()):
        raise SurfelError(f"Only the runs that have ended were uploaded, and not the table: {summary(found)}.")
    print(f"The project {tracker.project} has the runs ({summary(found)}) and the table of {sweep.folder.name}.")
