"""Puts a file from anywhere through the stages that our own runs end with."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from surfel.digest import data_digest, digest, file_digest
from surfel.errors import SurfelError
from surfel.harness.config import Launch, plain
from surfel.harness.datasets import ground_truth, prepare_scenes, scene_files
from surfel.harness.launch.provenance import checkout_state
from surfel.harness.launch.worker import timed
from surfel.harness.plan.compose import Run
from surfel.harness.report.table import save_table
from surfel.harness.stages import score
from surfel.harness.store.code import stage_code
from surfel.harness.store.layout import Layout
from surfel.harness.store.result import Result
from surfel.harness.store.sweep import Run as SweepRun
from surfel.harness.store.sweep import Sweep, file_name


def score_file(file: Path, is_mesh: bool, runs: list[Run], launch: Launch) -> None:
    """Several runs score it in several ways, as with data.sampling=release,benchmark."""
    if launch.dry_run or launch.cluster.kind != "local" or launch.tracker.kind != "none":
        raise SurfelError("`score` runs here and now: it takes no dry_run, cluster or tracker.")
    if not is_mesh:
        prepare_scenes(run.settings.data for run in runs)
    names = ["score"] if is_mesh else ["evaluate", "mesh", "score"]
    inputs = [
        data_digest(
            [*([] if is_mesh else scene_files(data)), *(ground_truth(data).files() if is_mesh or data.protocol else [])]
        )
        for data in (run.settings.data for run in runs)
    ]
    origin = {**checkout_state(), "file": str(file), "file_sha256": file_digest(file)}
    identity = [origin["file_sha256"], inputs, [plain(run.settings) for run in runs], list(map(stage_code, names))]
    folder = launch.out / file_name(f"score-{file.stem.lower()[:40]}-{digest(identity)[:8]}")

    rows = []
    for run in runs:
        own = folder / file_name(run.label.replace(" ", ",") or "run")
        result = Result(status="done", axes=run.axes, config=plain(run.settings), protocol=run.settings.data.protocol)
        for name, compute in _stages(file, is_mesh, run, own).items():
            result.add_stage(name, timed(compute) | {"provenance": origin | {"code": stage_code(name)}})
        result.save(own)
        rows.append(SweepRun(own, run.axes, [], result.config, {}, {}, []))
    table = save_table(Sweep(folder, rows, Layout()))
    print(f"{table.text()}\n\nThe files are in {folder}")


def _stages(file: Path, is_mesh: bool, run: Run, folder: Path) -> dict[str, Callable[[], dict[str, Any]]]:
    stages: dict[str, Callable[[], dict[str, Any]]] = {}
    mesh_file = file if is_mesh else folder / "mesh.ply"
    if not is_mesh:
        from surfel.harness.stages import evaluate, mesh  # torch and Open3D
        from surfel.harness.stages.inputs import Inputs

        inputs = Inputs(run.settings, file, mesh_file)
        stages["evaluate"] = lambda: evaluate.compute(inputs) | {"surfels": len(inputs.surfels)}
        stages["mesh"] = partial(mesh.compute, inputs)
    if run.settings.data.protocol:
        stages["score"] = partial(score.compute, run.settings.data, mesh_file, folder / "errors.ply")
    return stages
