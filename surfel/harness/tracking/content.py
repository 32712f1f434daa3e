"""What W&B is shown of a run, read from its local files."""

import csv
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from surfel.config.schema import as_typed
from surfel.harness.store.result import Result
from surfel.harness.store.sweep import Run, Sweep
from surfel.settings import Data, Settings

PREVIEWS = ("render", "depth", "normal")


def config_key(axis: str) -> str:
    """W&B reads a dot as nesting, and `dist.weight` cannot lie inside the text `dist`."""
    return axis.replace(".", "/")


def sweep_keys(sweep: Sweep) -> dict[str, str]:
    """The second is the dashboard's: wandb-workspaces rewrites the key `sweep`, and cannot take an = in a name."""
    return {"sweep": sweep.folder.name, "sweep_name": sweep.folder.name.replace("=", "_")}


def config(run: Run) -> dict[str, Any]:
    """The main axes are there even when they are not swept, so that runs of several sweeps can be grouped."""
    settings = run.settings
    return {
        "recipe": settings.recipe,
        "data": settings.data.kind,
        "scene": settings.data.folder.name,
        "primitive": "flat"
        if (settings.train.primitive, settings.raster.projection) == ("surfel", "affine")
        else settings.train.primitive,
        "dist": settings.dist.form if settings.dist.weight else "none",
        "depth": settings.depth.kind,
        "ndc": f"far{settings.ndc.far:g}",
        "warmup": _warmup(settings),
        "normal": _normal(settings),
        "mesh": settings.mesh.method,
        "strategy": settings.strategy.name,
        **{config_key(axis): value for axis, value in run.axes.items()},
        "seed": settings.seed,
        "settings": as_typed(run.config),
    }


def _warmup(settings: Settings) -> str:
    """The option that has these steps, or else the steps."""
    schedule, steps = settings.schedule, (settings.warmup.dist, settings.warmup.normal)
    options = {
        (schedule.early_warmup,) * 2: "early",
        (schedule.dist_warmup, schedule.normal_warmup): "code",
        (0, 0): "none",
    }
    return options.get(steps, "{}/{}".format(*steps))


def _normal(settings: Settings) -> str:
    form, weight = settings.normal.form, settings.normal.weight
    strong = "strong" if form == "code" else "strong_paper"
    options = {(form, 4 * Data.normal_weight): strong, (form, Data.normal_weight): form, (form, 0): "none"}
    return options.get((form, weight), f"{form} at {weight:g}")


def curves(run: Run) -> Iterator[tuple[int, dict[str, float]]]:
    # A run that has ended has its own copy, which outlives the store.
    live = next(iter(run.stages.values())).folder / "curves.csv"
    text = run.curves() or (live.read_text() if live.exists() else "")
    for row in csv.DictReader(text.splitlines()):
        yield int(row.pop("step")), {f"train/{name}": float(value) for name, value in row.items() if value}


def previews(run: Run, step: int) -> dict[str, Path]:
    """Training writes them before the row of their step, so none comes too late."""
    files = {f"preview/{name}": run.stages["train"].folder / f"previews/{name}-{step:06}.jpg" for name in PREVIEWS}
    return {key: file for key, file in files.items() if file.exists()}


def figures(result: Result) -> dict[str, float | None]:
    seconds = {f"seconds/{stage}": value for stage, value in result.seconds.items()}
    return {**result.metrics, "surfels": result.surfels, **seconds}
