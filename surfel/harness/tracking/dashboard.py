"""The W&B workspace that shows a sweep, or all the sweeps of a project."""

from typing import Any

import wandb
import wandb_workspaces.reports.v2 as panels
import wandb_workspaces.workspaces as workspaces

from surfel.errors import SurfelError
from surfel.harness.config import Tracker
from surfel.harness.report.table import run_table
from surfel.harness.store.sweep import Sweep
from surfel.harness.tracking import client, content

CURVES = ("loss", "photometric", "distortion", "normal", "surfels")
MAIN_METRICS = ("chamfer", "f1", "psnr_train", "psnr_test")
MAIN_AXES = ("recipe", "dist", "depth", "warmup", "normal", "scene")


def create(sweep: Sweep | None, tracker: Tracker) -> str:
    """Returns its address."""
    assert tracker.project
    settings = client.set_up(online_only=True)
    try:
        entity = tracker.entity or settings.entity or wandb.Api().default_entity
        if not entity:
            raise SurfelError("Your W&B account has no default entity. Name one with --entity.")
        return workspace(sweep, entity, tracker.project).save().url
    except wandb.Error as error:
        raise SurfelError(f"W&B did not save the dashboard: {error}") from error


def workspace(sweep: Sweep | None, entity: str, project: str) -> workspaces.Workspace:
    """Compares along the axes that the sweep varies, by the main metrics that its runs have."""
    swept = dict.fromkeys(key for run in sweep.runs for key in run.axes) if sweep else {}
    columns = run_table(sweep).header if sweep else []
    axes = [content.config_key(axis) for axis in swept if axis != "seed"] or MAIN_AXES
    metrics = [name for name in MAIN_METRICS if name in columns] or MAIN_METRICS
    media = [*(f"preview/{name}" for name in content.PREVIEWS), "mesh"]
    sections: dict[str, list[Any]] = {
        "Curves": [panels.LinePlot(title=name, y=[f"train/{name}"]) for name in CURVES],
        "Images and mesh": [panels.MediaBrowser(title=key, media_keys=[key]) for key in media],
        "Metrics by axis": [
            panels.BarPlot(title=f"{name} by {axis}", metrics=[name], groupby=panels.Config(axis), aggregate=True)
            for name in metrics
            for axis in axes
        ],
        "Table": [panels.WeavePanelSummaryTable(table_name="table")],
    }
    sweep_name = content.sweep_keys(sweep)["sweep_name"] if sweep else None
    return workspaces.Workspace(
        entity=entity,
        project=project,
        name=sweep_name or "All sweeps",
        sections=[workspaces.Section(name=name, panels=shown, is_open=True) for name, shown in sections.items()],
        runset_settings=workspaces.RunsetSettings(
            filters=[workspaces.Config("sweep_name") == sweep_name] if sweep else []
        ),
    )
