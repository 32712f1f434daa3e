"""List what the store holds that no sweep uses. With --delete, free it."""

import argparse
from pathlib import Path

from surfel.harness.store.garbage import collect


def main(arguments: list[str]) -> None:
    parser = argparse.ArgumentParser(description=__doc__, epilog="To free a sweep's stages, first delete its folder.")
    parser.add_argument("folder", nargs="?", default="runs", metavar="[out=]FOLDER", help="by default runs")
    parser.add_argument("--delete", action="store_true", help="delete what is listed")
    options = parser.parse_args(arguments)

    found = collect(Path(options.folder.removeprefix("out=")).expanduser(), options.delete)
    for folder, size in found.items():
        print(f"{size / 1e6:10.1f} MB  {folder}")
    outcome = "freed" if options.delete else "can be freed with --delete"
    print(f"{sum(found.values()) / 1e6:.1f} MB {outcome}." if found else "The sweeps use all that the store holds.")
