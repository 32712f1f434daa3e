"""The process of one job."""

import faulthandler
import gc
import logging
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from importlib import import_module
from typing import TYPE_CHECKING, Any

from surfel.errors import SurfelError
from surfel.files import locked, remove_partial_files
from surfel.harness.launch import slurm
from surfel.harness.launch.provenance import process_state
from surfel.harness.plan.inputs import InputFiles
from surfel.harness.plan.part_inputs import note_written_files
from surfel.harness.process import set_up_process
from surfel.harness.report.table import save_table
from surfel.harness.stages.signals import Stopped
from surfel.harness.store.job import Job
from surfel.harness.store.stage import Stage
from surfel.harness.store.sweep import Run
from surfel.harness.tracking.follow import mirrored

if TYPE_CHECKING:
    from surfel.harness.stages.inputs import Inputs

logger = logging.getLogger(__name__)


def main(arguments: list[str]) -> None:
    set_up_process()
    job = Job.from_arguments(arguments)
    failures: dict[Stage, str] = {}
    try:
        job.save("started")
        for run in job.runs:
            with locked(run.lock), _logging_to(run):
                if run.result() is None:  # a requeued job may have finished some
                    with mirrored(job, run):
                        run.conclude(_attempt(job, run, failures))
            save_table(job.sweep)
    except Stopped as stop:
        with suppress(SurfelError):
            job.save("stopped")
        slurm.requeue_if_out_of_time(job, stop.signal)
        sys.exit(128 + stop.signal)
    except (SurfelError, OSError) as error:  # not even the failure could be written down
        sys.exit(f"Error: {error}")
    sys.exit(1 if failures else 0)


@cache
def _import_torch() -> None:
    """Its objects live to the end. The collector would spend a second on them: now, after training, and on exit."""
    gc.disable()
    import_module("torch")
    gc.freeze()
    gc.enable()


@contextmanager
def _logging_to(run: Run) -> Iterator[None]:
    with run.log.open("a", encoding="utf-8", errors="backslashreplace") as file:
        handler = logging.StreamHandler(file)
        handler.setFormatter(logging.Formatter("%(asctime)s %(message)s"))
        logging.getLogger("surfel").addHandler(handler)
        faulthandler.enable(file)
        try:
            yield
        finally:
            faulthandler.disable()
            logging.getLogger("surfel").removeHandler(handler)


def _attempt(job: Job, run: Run, failures: dict[Stage, str]) -> str | None:
    """Computes the run's missing stages. Returns why one failed; a stage that runs share is not tried twice."""
    _import_torch()  # once signals are seen to
    from surfel.harness.stages.inputs import Inputs

    logger.info("Run %d of %d: %s", job.sweep.runs.index(run) + 1, len(job.sweep.runs), run.label)
    remove_partial_files(run.folder)
    note_written_files(run.settings)
    files, inputs = InputFiles(), None
    for name, stage in run.stages.items():
        if stage in failures:
            return failures[stage]
        try:
            with locked(stage.lock):
                for folder in (stage.folder, stage.folder / "previews"):
                    remove_partial_files(folder)
                if not stage.is_done():
                    _check_inputs(run, name, files)
                    inputs = inputs or Inputs(run, files.benchmark(run.settings), job.launch.checkpoint_seconds)
                    stage.clear()
                    stage.finish(_compute(job, name, inputs))
                    if name == "train":  # the trainer refers to itself, and holds several times the model
                        gc.collect()
                stage.checkpoint.unlink(missing_ok=True)
        except (SurfelError, OSError) as error:
            failures[stage] = str(error)
        except Exception as error:
            logger.exception("The %s stage raised:", name)
            failures[stage] = f"{type(error).__name__}: {error}"
        if stage in failures:
            with run.log.open("a", encoding="utf-8", errors="backslashreplace") as file:
                print(f"Failed: {failures[stage]}", file=file)
            return failures[stage]
    return None


def _check_inputs(run: Run, name: str, files: InputFiles) -> None:
    for stage in {name, name if name == "score" else next(iter(run.stages))}:
        if files.digest(stage, run.settings) != run.inputs[stage]:
            what = "its scene, its truth, its priors, or a file that an option of its parts names"
            raise SurfelError(f"The files that {run.label} reads have changed since the sweep was launched: {what}.")
    if name == "train" and "score" in run.stages:
        files.benchmark(run.settings).check_truth()


def _compute(job: Job, name: str, inputs: "Inputs") -> dict[str, Any]:
    """The stage's record, with its seconds unless it counts them itself, as a resumed training does."""
    run, start = inputs.run, time.monotonic()
    record = import_module(f"surfel.harness.stages.{name.partition('.')[0]}").compute(inputs, run.stages[name])
    origin = {**job.checkout, **run.codes[name], "source": job.code.name, **process_state(run.settings.device)}
    return {"seconds": time.monotonic() - start, **record, "provenance": origin}
