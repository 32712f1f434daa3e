"""Score anybody's mesh_file=PATH, or mesh and score anybody's surfels_file=PATH. The other keys are those of `run`."""

from surfel.errors import SurfelError
from surfel.harness.verbs import run


def main(arguments: list[str]) -> None:
    keys = {argument.partition("=")[0] for argument in arguments}
    if len(keys & {"mesh_file", "surfels_file"}) != 1 and not keys & {"-h", "--help"}:
        raise SurfelError("Give one of mesh_file=PATH and surfels_file=PATH.")
    run.main(arguments if "until" in keys else [*arguments, "until=score"], __doc__)
