"""Writes a sweep's whole report."""

import os
from dataclasses import asdict, dataclass
from hashlib import sha256
from importlib.util import find_spec
from pathlib import Path

from surfel.digest import digest, file_digest
from surfel.harness.report import records, summary
from surfel.harness.report.analysis import Analysis
from surfel.harness.report.formats import Table, as_csv, as_markdown
from surfel.harness.report.outputs import Outputs
from surfel.harness.report.table import save_table
from surfel.harness.store.differences import flat
from surfel.harness.store.result import MESH, MODEL
from surfel.harness.store.sweep import Sweep

RUN_FILES = {"log.txt": 0, MODEL: 2**16, MESH: 2**16}  # with the bytes that tell versions apart


@dataclass(frozen=True)
class Report:
    runs: Table  # as `save_table` returns it
    summary: Table
    effects: Table  # of a grid. This and the next two may have no lines
    changes: Table
    unfinished: Table
    files: list[Path]  # the Markdown, the LaTeX and the CSV, and then those in tables/
    page: Path | None


def save_report(
    sweep: Sweep, page: bool = True, general: bool = False, plugins: Path | None = None, whole: Sweep | None = None
) -> Report:
    """Writes the tables and, with `page`, the page. A page that is up to date is kept, and one that is not never is.

    `general` asks for verdicts about scenes in general. `plugins` is the one folder whose code may be run for pictures.
    If `sweep` is a part that was chosen of `whole`, the table of runs still lists the whole.
    """
    analysis, runs = Analysis(sweep, general), save_table(whole or sweep)
    first, effects = summary.summary(analysis), summary.grid_effects(analysis)
    changes, unfinished = summary.changes(analysis), summary.unfinished(analysis)
    tables = [table for table in (first, effects, changes, *summary.by_scene(analysis), unfinished) if table.lines]
    markdown = [f"# {as_markdown(analysis.title)}\n", *(f"## {as_markdown(x.title)}\n\n{x.markdown()}" for x in tables)]
    texts = {
        "report.md": "\n".join(markdown),
        "report.tex": first.tex,
        "report.csv": as_csv(records.of_means(analysis)),
    }
    texts |= {f"tables/{table.name}.tex": table.tex for table in tables if table.name}
    if effects.lines:
        texts["tables/effects.csv"] = as_csv(records.of_effects(analysis))
    outputs = Outputs(sweep.folder, "report")
    files = [outputs.write(name, text.encode()) for name, text in texts.items()]
    outputs.finish()

    # A page that was drawn with the user's plugins also serves a command that names none.
    fingerprints = [shown := digest([texts, analysis.scope, _inputs(sweep)]), f"{shown} {digest(str(plugins))}"]
    outputs = Outputs(sweep.folder, "page")
    path = next((file for file in outputs.unchanged(fingerprints[bool(plugins)]) if file.suffix == ".html"), None)
    if path is None:
        if page:
            from surfel.harness.report.page.build import save_page  # matplotlib takes a second to import

            path = save_page(analysis, tables, outputs, plugins)
        outputs.finish(fingerprints if page else ())
    return Report(runs, first, effects, changes, unfinished, files, path)


def _inputs(sweep: Sweep) -> list[object]:
    """All that the page shows beside its tables, the code that draws it, and whether its pictures can be drawn."""
    found: list[object] = [asdict(sweep.layout), bool(find_spec("open3d"))]
    found += [file_digest(file) for file in sorted(Path(__file__).parent.glob("page/*.*"))]
    for run in sweep.runs:
        paths = [value for value in flat(run.config).values() if isinstance(value, str) and value.startswith("/")]
        found += [run.folder.name, run.overrides, run.config, [os.access(path, os.R_OK) for path in paths]]
        found += [(result := run.result()) and vars(result), run.curves()]
        for name in (name for name in RUN_FILES if (run.folder / name).is_file()):
            with (run.folder / name).open("rb") as file:
                found += [name, sha256(file.read(RUN_FILES[name])).hexdigest(), RUN_FILES[name] and file.seek(0, 2)]
    return found
