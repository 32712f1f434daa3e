"""Rebuild each sweep's tables (Markdown, CSV, LaTeX) from its result files, and its page of figures."""

import argparse
from pathlib import Path
from typing import Any

from surfel.errors import SurfelError
from surfel.harness.verbs.options import add_plugins


def main(arguments: list[str]) -> None:
    options = _parser().parse_intermixed_args(arguments)

    from surfel.harness.store.sweep import all_sweep_folders, sweep_folders

    places = [Path(text.removeprefix("out=")).expanduser() for text in options.folders]
    folders = all_sweep_folders(places or [place for place in (Path("runs"), Path("reports")) if sweep_folders(place)])
    if not folders:
        raise SurfelError("There are no results in runs/ or reports/. Name the folder that holds them.")
    if options.into and options.into.resolve() in sweep_folders(options.into.resolve()):
        raise SurfelError(f"{options.into} is a sweep's folder, whose own report --into would replace.")
    faults = []
    for together in [folders] if options.into or options.archive else [[folder] for folder in folders]:
        try:
            _report(together, options)
        except SurfelError as error:  # one sweep's fault should not leave the others' reports stale
            faults.append(str(error))
    if faults:
        raise SurfelError("\n".join(faults))


def _parser() -> argparse.ArgumentParser:
    def folder(text: str) -> Path:
        return Path(text).expanduser().absolute()

    parser = argparse.ArgumentParser(description=__doc__, epilog="Name the folders before the options.")
    parser.add_argument(
        "folders",
        nargs="*",
        metavar="[out=]FOLDER",
        help="a sweep's, or one that holds sweeps; by default runs and reports",
    )
    place = parser.add_mutually_exclusive_group().add_argument
    place("--into", type=folder, metavar="FOLDER", help="write there one report of all the sweeps")
    place("--archive", type=folder, metavar="NEW", help="likewise, and keep their results there in one file")
    parser.add_argument("--general", action="store_true", help="give verdicts about scenes in general, not these ones")
    parser.add_argument("--no-page", action="store_true", help="write only the tables")
    add_plugins(parser)
    choose = parser.add_argument_group("what to show").add_argument
    listed: dict[str, Any] = {"nargs": "+", "action": "extend", "default": [], "metavar": "NAME"}
    choose("--metrics", **listed, help="these alone; the first gets the verdicts")
    choose("--rows", **listed, help="these alone, in this order")
    choose("--scenes", **listed, help="likewise")
    choose("--baseline", default="", metavar="ROW", help="the row that the others are compared with")
    choose("--view", **listed, help="the photos from whose cameras the pictures are taken, by name or number")
    choose("--title", default="", help="of the report, and of each caption")
    choose("--rename", nargs=2, action="append", default=[], metavar=("ROW", "NAME"), help="give a row another name")
    choose("--tex", nargs=2, action="append", default=[], metavar=("ROW", "TEX"), help="give a row a name in LaTeX")
    return parser


def _report(folders: list[Path], options: argparse.Namespace) -> None:
    from surfel.harness.report.archive import archive
    from surfel.harness.report.build import save_report
    from surfel.harness.report.join import joined
    from surfel.harness.report.selection import Selection, selected
    from surfel.harness.store.sweep import Sweep

    sweeps = [Sweep.load(folder) for folder in folders]
    sweep = joined(sweeps, place) if (place := options.into or options.archive) else sweeps[0]
    choice = Selection(
        title=options.title,
        metrics=options.metrics,
        baseline=options.baseline,
        rows=options.rows,
        scenes=options.scenes,
        views=options.view,
        names=dict(options.rename),
        tex_names=dict(options.tex),
    )
    sweep = selected(sweep, choice)
    if options.archive:
        sweep = archive(sweep, options.archive)
    report = save_report(sweep, not options.no_page, options.general, options.plugins, None if place else sweeps[0])
    shown = [x.text() for x in (report.summary, report.effects, report.changes, report.unfinished) if x.lines]
    print(sweep.layout.title or sweep.name, *shown, sep="\n\n", end="\n\n")
    files = dict.fromkeys(file.relative_to(sweep.folder).parts[0] for file in report.files)
    print(f"Its tables are {', '.join(files)} in {sweep.folder}")
    print(f"Its page is {report.page}\n" if report.page else "")
