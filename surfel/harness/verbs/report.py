"""Rebuild each sweep's tables (Markdown, CSV, LaTeX) from its result files, and its page of figures."""

import argparse
from pathlib import Path

from surfel.errors import SurfelError
from surfel.harness.verbs.options import add_plugins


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
    add_plugins(parser)
    options = parser.parse_args(arguments)

    from surfel.harness.report.archive import archive
    from surfel.harness.report.build import save_report
    from surfel.harness.store.sweep import Sweep

    folders = _folders([Path(text.removeprefix("out=")).expanduser() for text in options.folders])
    if options.archive and len(folders) != 1:
        raise SurfelError(f"--archive takes one sweep, not {len(folders)}.")
    faults = []
    for folder in folders:
        try:
            sweep = Sweep.load(folder)
            sweep = archive(sweep, options.archive.expanduser()) if options.archive else sweep
            report = save_report(sweep, not options.no_page, options.general, options.plugins)
        except SurfelError as error:  # one sweep's fault should not leave the others' reports stale
            faults.append(str(error))
            continue
        shown = [table.text() for table in (report.summary, report.changes, report.unfinished) if table.lines]
        print(sweep.layout.title or sweep.folder.name, *shown, sep="\n\n", end="\n\n")
        print(f"Its tables are {', '.join(file.name for file in report.files)} in {sweep.folder}")
        print(f"Its page is {report.page}\n" if report.page else "")
    if faults:
        raise SurfelError("\n".join(faults))


def _folders(given: list[Path]) -> list[Path]:
    from surfel.harness.store.sweep import sweep_folders

    found = {place: sweep_folders(place) for place in given or [Path("runs"), Path("reports")]}
    if empty := [place for place in given if not found[place]]:
        raise SurfelError(f"There are no results in {empty[0].absolute()}.")
    if not any(found.values()):
        raise SurfelError("There are no results in runs/ or reports/. Name the folder that holds them.")
    return [folder for folders in found.values() for folder in folders]
