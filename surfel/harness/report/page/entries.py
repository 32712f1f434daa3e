"""What the page knows and says of each run."""

import textwrap
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from surfel.harness.report.analysis import Analysis
from surfel.harness.report.page.section import Section
from surfel.harness.report.page.style import row_colors
from surfel.harness.store.result import CURVES, FILE, MESH, MODEL, Result
from surfel.harness.store.sweep import MANIFEST, Sweep

MAX_VALUE = 160  # characters; a list of uncommitted files can be long, and every run repeats it


@dataclass(frozen=True)
class Entry:
    folder: Path
    row: str
    scene: str
    seed: int
    status: str
    overrides: list[str]
    files: list[str]  # those that exist
    result: Result | None

    @property
    def facts(self) -> dict[str, str]:
        facts = {"Folder": self.folder.name, "Overrides": " ".join(self.overrides)}
        if result := self.result:
            provenance = {key: value for key, value in result.provenance.items() if key not in ("overrides", "seed")}
            stages = provenance.pop("stages", {})
            facts |= {
                "Reason": result.reason or "",
                "Metrics": _pairs(result.metrics | {"surfels": result.surfels}),
                "Seconds": _pairs(result.seconds),
                "Provenance": _pairs(provenance),
            }
            for name, stage in stages.items():
                differences = {key: value for key, value in stage.items() if value != provenance.get(key)}
                facts[f"… but for {name}"] = _pairs(differences)
        return {heading: text for heading, text in facts.items() if text}


def read_entries(analysis: Analysis) -> list[Entry]:
    planned = Sweep.load(analysis.folder).runs if (analysis.folder / MANIFEST).exists() else []
    planned_overrides = {run.folder.name: run.overrides for run in planned}
    entries = []
    for run in analysis.runs.itertuples():
        folder = analysis.folder / run.name
        result = Result.load(folder)
        overrides = (result and result.provenance.get("overrides")) or planned_overrides.get(run.name, [])
        files = [name for name in (FILE, "log.txt", CURVES, MODEL, MESH) if (folder / name).is_file()]
        entries.append(Entry(folder, run.row, run.scene, run.seed, run.status, overrides, files, result))
    return entries


def by_scene_and_row(
    analysis: Analysis, entries: list[Entry], section: Section, most_scenes: int, most_rows: int
) -> dict[str, dict[str, list[Entry]]]:
    """As many of `entries` as a figure has room for. A row that lacks a scene is absent from it."""
    present = {entry.row for entry in entries}
    rows = section.capped((row for row in row_colors(analysis) if row in present), most_rows, "rows")
    entries = sorted((entry for entry in entries if entry.row in rows), key=lambda entry: rows.index(entry.row))
    scenes = section.capped(sorted({e.scene for e in entries}, key=analysis.scenes.index), most_scenes, "scenes")
    groups: dict[str, dict[str, list[Entry]]] = {scene: {} for scene in scenes}
    for entry in entries:
        if entry.scene in groups:
            groups[entry.scene].setdefault(entry.row, []).append(entry)
    return groups


def _pairs(values: dict[str, Any]) -> str:
    return " · ".join(f"{key} {_text(value)}" for key, value in values.items() if value not in (None, []))


def _text(value: Any) -> str:
    if isinstance(value, dict):
        return ", ".join(f"{key} {inner}" for key, inner in value.items())
    if isinstance(value, list):
        return textwrap.shorten(", ".join(map(str, value)), MAX_VALUE, placeholder=" …")
    return f"{value:.5g}" if isinstance(value, float) else str(value)
