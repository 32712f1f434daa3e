"""Show how many runs of each sweep are done, running, queued, stopped and failed, and why each failure failed."""

import argparse
import sys
from pathlib import Path

from surfel.errors import SurfelError


def main(arguments: list[str]) -> None:
    parser = argparse.ArgumentParser(description=__doc__, epilog="It exits with 1 if a run that it shows has failed.")
    parser.add_argument("folder", nargs="?", default="runs", metavar="[out=]FOLDER", help="all sweeps', or one sweep's")
    parser.add_argument("-a", "--all", action="store_true", help="list every run")
    options = parser.parse_args(arguments)

    from surfel.harness.store.state import failures, remarks, states, summary
    from surfel.harness.store.sweep import MANIFEST, Sweep

    folder = Path(options.folder.removeprefix("out=")).expanduser()
    manifests = sorted([*folder.glob(MANIFEST), *folder.glob(f"*/{MANIFEST}")], key=lambda file: file.stat().st_mtime)
    if not manifests:
        raise SurfelError(f"There is no sweep in {folder.absolute()}.")
    failed = False
    for manifest in manifests:
        found = states(Sweep.load(manifest.parent))
        listed = [
            f"  {run.label}: {state.kind}" for run, state in found.items() if options.all and state.kind != "failed"
        ]
        print(f"{manifest.parent}: {summary(found)}", *listed, *remarks(found), *failures(found), sep="\n")
        failed |= bool(failures(found))
    sys.exit(failed)
