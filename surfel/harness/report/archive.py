"""Keeps a sweep's result files, without its models and meshes and without the paths in its settings."""

import shutil
from dataclasses import replace
from pathlib import Path
from typing import Any

from surfel.errors import SurfelError
from surfel.harness.plan.overrides import PATH_KEYS
from surfel.harness.store.stage import Stage
from surfel.harness.store.sweep import Sweep


def archive(sweep: Sweep, folder: Path) -> None:
    if folder.exists():
        raise SurfelError(f"{folder} exists. Remove it first, or choose another folder.")
    copies = []
    for run in sweep.runs:
        stages = {
            name: Stage(folder.parent / stage.folder.relative_to(sweep.folder.parent))
            for name, stage in run.stages.items()
        }
        copy = replace(
            run,
            folder=folder / run.folder.name,
            stages=stages,
            config=_portable(run.config),
            overrides=_pathless(run.overrides),
        )
        copies.append(copy)
        if result := run.result():
            provenance = result.provenance | {"overrides": copy.overrides}
            replace(result, config=_portable(result.config), provenance=provenance).save(copy.folder)
            if (run.folder / "curves.csv").exists():
                shutil.copyfile(run.folder / "curves.csv", copy.folder / "curves.csv")
    Sweep(folder, copies, sweep.layout).save()


def _portable(config: dict[str, Any]) -> dict[str, Any]:
    return config | {
        "plugins": config["plugins"] and Path(config["plugins"]).name,
        "data": config["data"] | {key: (path := config["data"][key]) and Path(path).name for key in ("root", "truth")},
    }


def _pathless(overrides: list[str]) -> list[str]:
    return [override for override in overrides if override.partition("=")[0] not in (*PATH_KEYS, "sweep")]
