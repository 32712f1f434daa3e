"""Carries out planned runs, one after another, in a new folder."""

import itertools
import logging
import re
from datetime import datetime
from importlib.util import find_spec
from pathlib import Path

from surfel.backend import choose_device
from surfel.errors import SurfelError
from surfel.harness.compose import Run
from surfel.harness.datasets import prepare
from surfel.harness.provenance import peak_memory_mb, provenance
from surfel.harness.result import Result
from surfel.harness.stages import run_stages
from surfel.harness.table import Table

logger = logging.getLogger(__name__)


def run_sweep(runs: list[Run]) -> None:
    _check(runs)
    folder = _new_folder(runs[0].settings.out)
    results = []
    for number, run in enumerate(runs, 1):
        logger.info("Run %d of %d %s", number, len(runs), run.label)
        name = re.sub(r"[^\w=.-]", "_", f"{number}-{run.label}".rstrip("-"))[:60]
        results.append(_attempt(run, folder / name))
        Table(results).save(folder)
    failures = [(run, result) for run, result in zip(runs, results, strict=True) if result.status == "failed"]
    if len(runs) == 1 and failures:
        raise SurfelError(results[0].reason)
    print(f"\n{Table(results).text()}\n\nThe table and each run's files are in {folder}")
    if failures:
        reasons = [f"  {run.label}: {result.reason}" for run, result in failures]
        raise SurfelError("\n".join([f"{len(failures)} of {len(runs)} runs failed.", *reasons]))


def _check(runs: list[Run]) -> None:
    """Finds, before any training, what would stop a later run."""
    settings = [run.settings for run in runs]
    for device in {each.device for each in settings}:
        choose_device(device)
    if any(each.until != "train" for each in settings) and not find_spec("open3d"):
        raise SurfelError("Meshing needs Open3D, which is not installed. until=train does without it.")
    for data, for_scoring in dict.fromkeys((each.data, each.until == "score") for each in settings):
        prepare(data, for_scoring)
    late = {
        name
        for each in settings
        for name in ("dist", "normal")
        if getattr(each, name).weight and getattr(each.warmup, name) + 1 >= each.train.iterations
    }
    for name in sorted(late):
        logger.warning("Training stops before warmup.%s is over, so the %s loss will have no effect.", name, name)


def _new_folder(out: Path) -> Path:
    """Never one that exists, so that no result is overwritten."""
    stamp = datetime.now().strftime("%Y-%m-%d_%H-%M-%S")
    out.mkdir(parents=True, exist_ok=True)
    for attempt in itertools.count(1):
        folder = out / (stamp if attempt == 1 else f"{stamp}_{attempt}")
        try:
            folder.mkdir()
        except FileExistsError:
            continue
        break
    return folder


def _attempt(run: Run, folder: Path) -> Result:
    """One run's failure does not stop the others."""
    origin = provenance(choose_device(run.settings.device)) | {"overrides": list(run.overrides)}
    result = Result(axes=run.axes, config=run.settings.plain(), provenance=origin, reason="It was interrupted.")
    try:
        run_stages(run.settings, folder, result)
        result.status, result.reason = "done", None
    except (SurfelError, OSError) as error:
        result.reason = str(error)
    except Exception as error:
        logger.exception("This is a fault in surfel:")
        result.reason = f"{type(error).__name__}: {error}"
    finally:
        if result.status == "failed":
            result.metrics = {}
        result.provenance["peak_memory_mb"] = peak_memory_mb()
        result.save(folder)
    return result
