"""Score anybody's mesh, or mesh and score anybody's surfels, and write a cloud coloured by error."""

import argparse
from pathlib import Path

from surfel.errors import SurfelError

SOURCES = ("mesh_file", "surfels_file")


def main(arguments: list[str]) -> None:
    parser = argparse.ArgumentParser(description=__doc__, epilog="The data and mesh keys are those of `run`.")
    parser.add_argument(
        "overrides", nargs="+", metavar="KEY=VALUE", help="mesh_file=PATH or surfels_file=PATH, and more"
    )
    parser.add_argument("-m", "--multirun", action="store_true", help="as in Hydra, but a sweep does not need it")
    overrides = parser.parse_intermixed_args(arguments).overrides
    sources = [override for override in overrides if override.partition("=")[0] in SOURCES]
    if len(sources) != 1:
        raise SurfelError("Give one of mesh_file=PATH and surfels_file=PATH.")

    from surfel.harness.plan.compose import plan
    from surfel.harness.plan.overrides import unquoted

    key, _, text = sources[0].partition("=")
    file = Path(unquoted(text)).expanduser().absolute()
    runs, launch, _ = plan([override for override in overrides if override not in sources])
    if not file.is_file():
        raise SurfelError(f"There is no file {file}.")

    from surfel.harness.outside import score_file

    score_file(file, key == "mesh_file", runs, launch)
