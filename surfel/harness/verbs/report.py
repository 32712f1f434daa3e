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
    parser.add_argument("--plugins", type=Path, metavar="FOLDER", help="your parts, if the pictures need their code")
    options = parser.parse_args(arguments)

    from surfel.harness.report.archive import archive
    from surfel.harness.report.build import save_report
    from surfel.harness.store.sweep import Sweep

    plugins = options.plugins and options.plugins.expanduser().absolute()
    if plugins and not plugins.is_dir():
        raise SurfelError(f"There is no plugins folder {plugins}.")
    folders = sweep_folders([Path(text.removeprefix("out=")).expanduser() for text in options.folders])
    if options.archive and len(folders) != 1:
        raise SurfelError(f"--archive takes one sweep, not {len(folders)}.")
    faults = []
    for folder in folders:
        try:
            sweep = Sweep.load(folder)
            sweep = archive(sweep, options.archive.expanduser()) if options.archive else sweep
            report = save_report(sweep, not options.no_page, options.general, plugins)
        except SurfelError as error:  # one sweep's fault should not leave the others' reports stale
            faults.append(str(error))
            continue
        shown = [table.text() for table in (report.summary, report.changes, report.unfinished) if table.lines]
        print(sweep.layout.title or sweep.folder.name, *shown, sep="\n\n", end="\n\n")
        print(f"Its tables are {', '.join(file.name for file in report.files)} in {sweep.folder}")
        print(f"Its page is {report.page}\n" if report.page else "")
    if faults:
        raise SurfelError("\n".join(faults))


def sweep_folders(given: list[Path]) -> list[Path]:
    """The folders of the sweeps, and of the copied runs, that are in these places or are these places."""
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
