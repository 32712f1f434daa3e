"""What the page says of a run, and of the values behind a mean."""

import json
import textwrap
from pathlib import Path
from typing import Any

from surfel.harness.report.analysis import Analysis
from surfel.harness.report.formats import Cell
from surfel.harness.report.table import scene_of
from surfel.harness.store.differences import differences, flat
from surfel.harness.store.metrics import figures
from surfel.harness.store.result import Result
from surfel.harness.store.sweep import Run

MAX_VALUE = 160  # characters; a list of uncommitted files can be long, and every run repeats it


def facts(run: Run, result: Result | None, folder: Path) -> dict[str, str]:
    """`folder` is the page's. A run of another sweep is named with its sweep."""
    sweep = f"{run.folder.parent.name}/" * (run.folder.parent != folder)
    found = {"Folder": sweep + run.folder.name, "Overrides": " ".join(run.overrides)}
    if result:
        found |= {"Reason": result.reason or "", "Metrics": _text(result.metrics | {"surfels": result.surfels})}
        found |= {"Seconds": _text(result.seconds)}
    return {heading: text for heading, text in found.items() if text}


def provenance(result: Result | None) -> dict[str, str]:
    common = {key: x for key, x in (result.provenance if result else {}).items() if key not in ("overrides", "seed")}
    stages = common.pop("stages", {})
    found = {"Provenance": _text(common)}
    for name, stage in stages.items():
        found[f"… but for {name}"] = _text({key: x for key, x in stage.items() if x != common.get(key)})
    return {heading: text for heading, text in found.items() if text}


def settings(analysis: Analysis, run: Run) -> list[list[tuple[str, bool]]]:
    """A line for each group. Each setting is as one would type it, with whether the baseline has another value."""
    theirs = analysis.runs(analysis.baselines[run.row], [scene_of(run)]) if run.row in analysis.rows else []
    changed = differences(theirs[0].config, run.config).keys() - {"seed"} if theirs else set()
    groups: dict[str, list[tuple[str, bool]]] = {}
    for key, value in flat(run.config).items():
        text = value if isinstance(value, str) else json.dumps(value, separators=(",", ":"))
        groups.setdefault(key.rpartition(".")[0].partition(".")[0], []).append((f"{key}={text}", key in changed))
    return list(groups.values())


def seed_table(analysis: Analysis, cell: Cell) -> tuple[list[str], list[list[str]]]:
    """A heading, and a line for each seed: its value on each of the mean's scenes, and their mean."""

    def text(value: float | None) -> str:
        return "-" if value is None else format(value, analysis.metrics[cell.metric].form)

    values: dict[int, dict[str, float | None]] = {}
    for run in cell.runs:
        value = figures(analysis.results[run]).get(cell.metric)
        values.setdefault(run.config.get("seed", 0), {})[scene_of(run)] = value
    scenes = list(dict.fromkeys(map(scene_of, cell.runs)))
    is_file = cell.runs[0].row in analysis.files
    has_mean, lines = len(scenes) > 1, []
    for seed, own in sorted(values.items()):
        mean = cell.value if is_file else cell.seeds.get(seed)
        numbers = [own.get(scene) for scene in scenes] + [mean] * has_mean
        lines.append(["none" if is_file else str(seed), *map(text, numbers)])
    return ["Seed", *scenes] + ["mean"] * has_mean, lines


def seed_of(analysis: Analysis, run: Run) -> str:
    return "a file" if run.row in analysis.files else f"seed {run.config.get('seed', '?')}"


def _text(value: Any, separator: str = " · ") -> str:
    if isinstance(value, dict):
        return separator.join(f"{key} {_text(x, ', ')}" for key, x in value.items() if x not in (None, [], {}))
    if isinstance(value, list):
        return textwrap.shorten(", ".join(map(str, value)), MAX_VALUE, placeholder=" …")
    return f"{value:.5g}" if isinstance(value, float) else str(value)
