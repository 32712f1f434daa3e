"""What W&B is shown of a run, read from its local files."""

import csv
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from surfel.harness.store.result import Result
from surfel.harness.store.sweep import Run

PREVIEWS = ("render", "depth", "normal")


def config_key(axis: str) -> str:
    """W&B reads a dot as nesting, and `dist.weight` cannot lie inside the text `dist`."""
    return axis.replace(".", "/")


def config(run: Run) -> dict[str, Any]:
    """The main axes are there even when they are not swept, so that runs of several sweeps can be grouped."""
    settings = run.settings
    return {
        "sweep": run.folder.parent.name,
        "recipe": settings.recipe,
        "data": settings.data.kind,
        "scene": settings.data.folder.name,
        "primitive": settings.train.primitive,
        "dist": settings.dist.form,
        "depth": settings.depth.kind,
        "ndc": f"far{settings.ndc.far:g}",
        "warmup": "code" if settings.warmup.dist or settings.warmup.normal else "none",
        "normal": settings.normal.form,
        "mesh": settings.mesh.method,
        **{config_key(axis): value for axis, value in run.axes.items()},
        "seed": settings.seed,
        "settings": run.config,
    }


def curves(run: Run) -> Iterator[tuple[int, dict[str, float]]]:
    # A run that has ended has its own copy, which outlives the store.
    files = (folder / "curves.csv" for folder in (run.folder, run.stages["train"].folder))
    text = next((file.read_text() for file in files if file.exists()), "")
    for row in csv.DictReader(text.splitlines()):
        yield int(row.pop("step")), {f"train/{name}": float(value) for name, value in row.items() if value}


def previews(run: Run, step: int) -> dict[str, Path]:
    """Training writes them before the row of their step, so none comes too late."""
    files = {f"preview/{name}": run.stages["train"].folder / f"previews/{name}-{step:06}.jpg" for name in PREVIEWS}
    return {key: file for key, file in files.items() if file.exists()}


def figures(result: Result) -> dict[str, float | None]:
    seconds = {f"seconds/{stage}": value for stage, value in result.seconds.items()}
    return {**result.metrics, "surfels": result.surfels, **seconds}
