"""The figures of the paper and of its release, for the tables whose runs share their data and protocol."""

import csv
from dataclasses import dataclass, field

from surfel.config.folders import REPORTS
from surfel.harness.store.differences import flat
from surfel.harness.store.layout import Layout
from surfel.harness.store.sweep import Run

PAPER, RELEASE, RELEASE_COMMIT = "arXiv 2403.17888v3", "the README of the authors' release", "1920a23"
_FULL_TABLE = {"dtu": "tab1", "tnt": "tab2", "mipnerf360": "tab9", "nerf_synthetic": "tab7"}  # lists every scene


@dataclass(frozen=True)
class Quotation:
    name: str
    source: str
    after: str | None  # our row that it stands under; None for a method that we did not run
    note: str | None = None  # how its protocol differs from that row's
    values: dict[tuple[str, str], str] = field(default_factory=dict)  # as printed, by scene or mean, and by metric


def departures(layout: Layout, runs: list[Run]) -> list[str]:
    """The keys that leave the paper's protocol. Its table 5 is at 15k steps, and some stored sweeps of it at 30k."""
    other = layout.published == "tab5" and any(flat(run.config).get("train.iterations") != 15_000 for run in runs)
    return ["schedule"] if other else layout.unpublished_because


def quotations(layout: Layout, scenes: list[str]) -> list[Quotation]:
    """A mean is quoted only if the sweep has exactly the scenes that it is over."""
    figures = list(csv.DictReader((REPORTS / "published.csv").read_text().splitlines()))
    if not (table := [x for x in figures if x["table"] == layout.published]):
        return []
    dataset, ours = table[0]["dataset"], {method: row for row, method in layout.published_rows.items()}
    everything = {x["scene"] for x in figures if x["table"] == _FULL_TABLE[dataset]} - {"mean"}
    columns = [*scenes, *(name for name, group in layout.groups.items() if set(group) <= set(scenes))]
    columns += ["mean"] * (set(scenes) == everything)
    release = [x for x in figures if x["table"] == f"readme_{dataset}" and layout.release_row]
    found: dict[str, Quotation] = {}
    for x in (x for x in table + release if x["scene"] in columns):
        row = ours.get(x["method"])
        new = Quotation(f"paper: {x['method']}", PAPER, row, layout.published_notes.get(row or ""))
        new = Quotation("release", RELEASE, layout.release_row) if x in release else new
        found.setdefault(new.name, new).values[x["scene"], x["metric"]] = x["value"]
    return list(found.values())
