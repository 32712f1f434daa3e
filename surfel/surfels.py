"""The model, and its PLY file in the layout of the authors' release."""

import math
from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY, dataclass, field, replace
from os import PathLike
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np
import torch
from torch import Tensor

from surfel import ply
from surfel.errors import SurfelError
from surfel.header import Header
from surfel.settings import RELEASE, Color, Raster
from surfel.splat_file import numbered, read_splats

MAX_SH_DEGREE = 3
SH_COEFFICIENTS = (MAX_SH_DEGREE + 1) ** 2
SH_CONSTANT = 0.28209479177387814  # the degree-0 basis function
BACKDROP = "backdrop"  # the extra tensor that is 1 for a surfel which only stands in for a far background, or else 0


def _extra_names(name: str, shape: Sequence[int]) -> list[str]:
    if not (name.isascii() and name.isidentifier()):
        raise SurfelError(f"An extra tensor cannot be named {name!r}: use letters, digits and underscores.")
    return numbered(f"extra_{name}", math.prod(shape))


@dataclass(frozen=True, eq=False)
class Surfels:
    """Flat Gaussian disks, in the unconstrained form that is optimised."""

    SCALES: ClassVar[int] = 2

    means: Tensor  # (N, 3)
    quats: Tensor  # (N, 4) as wxyz, of any length; the rotation's columns are t_u, t_v and the normal
    log_scales: Tensor  # (N, 2)
    opacity_logits: Tensor  # (N,)
    sh: Tensor  # (N, 16, 3)
    _: KW_ONLY
    extras: dict[str, Tensor] = field(default_factory=dict)  # (N, ...) each: a part's own values for each surfel
    raster: Raster | None = None  # the rules that they were trained with, which `render` then takes by default
    background: Color | None = None  # likewise

    def __post_init__(self) -> None:
        row_shapes = [(3,), (4,), (self.SCALES,), (), (SH_COEFFICIENTS, 3)]
        row_shapes += [getattr(tensor, "shape", ())[1:] for tensor in self.extras.values()]
        for (key, tensor), row_shape in zip(self.parameters().items(), row_shapes, strict=True):
            name = f"{type(self).__name__}.{key}"
            if not isinstance(tensor, Tensor) or not tensor.is_floating_point():
                raise SurfelError(f"{name} must be a floating-point torch tensor.")
            expected = (*self.means.shape[:1], *row_shape)
            if tensor.shape != expected:
                raise SurfelError(f"{name} has shape {tuple(tensor.shape)}; expected {expected}.")
            if tensor.device != self.means.device:
                raise SurfelError(f"{name} is on {tensor.device}, but means is on {self.means.device}.")

    def __len__(self) -> int:
        return len(self.means)

    def __getitem__(self, rows: Any) -> Self:
        """Some of the surfels, by a mask, a tensor of indices or a slice."""
        return self.map(lambda tensor: tensor[rows])

    def tensors(self) -> dict[str, Tensor]:
        """The five that the renderer reads."""
        return {name: getattr(self, name) for name in self.__match_args__}

    def parameters(self) -> dict[str, Tensor]:
        """Those, and each extra tensor as `extras.NAME`."""
        return self.tensors() | {f"extras.{name}": tensor for name, tensor in self.extras.items()}

    def with_parameters(self, parameters: dict[str, Tensor]) -> Self:
        """The same kind of model with other tensors, named as by `parameters`."""
        extras = {name: parameters[f"extras.{name}"] for name in self.extras}
        return replace(self, extras=extras, **{name: parameters[name] for name in self.__match_args__})  # type: ignore[arg-type]

    def map(self, function: Callable[[Tensor], Tensor]) -> Self:
        return self.with_parameters({name: function(tensor) for name, tensor in self.parameters().items()})

    def to(self, target: torch.device | torch.dtype | str) -> Self:
        return self.map(lambda tensor: tensor.to(target))

    def drawing(self, raster: Raster | None, background: Any) -> tuple[Raster, Any]:
        """The rules and the background to render with, if these are what the caller asked for."""
        return raster or self.raster or RELEASE, (self.background or (0, 0, 0)) if background is None else background

    def save(self, path: str | PathLike[str], poses: str | None = None) -> None:
        """Writes a PLY file, all in float32 but for means that are float64. `poses` ties it to poses that we found."""
        sh_rest = self.sh[:, 1:].transpose(1, 2).flatten(1)  # the file is channel-major
        columns = [
            (["x", "y", "z"], self.means),
            (["nx", "ny", "nz"], torch.zeros_like(self.means)),
            (numbered("f_dc", 3), self.sh[:, 0]),
            (numbered("f_rest", sh_rest.shape[1]), sh_rest),
            (["opacity"], self.opacity_logits[:, None]),
            (numbered("scale", self.SCALES), self.log_scales),
            (numbered("rot", 4), self.quats),
            *((_extra_names(name, tensor.shape[1:]), tensor) for name, tensor in self.extras.items()),
        ]
        names = [name for group, _ in columns for name in group]
        table = (
            torch.cat([values.reshape(len(self), len(group)) for group, values in columns], dim=1)
            .detach()
            .cpu()
            .numpy()
        )
        doubles = ply.AXES if self.means.dtype == torch.float64 else []
        shapes = {name: list(tensor.shape[1:]) for name, tensor in self.extras.items()}
        ply.write_vertices(
            Path(path), names, table, Header(self.raster, self.background, poses, shapes).comments(), doubles
        )

    @staticmethod
    def load(path: str | PathLike[str], means_dtype: torch.dtype = torch.float32) -> "Surfels":
        """Reads a PLY of any SH degree up to 3; missing degrees are zero. One with three scales gives `Gaussians`."""
        file = Path(path)
        header, vertices = Header.read(file), read_splats(file)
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
        sh[:, 0] = read(numbered("f_dc", 3))
        if rest:
            sh[:, 1 : 1 + rest // 3] = read(numbered("f_rest", rest)).unflatten(1, (3, -1)).transpose(1, 2)
        log_scales = read(numbered("scale", kind.SCALES))
        if any(not 0 < math.prod(shape) <= len(properties) for shape in header.extras.values()):
            raise SurfelError(f"{file} lacks the properties of its extra tensors.")
        extras = {
            name: read(_extra_names(name, shape)).reshape(len(sh), *shape) for name, shape in header.extras.items()
        }
        return kind(
            read(ply.AXES, means_dtype), read(numbered("rot", 4)), log_scales, read(["opacity"])[:, 0], sh,
            extras=extras, raster=header.raster, background=header.background,
        )  # fmt: skip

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


def logit(opacity: float) -> float:
    return math.log(opacity / (1 - opacity))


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
