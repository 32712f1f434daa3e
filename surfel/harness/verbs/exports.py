"""Each export of a finished run. It imports only what it needs, and returns a line for the user."""

import logging
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from surfel.errors import SurfelError
from surfel.export.box import Box
from surfel.harness.store import result
from surfel.harness.store.result import MESH, MODEL
from surfel.harness.store.sweep import Run
from surfel.mesh.mesh import Mesh

if TYPE_CHECKING:
    from surfel.view.reconstruction import Mode

logger = logging.getLogger(__name__)


def box_of(corners: Sequence[float]) -> Box:
    return Box(np.array(corners[:3]), np.array(corners[3:]))


def check_targets(files: Sequence[Path]) -> None:
    """None may be any run's own file, or lie among a stored stage's."""
    resolved = [file.resolve() for file in files]
    for file, real in zip(files, resolved, strict=True):
        in_run = real.name.lower() in (MODEL, MESH, "errors.ply") and real.with_name(result.FILE).exists()
        if in_run or real.with_name("stage.json").exists():
            raise SurfelError(f"{file} belongs to a run, and an export never replaces that. Choose another name.")
        if real.is_dir():
            raise SurfelError(f"{file} is a folder.")
        if resolved.count(real) > 1:
            raise SurfelError(f"{file} is named for two exports.")


def mesh(run: Run, path: Path, box: Box | None, max_faces: int | None, plugins: Path | None) -> str:
    from surfel.export.meshes import save_mesh
    from surfel.mesh.decimate import decimated

    surface = Mesh.load(run.file(MESH))
    surface = box.crop(surface) if box else surface
    surface = decimated(surface, max_faces) if max_faces else surface
    save_mesh(surface, path, _up(run, plugins) if path.suffix.lower() == ".glb" else None)
    return f"{path}: {len(surface.faces)} faces, in the box {Box.around(surface.vertices)}"


def splats(run: Run, path: Path, box: Box | None) -> str:
    from surfel.export.splats import save_splats

    return f"{path}: {save_splats(run.file(MODEL), path, box)} splats"


def video(
    run: Run,
    path: Path,
    box: Box | None,
    modes: Sequence["Mode"],
    side: int,
    count: int,
    device: str,
    plugins: Path | None,
) -> str:
    if "mesh" in modes:
        run.file(MESH)

    from surfel.export.turntable import save_turntable
    from surfel.harness.verbs.drawing import reconstruction_of

    kind = save_turntable(reconstruction_of(run, device, plugins, box), path, modes, side, count)
    return f"{path}: {count} frames of {', '.join(modes)}; its path is {'a' if kind == 'loop' else 'an'} {kind}"


def _up(run: Run, plugins: Path | None) -> np.ndarray | None:
    from surfel.pipeline import open_benchmark
    from surfel.view.poses import up_direction

    try:
        return up_direction(open_benchmark(run.settings_here("cpu", plugins)).poses())
    except SurfelError as error:
        logger.warning("%s\nSo the GLB keeps the input's axes, and may not stand upright.", error)
        return None
