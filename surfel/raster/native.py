"""The rasterizer: the compiled kernels behind autograd."""

from collections.abc import Sequence
from enum import IntEnum
from typing import Any, NamedTuple, get_args

import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from surfel.backend import Workspace, naming_the_load
from surfel.budget import Budget
from surfel.camera import Camera
from surfel.errors import SurfelError
from surfel.raster.maps import NEAR, Maps
from surfel.settings import RELEASE, DistortionForm, Raster
from surfel.surfels import MAX_SH_DEGREE, Gaussians, Surfels

MAX_SURFELS = 2**24  # the kernels count a tile's surfels in float32


class Channels(IntEnum):
    """As in csrc/math/blend.h."""

    COLOR = 0
    GEOMETRY = 1
    SQUARED_NDC = 2
    L1 = 3


class Primitive(IntEnum):
    """As in csrc/math/body.h."""

    SURFEL = 0
    FLAT_GAUSSIAN = 1
    GAUSSIAN = 2


_CHANNELS_OF = {"none": Channels.GEOMETRY, "ndc_sq": Channels.SQUARED_NDC, "l1": Channels.L1}
_MAP_NAMES = ("color", "alpha", "depth_sum", "normal", "median_depth", "distortion", "hits")
_MAP_SHAPES = ((3,), (), (), (3,), (), (), ())
_MAP_COUNTS = {Channels.COLOR: 2, Channels.GEOMETRY: 5, Channels.SQUARED_NDC: 6, Channels.L1: 7}


class Job(NamedTuple):
    camera: Camera
    background: Tensor
    sh_degree: int
    primitive: Primitive
    rules: tuple[bool, bool, bool, bool, bool]  # as in csrc/math/splat.h
    filter_variance: float
    channels: Channels
    ndc_far: float
    budget: Budget | None


def render(
    surfels: Surfels,
    camera: Camera,
    sh_degree: int = MAX_SH_DEGREE,
    background: Tensor | Sequence[float] = (0.0, 0.0, 0.0),
    *,
    raster: Raster = RELEASE,
    geometry: bool = True,
    distortion: DistortionForm = "ndc_sq",
    ndc_far: float = 100.0,
    screen: Tensor | None = None,
    budget: Budget | None = None,
) -> Maps:
    """Renders in float32 on the surfels' device, differentiably in the surfels and the background.

    `geometry=False` skips all maps but colour and alpha. `screen` is an (N, 2) tensor whose values are ignored and
    whose gradient is the densification signal. On a GPU the call waits to learn its buffers' sizes, unless it is given
    a `budget`; the maps are then valid only if the budget reports no overflow.
    """
    background = torch.as_tensor(background, dtype=torch.float32, device=surfels.means.device)
    if background.shape != (3,):
        raise SurfelError(f"background must be three values, not of shape {tuple(background.shape)}.")
    if sh_degree not in range(MAX_SH_DEGREE + 1):
        raise SurfelError(f"sh_degree must be 0 to {MAX_SH_DEGREE}, not {sh_degree}.")
    if distortion not in _CHANNELS_OF:
        raise SurfelError(f"distortion must be one of {', '.join(get_args(DistortionForm))}, not {distortion!r}.")
    if not NEAR < ndc_far < torch.inf:
        raise SurfelError(f"ndc_far must be finite and beyond the near plane at {NEAR}, not {ndc_far}.")
    if len(surfels) > MAX_SURFELS:
        raise SurfelError(f"{len(surfels)} surfels are more than the limit of {MAX_SURFELS}.")

    channels = _CHANNELS_OF[distortion] if geometry else Channels.COLOR
    flat = Primitive.SURFEL if raster.projection == "exact" else Primitive.FLAT_GAUSSIAN
    primitive = Primitive.GAUSSIAN if isinstance(surfels, Gaussians) else flat
    rules = (
        raster.median == "deepest",
        raster.filter_centre == "projected",
        raster.filter_depth == "centre",
        raster.signal == "surface_and_filter",
        raster.signal == "absolute",
    )
    job = Job(
        camera, background.contiguous(), int(sh_degree), primitive, rules, float(raster.filter_variance), channels,
        float(ndc_far), budget,
    )  # fmt: skip
    with naming_the_load(len(surfels), camera):
        parameters = [tensor.float().contiguous() for tensor in surfels.tensors().values()]
        radii, *maps = _Rasterize.apply(job, background, *parameters, screen)
    return Maps(radii=radii, **dict(zip(_MAP_NAMES, maps, strict=True)))


class _Rasterize(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, job: Job, _background: Tensor, *inputs: Tensor) -> tuple[Tensor | None, ...]:
        *parameters, _screen = inputs
        means = parameters[0]
        maps = [
            means.new_empty(job.camera.height, job.camera.width, *shape) if index < _MAP_COUNTS[job.channels] else None
            for index, shape in enumerate(_MAP_SHAPES)
        ]
        radii = means.new_empty(len(means), dtype=torch.int32)
        workspace = Workspace(means.device, job.budget)
        ctx.frame = workspace.kernels.render(workspace, job, len(means), parameters, maps, radii)
        ctx.job, ctx.kernels = job, workspace.kernels
        ctx.save_for_backward(maps[1], maps[5], *parameters, *workspace.frame_buffers)
        ctx.mark_non_differentiable(*(counts for counts in (radii, maps[6]) if counts is not None))
        ctx.set_materialize_grads(False)
        return radii, *maps

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, _radii: None, *upstream: Tensor | None) -> tuple[Tensor | None, ...]:
        alpha, distortion, *parameters = ctx.saved_tensors[:7]
        means = parameters[0]
        by_maps = [None if gradient is None else gradient.contiguous() for gradient in upstream]
        job = ctx.job
        if by_maps[5] is None:
            with_geometry = any(gradient is not None for gradient in by_maps[2:])
            job = job._replace(channels=Channels.GEOMETRY if with_geometry else Channels.COLOR)

        with naming_the_load(len(means), job.camera):
            gradients = [*map(torch.empty_like, parameters), means.new_empty(len(means), 2)]
            workspace = Workspace(means.device)
            ctx.kernels.render_backward(
                workspace, ctx.frame, job, len(means), parameters, distortion, by_maps, gradients
            )

        by_background = None
        if ctx.needs_input_grad[1] and by_maps[0] is not None:
            by_background = (by_maps[0] * (1 - alpha[..., None])).sum((0, 1))
        return None, by_background, *gradients[:5], gradients[5] if ctx.needs_input_grad[-1] else None
