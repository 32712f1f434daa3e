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
from surfel.settings import DistortionForm, Raster
from surfel.surfels import MAX_SH_DEGREE, Gaussians, Surfels

MAX_SURFELS = 2**24  # the kernels count a tile's surfels in float32
MAX_FEATURES = 4096  # a CPU thread holds 2 KiB for each channel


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
    background: Tensor | Sequence[float] | None = None,
    *,
    raster: Raster | None = None,
    geometry: bool = True,
    distortion: DistortionForm = "ndc_sq",
    ndc_far: float = 100.0,
    features: Tensor | None = None,
    screen: Tensor | None = None,
    budget: Budget | None = None,
) -> Maps:
    """Renders in float32 on the surfels' device, differentiably in the surfels, the background and the features.

    `background` and `raster` default to those that the surfels were trained with, or else to black and the release's.
    `features` is an (N, C) tensor of any values, with C up to 4096. They are blended as colour is, but over no
    background, into `maps.features`. `geometry=False` skips all maps but colour, alpha and the features. `screen` is an
    (N, 2) tensor whose values are ignored and whose gradient is the densification signal. On a GPU the call waits to
    learn its buffers' sizes, unless it is given a `budget`; the maps are then valid only if the budget reports no
    overflow.
    """
    raster, background = surfels.drawing(raster, background)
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
    if features is not None:
        _check_features(features, surfels)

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
        values = None if features is None else features.float().contiguous()
        radii, feature_map, *maps = _Rasterize.apply(job, background, values, *parameters, screen)
    return Maps(radii=radii, features=feature_map, **dict(zip(_MAP_NAMES, maps, strict=True)))


def _check_features(features: object, surfels: Surfels) -> None:
    if not isinstance(features, Tensor):
        raise SurfelError(f"features must be a torch tensor, not {type(features).__name__}.")
    if features.layout != torch.strided:
        raise SurfelError(f"features must be a dense tensor, not {features.layout}.")
    if features.ndim != 2 or len(features) != len(surfels):
        raise SurfelError(
            f"features must be of shape ({len(surfels)}, C), a row for each surfel, not {tuple(features.shape)}."
        )
    if features.shape[1] > MAX_FEATURES:
        raise SurfelError(f"{features.shape[1]} feature channels are more than the limit of {MAX_FEATURES}.")
    if not features.is_floating_point():
        raise SurfelError(f"features must be floating point, not {features.dtype}.")
    if features.device != surfels.means.device:
        raise SurfelError(f"features are on {features.device}, but the surfels are on {surfels.means.device}.")


class _Rasterize(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, job: Job, _background: Tensor, values: Tensor | None, *inputs: Tensor
    ) -> tuple[Tensor | None, ...]:
        *parameters, _screen = inputs
        means = parameters[0]
        maps = [
            means.new_empty(job.camera.height, job.camera.width, *shape) if index < _MAP_COUNTS[job.channels] else None
            for index, shape in enumerate(_MAP_SHAPES)
        ]
        feature_map = None if values is None else means.new_empty(job.camera.height, job.camera.width, values.shape[1])
        radii = means.new_empty(len(means), dtype=torch.int32)
        workspace = Workspace(means.device, job.budget)
        features = values, feature_map, None
        ctx.frame = workspace.kernels.render(workspace, job, len(means), parameters, maps, features, radii)
        ctx.job, ctx.kernels = job, workspace.kernels
        ctx.save_for_backward(maps[1], maps[5], values, *parameters, *workspace.frame_buffers)
        ctx.mark_non_differentiable(*(counts for counts in (radii, maps[6]) if counts is not None))
        ctx.set_materialize_grads(False)
        return radii, feature_map, *maps

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, _radii: None, *upstream: Tensor | None) -> tuple[Tensor | None, ...]:
        alpha, distortion, values, *parameters = ctx.saved_tensors[:8]
        means = parameters[0]
        by_feature_map, *by_maps = [None if gradient is None else gradient.contiguous() for gradient in upstream]
        job = ctx.job
        if by_maps[5] is None:
            with_geometry = any(gradient is not None for gradient in by_maps[2:])
            job = job._replace(channels=Channels.GEOMETRY if with_geometry else Channels.COLOR)

        with naming_the_load(len(means), job.camera):
            gradients = [*map(torch.empty_like, parameters), means.new_empty(len(means), 2)]
            by_values = torch.empty_like(values) if by_feature_map is not None and ctx.needs_input_grad[2] else None
            features = values, by_feature_map, by_values
            workspace = Workspace(means.device)
            ctx.kernels.render_backward(
                workspace, ctx.frame, job, len(means), parameters, distortion, by_maps, features, gradients
            )

        by_background = None
        if ctx.needs_input_grad[1] and by_maps[0] is not None:
            by_background = (by_maps[0] * (1 - alpha[..., None])).sum((0, 1))
        return None, by_background, by_values, *gradients[:5], gradients[5] if ctx.needs_input_grad[-1] else None
