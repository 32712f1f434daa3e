"""The rasterizer: the compiled kernels behind autograd."""

from collections.abc import Sequence
from typing import Any, get_args

import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from surfel.backend import Workspace, naming_the_load
from surfel.budget import Budget
from surfel.camera import Camera
from surfel.errors import SurfelError
from surfel.raster.maps import NEAR, Maps
from surfel.raster.passes import (
    CHANNELS_OF,
    MAP_NAMES,
    MAX_FEATURES,
    Channels,
    Job,
    backward_pass,
    drawing_rules,
    forward_pass,
)
from surfel.settings import DistortionForm, Raster
from surfel.surfels import MAX_SH_DEGREE, Surfels

_OUTPUTS = ("radii", "features", *MAP_NAMES)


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
    if distortion not in CHANNELS_OF:
        raise SurfelError(f"distortion must be one of {', '.join(get_args(DistortionForm))}, not {distortion!r}.")
    if not NEAR < ndc_far < torch.inf:
        raise SurfelError(f"ndc_far must be finite and beyond the near plane at {NEAR}, not {ndc_far}.")
    if features is not None:
        check_features(features, surfels)

    channels = CHANNELS_OF[distortion] if geometry else Channels.COLOR
    rules = drawing_rules(raster, surfels.SCALES)
    job = Job(camera, background.contiguous(), int(sh_degree), channels, float(ndc_far), *rules)
    with naming_the_load(len(surfels), camera):
        parameters = [tensor.float().contiguous() for tensor in surfels.tensors().values()]
        values = None if features is None else features.float().contiguous()
        maps = _Rasterize.apply(job, budget, background, values, screen, *parameters)
    return Maps(**dict(zip(_OUTPUTS, maps, strict=True)))


def check_features(features: object, surfels: Surfels) -> None:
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
        ctx: Any, job: Job, budget: Budget | None, _background: Tensor, features: Tensor | None, *inputs: Tensor
    ) -> tuple[Tensor | None, ...]:
        _screen, *parameters = inputs
        workspace = Workspace(parameters[0].device, budget)
        ctx.frame, maps = forward_pass(workspace, job, parameters, features)
        ctx.job, ctx.kernels = job, workspace.kernels
        ctx.save_for_backward(maps["alpha"], maps.get("distortion"), features, *parameters, *workspace.frame_buffers)
        ctx.mark_non_differentiable(*(maps[name] for name in ("radii", "hits") if name in maps))
        ctx.set_materialize_grads(False)
        return tuple(map(maps.get, _OUTPUTS))

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, *upstream: Tensor | None) -> tuple[Tensor | None, ...]:
        alpha, distortion, features, *parameters = ctx.saved_tensors[:8]
        by_maps = {name: each.contiguous() for name, each in zip(_OUTPUTS, upstream, strict=True) if each is not None}
        workspace = Workspace(alpha.device)
        workspace.kernels = ctx.kernels
        with naming_the_load(len(parameters[0]), ctx.job.camera):
            *gradients, by_screen, by_features = backward_pass(
                workspace, ctx.job, parameters, features, ctx.frame, distortion, by_maps
            )
        by_background = None
        if ctx.needs_input_grad[2] and "color" in by_maps:
            by_background = (by_maps["color"] * (1 - alpha[..., None])).sum((0, 1))
        return None, None, by_background, by_features, by_screen if ctx.needs_input_grad[4] else None, *gradients
