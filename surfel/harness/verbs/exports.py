"""Each export of a finished run. It imports only what it needs, and returns a line for the user."""

import logging
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from surfel import ply
from surfel.errors import SurfelError
from surfel.export.box import Box
from surfel.harness.store import result
from surfel.harness.store.result import MESH, MODEL
from surfel.harness.store.sweep import Run
from surfel.header import Header
from surfel.mesh.mesh import Mesh
from surfel.mesh.open3d_check import require_open3d

if TYPE_CHECKING:
    from surfel.scene import Scene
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


@dataclass(frozen=True)
class Exporter:
    run: Run
    box: Box | None
    up: Sequence[float] | None  # the user's, of any length
    device: str
    plugins: Path | None

    def mesh(self, path: Path, max_faces: int | None, texture_side: int | None) -> str:
        from surfel.export.meshes import save_mesh
        from surfel.mesh.decimate import decimated

        whole = Mesh.load(self.run.file(MESH))
        fine = self.box.crop(whole) if self.box else whole
        surface, texture = decimated(fine, max_faces) if max_faces else fine, None
        if texture_side:
            from surfel.export.texture import texture_of

            others = [rest] if self.box and (rest := self.box.remainder(whole)) else []
            texture = texture_of(surface, fine, texture_side, self._scene_to_bake(texture_side), others)
        save_mesh(surface, path, self._up() if path.suffix.lower() == ".glb" else None, texture)
        textured = f" and a texture of {texture_side}×{texture_side}" if texture else ""
        return f"{path}: {len(surface.faces)} faces{textured}, in the box {Box.around(surface.vertices)}"

    def splats(self, path: Path) -> str:
        from surfel.export.splats import save_splats

        return f"{path}: {save_splats(self.run.file(MODEL), path, self.box)} splats"

    def video(self, path: Path, modes: Sequence["Mode"], side: int, count: int) -> str:
        if "mesh" in modes:
            self.run.file(MESH)

        from surfel.export.turntable import save_turntable
        from surfel.harness.verbs.drawing import reconstruction_of

        subject = reconstruction_of(self.run, self.device, self.plugins, self.box)
        subject = replace(subject, up=_unit(self.up)) if self.up else subject
        kind = save_turntable(subject, path, modes, side, count)
        return f"{path}: {count} frames of {', '.join(modes)}; its path is {'a' if kind == 'loop' else 'an'} {kind}"

    def _scene_to_bake(self, side: int) -> "Scene | None":
        """With photos that are about as fine as the texture, whatever size they were trained at."""
        from surfel.pipeline import open_benchmark

        try:
            require_open3d("Finding what each photo shows")
            settings = self.run.settings_here("cpu", self.plugins)
            data = replace(settings.data, downscale=None, max_pixels=side**2 // 2)
            scene = open_benchmark(replace(settings, data=data)).load(settings.train.background_color)
            if self.run.has(MODEL) and Header.read(self.run.file(MODEL)).poses not in (None, scene.poses):
                raise SurfelError(
                    f"{data.folder} was posed again since this run, so its photos no longer fit the mesh."
                )
        except SurfelError as error:
            logger.warning("%s\nSo the texture has only the colours of the run's mesh.", error)
            return None
        return scene

    def _up(self) -> np.ndarray | None:
        from surfel.pipeline import open_benchmark

        if self.up:
            return _unit(self.up)
        # The whole model, so that every export of a run stands the same way.
        file = self.run.file(MODEL if self.run.has(MODEL) else MESH)
        points = ply.read_columns(file, ply.read_vertices(file), ply.AXES)
        try:
            return open_benchmark(self.run.settings_here("cpu", self.plugins)).up(points)
        except SurfelError as error:
            logger.warning("%s\nSo the GLB keeps the input's axes, and may not stand upright. --up turns it.", error)
            return None


def _unit(direction: Sequence[float]) -> np.ndarray:
    return np.divide(direction, math.hypot(*direction))
