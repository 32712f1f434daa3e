"""A model as 3D Gaussians, which splat viewers open: a PLY in the layout of 3DGS, or an SPZ."""

import logging
from pathlib import Path

import numpy as np

from surfel import ply
from surfel.errors import SurfelError
from surfel.export.box import Box
from surfel.export.spz import save_spz
from surfel.splat_file import numbered, read_splats

THICKNESS = 1e-4  # of a surfel's smaller scale, so that it is flat in any units
MAX_ROUNDING = 0.01  # of a position, in median scales

logger = logging.getLogger(__name__)


def save_splats(source: Path, path: Path, box: Box | None = None) -> int:
    """From a run's PLY file, in the format that the suffix of `path` names. Returns the count."""
    vertices = read_splats(source)
    if not len(vertices):
        raise SurfelError(f"{source} holds no surfels.")
    if box:
        vertices = vertices[box.select(ply.read_columns(source, vertices, ply.AXES))]
    centres = ply.read_columns(source, vertices, ply.AXES).astype(np.float64)
    log_scales = ply.read_columns(source, vertices, numbered("scale", 2))
    quats = ply.read_columns(source, vertices, numbered("rot", 4))

    names = [name for name in vertices.dtype.names or () if not name.startswith("extra_")]
    columns = {name: vertices[name] for name in names}
    if "scale_2" not in names:
        names.insert(names.index("scale_1") + 1, "scale_2")
        columns["scale_2"] = log_scales.min(axis=1) + np.log(THICKNESS)
    columns |= zip(numbered("rot", 4), (quats / np.linalg.norm(quats, axis=1, keepdims=True)).T, strict=True)
    size = float(np.exp(np.median(log_scales.max(axis=1))))
    if path.suffix.lower() == ".spz":
        return save_spz(columns, size, path)

    origin = _origin(centres, size)
    columns |= zip(ply.AXES, (centres - origin).T, strict=True)

    offset = " ".join(map(str, origin.tolist())) if origin.any() else ""
    table = np.stack([columns[name] for name in names], axis=1, dtype=np.float32)
    ply.write_vertices(path, names, table, comment=offset and f"origin {offset}")
    if offset:
        logger.warning("The splats are too far out for float32. Add %s to them for the input's coordinates.", offset)
    return len(table)


def _origin(centres: np.ndarray, scale: float) -> np.ndarray:
    """(3,): the input's own, unless float32 would visibly move splats of this size."""
    middle = np.median(centres, axis=0)
    return middle if np.spacing(np.float32(np.abs(middle).max())) / 2 > MAX_ROUNDING * scale else np.zeros(3)
