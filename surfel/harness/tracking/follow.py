"""What the harness asks of the tracker."""

from collections.abc import Iterator
from contextlib import contextmanager

from surfel.errors import SurfelError
from surfel.harness.config import Tracker
from surfel.harness.launch.job import Job
from surfel.harness.sweep import Sweep, SweepRun


def check_tracker(tracker: Tracker) -> None:
    if tracker.kind != "none":
        raise SurfelError("tracker=wandb is not built yet.")


@contextmanager
def mirrored(job: Job, run: SweepRun) -> Iterator[None]:
    yield


def finish_tracking(sweep: Sweep, tracker: Tracker) -> None:
    pass
