"""The table of a PLY file of splats, as we or other programs wrote it. Nothing here imports torch."""

import shlex
from pathlib import Path

import numpy as np

from surfel import ply
from surfel.errors import SurfelError

# These stand for a size of 0 and an opacity of 0 or 1, as closely as float32 can draw.
LEAST_LOG_SCALE, MOST_LOGIT = -30, 20
_PACKED_SUFFIXES = (".ksplat", ".sog", ".splat", ".spz")


def numbered(prefix: str, count: int) -> list[str]:
    return [f"{prefix}_{index}" for index in range(count)]


def read_splats(path: Path) -> np.ndarray:
    """A structured array, in which the infinities that have a meaning are made finite."""
    table = ply.read_vertices(path)
    for name in table.dtype.names or ():
        values = table[name]
        if name.startswith("scale_"):
            values[np.isneginf(values)] = LEAST_LOG_SCALE
        elif name == "opacity":
            np.nan_to_num(values, copy=False, nan=np.nan, posinf=MOST_LOGIT, neginf=-MOST_LOGIT)
    return table


def refuse_packed(path: Path) -> None:
    if path.suffix.lower() in _PACKED_SUFFIXES:
        kind = f"a {path.suffix} file"
    elif "packed_position" in ply.read_property_names(path):
        kind = "SuperSplat's compressed PLY"
    else:
        return
    command = f"npx @playcanvas/splat-transform {shlex.quote(str(path))} plain.ply"
    raise SurfelError(f"{path} is {kind}, and only plain PLY files of splats are read. `{command}` converts it.")
