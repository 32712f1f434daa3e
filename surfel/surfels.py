"""The model, and its PLY file in the layout of the authors' release."""

from collections.abc import Callable
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import ClassVar, Self

import numpy as np
import torch
from torch import Tensor

from surfel import ply
from surfel.errors import SurfelError

MAX_SH_DEGREE = 3
SH_COEFFICIENTS = (MAX_SH_DEGREE + 1) ** 2
SH_CONSTANT = 0.28209479177387814  # the degree-0 basis function
PLY_FORMAT = 1


def _numbered(prefix: str, count: int) -> list[str]:
    return [f"{prefix}_{index}" for index in range(count)]


@dataclass(frozen=True, eq=False)
class Surfels:
    """Flat Gaussian disks, in the unconstrained form that is optimised."""

    SCALES: ClassVar[int] = 2

    means: Tensor  # (N, 3)
    quats: Tensor  # (N, 4) as wxyz, of any length; the rotation's columns are t_u, t_v and the normal
    log_scales: Tensor  # (N, 2)
    opacity_logits: Tensor  # (N,)
    sh: Tensor  # (N, 16, 3)

    def __post_init__(self) -> None:
        row_shapes = [(3,), (4,), (self.SCALES,), (), (SH_COEFFICIENTS, 3)]
        for (field, tensor), row_shape in zip(self.tensors().items(), row_shapes, strict=True):
            name = f"{type(self).__name__}.{field}"
            if not isinstance(tensor, Tensor) or not tensor.is_floating_point():
                raise SurfelError(f"{name} must be a floating-point torch tensor.")
            expected = (*self.means.shape[:1], *row_shape)
            if tensor.shape != expected:
                raise SurfelError(f"{name} has shape {tuple(tensor.shape)}; expected {expected}.")
            if tensor.device != self.means.device:
                raise SurfelError(f"{name} is on {tensor.device}, but means is on {self.means.device}.")

    def __len__(self) -> int:
        return len(self.means)

    def tensors(self) -> dict[str, Tensor]:
        return {name: getattr(self, name) for name in self.__match_args__}

    def map(self, function: Callable[[Tensor], Tensor]) -> Self:
        return type(self)(*(function(tensor) for tensor in self.tensors().values()))

    def to(self, target: torch.device | torch.dtype | str) -> Self:
        return self.map(lambda tensor: tensor.to(target))

    def save(self, path: str | PathLike[str], comment: str = "") -> None:
        """Everything is written as float32, but for means that are float64."""
        sh_rest = self.sh[:, 1:].transpose(1, 2).flatten(1)  # the file is channel-major
        columns = [
            (["x", "y", "z"], self.means),
            (["nx", "ny", "nz"], torch.zeros_like(self.means)),
            (_numbered("f_dc", 3), self.sh[:, 0]),
            (_numbered("f_rest", sh_rest.shape[1]), sh_rest),
            (["opacity"], self.opacity_logits[:, None]),
            (_numbered("scale", self.SCALES), self.log_scales),
            (_numbered("rot", 4), self.quats),
        ]
        names = [name for group, _ in columns for name in group]
        table = torch.cat([values for _, values in columns], dim=1).detach().cpu().numpy()
        doubles = ply.AXES if self.means.dtype == torch.float64 else []
        ply.write_vertices(Path(path), names, table, f"surfel format {PLY_FORMAT}\n{comment}", doubles)

    @staticmethod
    def load(path: str | PathLike[str], means_dtype: torch.dtype = torch.float32) -> "Surfels":
        """Reads a PLY of any SH degree up to 3; missing degrees are zero. One with three scales gives `Gaussians`."""
        file = Path(path)
        vertices = ply.read_vertices(file)
        properties = vertices.dtype.names or ()

        def read(names: list[str], dtype: torch.dtype = torch.float32) -> Tensor:
            kind = np.float64 if dtype == torch.float64 else np.float32
            values = ply.read_columns(file, vertices, names).astype(kind, order="C")
            if not np.isfinite(values).all():
                raise SurfelError(f"{file} holds values that are not finite, in {names[0]} to {names[-1]}.")
            return torch.from_numpy(values)

        kind = Gaussians if "scale_2" in properties else Surfels
        rest = sum(name.startswith("f_rest_") for name in properties)
        if rest not in [3 * ((degree + 1) ** 2 - 1) for degree in range(MAX_SH_DEGREE + 1)]:
            raise SurfelError(f"{file} has {rest} f_rest properties, which fits no SH degree up to {MAX_SH_DEGREE}.")
        sh = torch.zeros(len(vertices), SH_COEFFICIENTS, 3)
        sh[:, 0] = read(_numbered("f_dc", 3))
        if rest:
            sh[:, 1 : 1 + rest // 3] = read(_numbered("f_rest", rest)).unflatten(1, (3, -1)).transpose(1, 2)
        log_scales = read(_numbered("scale", kind.SCALES))
        return kind(read(ply.AXES, means_dtype), read(_numbered("rot", 4)), log_scales, read(["opacity"])[:, 0], sh)

    def normals(self) -> Tensor:
        """(N, 3), of either sign."""
        return rotation_matrices(self.quats)[:, :, 2]


class Gaussians(Surfels):
    """The 3D Gaussians of Kerbl et al. (2023): `log_scales` is (N, 3). Their PLY is that of 3DGS."""

    SCALES = 3

    def normals(self) -> Tensor:
        """The shortest axis; of equal ones, the last."""
        shortest = 2 - self.log_scales.flip(1).argmin(1)
        return rotation_matrices(self.quats)[torch.arange(len(self)), :, shortest]


def rotation_matrices(quats: Tensor) -> Tensor:
    """(N, 4) as wxyz, of any length, to (N, 3, 3). Elementwise, so its bits do not depend on the thread count."""
    w, x, y, z = quats.unbind(-1)
    s = 2 / (w * w + x * x + y * y + z * z)
    entries = [
        1 - s * (y * y + z * z), s * (x * y - w * z), s * (x * z + w * y),
        s * (x * y + w * z), 1 - s * (x * x + z * z), s * (y * z - w * x),
        s * (x * z - w * y), s * (y * z + w * x), 1 - s * (x * x + y * y),
    ]  # fmt: skip
    return torch.stack(entries, dim=-1).unflatten(-1, (3, 3))
