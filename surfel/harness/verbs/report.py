"""Rebuild each sweep's tables (Markdown, CSV, LaTeX) from its result files, and its page of figures."""

import argparse
from pathlib import Path

from surfel.errors import SurfelError


def main(arguments: list[str]) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "folders",
        nargs="*",
        metavar="[out=]FOLDER",
        help="a sweep's, or one that holds sweeps; by default runs and reports",
    )
    parser.add_argument("--general", action="store_true", help="give verdicts about scenes in general, not these ones")
    parser.add_argument("--no-page", action="store_true", help="write only the tables")
    parser.add_argument("--archive", type=Path, metavar="NEW", help="copy one sweep's results there, and report there")
    options = parser.parse_args(arguments)

    from surfel.harness.report.analysis import Analysis
    from surfel.harness.report.archive import archive
    from surfel.harness.report.formats import as_text, save_tables
    from surfel.harness.report.tables import tables
    from surfel.harness.store.sweep import Sweep

    folders = _sweep_folders([Path(text.removeprefix("out=")).expanduser() for text in options.folders])
    if options.archive:
        if len(folders) != 1:
            raise SurfelError(f"--archive takes one sweep, not {len(folders)}.")
        archive(Sweep.load(folders[0]), options.archive)
        folders = [options.archive]
    for folder in folders:
        analysis = Analysis(folder.absolute(), "scenes in general" if options.general else None)
        save_tables(analysis)
        summary, *others = tables(analysis)
        shown = [summary, *(others[-1:] if (analysis.runs["status"] != "done").any() else [])]
        print(analysis.title, *map(as_text, shown), f"Its tables are report.md, .csv and .tex in {folder}", sep="\n\n")
        if not options.no_page:
            from surfel.harness.report.page.build import save_page

            print(f"Its page is {save_page(analysis)}")
        print()


def _sweep_folders(given: list[Path]) -> list[Path]:
    found = []
    for place in given or [Path("runs"), Path("reports")]:
        files = [*place.glob("sweep.json"), *place.glob("*/sweep.json")]
        runs = [*place.glob("*/result.json"), *place.glob("*/*/result.json")]
        folders = {file.parent for file in files} | {file.parents[1] for file in runs}
        if given and not folders:
            raise SurfelError(f"There are no results in {place.absolute()}.")
        found += sorted(folders)
    if not found:
        raise SurfelError("There are no results in runs/ or reports/. Name the folder that holds them.")
    return found
