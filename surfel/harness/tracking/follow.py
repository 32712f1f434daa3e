"""What the harness asks of the tracker. W&B runs in other processes, so that nothing it does can harm a run."""

import logging
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from importlib.util import find_spec

from surfel.errors import SurfelError
from surfel.harness.config import Tracker
from surfel.harness.stages.signals import Stopped
from surfel.harness.store.job import Job
from surfel.harness.store.sweep import Run, Sweep
from surfel.harness.tracking.process import catch_up, started

logger = logging.getLogger(__name__)


def require(package: str) -> None:
    if not find_spec(package):
        raise SurfelError(f"{package} is not installed. Run `pip install wandb wandb-workspaces`.")


def check_tracker(tracker: Tracker) -> None:
    if tracker.kind == "wandb":
        require("wandb")


@contextmanager
def mirrored(job: Job, run: Run) -> Iterator[None]:
    """Mirrors the run live, while the block computes and concludes it."""
    with ExitStack() as stack:
        mirror = None
        if job.launch.tracker.kind == "wandb":
            with _noting_faults(run):
                command = [*job.command("surfel.harness.tracking.live"), run.folder.name]
                mirror = stack.enter_context(started(job.sweep, command))
        try:
            yield
        except Stopped:
            if mirror:
                mirror.tell_stopped()
            raise
        if mirror:
            with _noting_faults(run):
                mirror.finish()


def finish_tracking(sweep: Sweep, tracker: Tracker) -> None:
    if tracker.kind == "wandb":
        try:
            catch_up(sweep, tracker)
        except (SurfelError, OSError) as error:
            logger.warning("W&B lacks some of this sweep, which `track upload` can send later. %s", error)


@contextmanager
def _noting_faults(run: Run) -> Iterator[None]:
    """In the run's log alone: `finish_tracking` tries again, and warns once for the whole sweep."""
    try:
        yield
    except (SurfelError, OSError) as error:
        with suppress(OSError), run.log.open("a", encoding="utf-8", errors="backslashreplace") as file:
            print(f"The live W&B mirror failed. {error}", file=file)
