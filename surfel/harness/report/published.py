"""The figures of the paper and of its release, for the tables whose runs share their data and protocol."""

from dataclasses import dataclass

import pandas as pd

from surfel.harness.plan.groups import REPORTS
from surfel.harness.store.layout import Layout

PAPER, RELEASE = "arxiv_2403.17888v3", "official_readme_1920a23"
SOURCES = {PAPER: "arXiv 2403.17888v3", RELEASE: "the README of the authors' release, at commit 1920a23"}
_FULL_TABLE = {"dtu": "tab1", "tnt": "tab2", "mipnerf360": "tab9", "nerf_synthetic": "tab7"}  # lists every scene


@dataclass(frozen=True)
class Quotation:
    name: str
    source: str
    after: str | None  # our row that it stands under; None for a method that we did not run
    values: dict[tuple[str, str], str]  # as printed, by scene or mean, and by the published metric


def quotations(layout: Layout, scenes: list[str]) -> list[Quotation]:
    """A mean is quoted only if the sweep has exactly the scenes that it is over."""
    if layout.published is None:
        return []
    figures = pd.read_csv(REPORTS / "published.csv", dtype=str)
    table = figures[figures["table"] == layout.published]
    if table.empty:
        return []
    dataset = table["dataset"].iloc[0]
    everything = set(figures.loc[figures["table"] == _FULL_TABLE[dataset], "scene"]) - {"mean"}
    columns = [*scenes, *(name for name, group in layout.groups.items() if set(group) <= set(scenes))]
    columns += ["mean"] * (set(scenes) == everything)

    ours = {method: row for row, method in layout.published_rows.items()}
    release = figures[(figures["source"] == RELEASE) & (figures["dataset"] == dataset)]
    parts = [
        (f"paper: {method}", PAPER, ours.get(method), part) for method, part in table.groupby("method", sort=False)
    ]
    parts += [("release", RELEASE, layout.release_row, release)] * (layout.release_row is not None)
    found = [
        Quotation(
            name,
            SOURCES[source],
            after,
            {(x.scene, x.metric): x.value for x in part.itertuples() if x.scene in columns},
        )
        for name, source, after, part in parts
    ]
    return [quotation for quotation in found if quotation.values]
