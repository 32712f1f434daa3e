"""A sweep's result files as one data frame."""

from pathlib import Path
from typing import Any

import pandas as pd

from surfel.errors import SurfelError
from surfel.harness.store.layout import Layout
from surfel.harness.store.metrics import METRICS
from surfel.harness.store.result import FILE, Result
from surfel.harness.store.sweep import MANIFEST, Sweep

REPEATS = ("data.scene", "seed")  # the axes that repeat a row, and make no new one
PLY_BYTES = {"surfel": 244, "gaussian": 248}


def read_runs(folder: Path) -> tuple[pd.DataFrame, Layout]:
    """A line for each planned run: name (its folder), row, scene, seed, status, reason, protocol, code, and metrics.

    Without a manifest the folder's result files are the plan.
    """
    if (folder / MANIFEST).exists():
        sweep = Sweep.load(folder)
        lines, layout = [_line(run.folder, run.axes, run.config, run.result()) for run in sweep.runs], sweep.layout
    else:
        results = {file.parent: Result.load(file.parent) for file in sorted(folder.glob(f"*/{FILE}"))}
        lines = [_line(path, result.axes, result.config, result) for path, result in results.items() if result]
        layout = Layout()
    if not lines:
        raise SurfelError(f"{folder} holds no results.")
    runs = pd.DataFrame(lines)
    if (twice := runs[runs.duplicated(["row", "scene", "seed"])]).size:
        raise SurfelError(f"{folder / twice['name'].iloc[0]} repeats the row, scene and seed of another run.")
    return runs.reindex(columns=[*runs.columns, *(name for name in METRICS if name not in runs)]), layout


def _line(folder: Path, axes: dict[str, str], config: dict[str, Any], result: Result | None) -> dict[str, Any]:
    data = config["data"]
    row = [value if key == "row" else f"{key}={value}" for key, value in axes.items() if key not in REPEATS]
    line = {
        "name": folder.name,
        "row": " ".join(row) or "default",
        "scene": data["scene"] or Path(data["root"]).name,
        "seed": config["seed"],
        "status": result.status if result else "missing",
        "reason": (result and result.reason) or "",
        "protocol": "",
        "code": {},
        "older_code": bool(result and result.provenance.get("older_code")),
    }
    if result is None or result.status != "done":
        return line
    distance = f"{data['tau']:g}" if data["tau"] else f"{data['f1_distance'] or 0:g} mm"
    held_out = f", every {data['holdout']}th view held out" if data["holdout"] else ""
    stages = result.provenance.get("stages", {})
    return line | {
        "protocol": (f"{result.protocol} with F1 within {distance}" if result.protocol else data["kind"]) + held_out,
        "code": {name: stage["code"] for name, stage in stages.items()},
        **result.metrics,
        "surfels": result.surfels,
        "storage_mb": result.surfels and result.surfels * PLY_BYTES[config["train"]["primitive"]] / 1e6,
        "train_minutes": result.seconds["train"] / 60 if "train" in result.seconds else None,
    }
