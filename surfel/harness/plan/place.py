"""Checks a plan against the disk, and finds its runs' places in the store. Nothing is written there."""

import logging
from collections import Counter
from importlib.util import find_spec
from pathlib import Path

from surfel.digest import digest
from surfel.errors import SurfelError
from surfel.harness.config import Launch, plain
from surfel.harness.datasets import has_test_views
from surfel.harness.effective import effective_settings
from surfel.harness.plan.compose import Run
from surfel.harness.store.layout import Layout
from surfel.harness.store.stage import Store, inputs_of
from surfel.harness.store.sweep import Run as SweepRun
from surfel.harness.store.sweep import Sweep, file_name

logger = logging.getLogger(__name__)


def place(runs: list[Run], launch: Launch, layout: Layout) -> Sweep:
    """The sweep's folder is named by its content: the same runs, in any order, come back to it."""
    store = Store(launch.out)
    _check_data(runs, store)
    _warn_of_idle_losses(runs)
    names = [file_name(",".join(f"{key}={value}" for key, value in sorted(run.axes.items())) or "run") for run in runs]
    stages = [store.stages(run.settings, launch.older_code == "accept") for run in runs]
    older = [[name for name, stage in own.items() if stage.folder.name != store.code(name)] for own in stages]
    paths = [[str(stage.folder.relative_to(store.folder)) for stage in own.values()] for own in stages]

    data = runs[0].settings.data
    swept = sorted(key for key in runs[0].axes if key not in ("seed", "data.scene"))
    title = (
        Path(launch.sweep).stem
        if launch.sweep
        else "-".join(swept) or (data.kind if len(runs) > 1 else data.folder.name)
    )
    folder = launch.out / file_name(f"{title.lower()[:40]}-{digest(sorted(zip(names, paths, older, strict=True)))[:8]}")
    placed = [
        SweepRun(
            folder / name, run.axes, list(run.overrides), plain(run.settings), own,
            {stage: store.input_digest(stage, *inputs_of(run.settings)) for stage in own}, older_code,
        )
        for run, name, own, older_code in zip(runs, names, stages, older, strict=True)
    ]  # fmt: skip
    return Sweep(folder, placed, layout)


def check_tools(sweep: Sweep, fetch: bool) -> None:
    """Finds now what a later stage would miss, and fetches LPIPS's weights while there is a network."""

    def needing(stage: str) -> list[SweepRun]:
        return [run for run in sweep.runs if stage in run.stages and not run.stages[stage].is_done()]

    if needing("mesh") and not find_spec("open3d"):
        raise SurfelError("Meshing needs Open3D, which is not installed. until=train does without it.")
    if fetch and any(
        data.lpips and has_test_views(data) for data in {run.settings.data for run in needing("evaluate")}
    ):
        from surfel.metrics.lpips import fetch_weights

        try:
            fetch_weights()
        except SurfelError as error:
            raise SurfelError(f"{error} data.lpips=false does without it.") from error


def describe_work(sweep: Sweep) -> str:
    """What a launch would compute for each run, and what it would reuse."""
    lines, planned, totals = [], set(), Counter[str]()
    for run in sweep.runs:
        words = []
        for name, stage in run.stages.items():
            reused = stage.is_done() or stage in planned
            planned.add(stage)
            totals["reused" if reused else name] += 1
            words.append(f"reuse {name}" if reused else f"resume {name}" if stage.checkpoint.exists() else name)
        lines.append(f"{run.label}: {', '.join(words)}")
    counts = ", ".join(f"{totals[name]} to {name}" for name in ("train", "mesh", "score"))
    return "\n".join([*lines, f"{len(sweep.runs)} runs: {counts}; {totals['reused']} stages reused. In {sweep.folder}"])


def _check_data(runs: list[Run], store: Store) -> None:
    """One error for all the scenes."""
    faults = []
    for stage, inputs in dict.fromkeys(
        (stage, inputs_of(run.settings)) for run in runs for stage in effective_settings(run.settings)
    ):
        try:
            store.input_digest(stage, *inputs)
        except SurfelError as error:
            faults.append(str(error))
    if faults:
        raise SurfelError("\n".join(dict.fromkeys(faults)))


def _warn_of_idle_losses(runs: list[Run]) -> None:
    warnings = set()
    for run in runs:
        for name, loss in run.settings.loss.items():
            if loss.weight and loss.after + 1 >= run.settings.train.iterations:
                warnings.add(f"Training stops before loss.{name}.after, so that loss will have no effect.")
        for name in ("dist", "normal"):
            term = getattr(run.settings, name)
            if term.weight and getattr(run.settings.warmup, name) + 1 >= run.settings.train.iterations:
                warnings.add(f"Training stops before warmup.{name} is over, so that loss will have no effect.")
            if term.form != "none" and not term.weight and f"{name}={term.form}" in run.overrides:
                warnings.add(
                    f"{name}={term.form} has weight 0 under this data and recipe. Set {name}.weight to use it."
                )
    for warning in sorted(warnings):
        logger.warning(warning)
