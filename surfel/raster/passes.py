"""The rasterizer's forward and backward pass, with no autograd."""

from collections.abc import Sequence
from enum import IntEnum
from typing import NamedTuple

import torch
from torch import Tensor

from surfel.backend import Workspace
from surfel.camera import Camera
from surfel.errors import SurfelError
from surfel.settings import DistortionForm, Raster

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


CHANNELS_OF: dict[DistortionForm, Channels] = {
    "none": Channels.GEOMETRY, "ndc_sq": Channels.SQUARED_NDC, "l1": Channels.L1,
}  # fmt: skip
MAP_NAMES = ("color", "alpha", "depth_sum", "normal", "median_depth", "distortion", "hits")
_MAP_COUNTS = {Channels.COLOR: 2, Channels.GEOMETRY: 5, Channels.SQUARED_NDC: 6, Channels.L1: 7}
_GRADIENT_NAMES = ("by_means", "by_quats", "by_log_scales", "by_opacity_logits", "by_sh")


class Job(NamedTuple):
    """All that a render needs to know beside the surfels."""

    camera: Camera
    background: Tensor
    sh_degree: int
    channels: Channels
    ndc_far: float
    primitive: Primitive
    rules: tuple[bool, ...]  # as in csrc/math/splat.h
    filter_variance: float


def drawing_rules(raster: Raster, scales: int) -> tuple[Primitive, tuple[bool, ...], float]:
    """The last three fields of a job, for splats with this many scales."""
    flat = Primitive.SURFEL if raster.projection == "exact" else Primitive.FLAT_GAUSSIAN
    rules = (
        raster.median == "deepest",
        raster.filter_centre == "projected",
        raster.filter_depth == "centre",
        raster.signal == "surface_and_filter",
        raster.signal == "absolute",
    )
    return Primitive.GAUSSIAN if scales == 3 else flat, rules, float(raster.filter_variance)


def forward_pass(
    workspace: Workspace, job: Job, parameters: Sequence[Tensor], features: Tensor | None
) -> tuple[bytes, dict[str, Tensor]]:
    """Returns what the backward pass needs, and the maps. The tensors must be contiguous float32."""
    if (count := parameters[0].shape[0]) > MAX_SURFELS:
        raise SurfelError(f"{count} surfels are more than the limit of {MAX_SURFELS}.")
    flat = job.camera.height, job.camera.width
    shapes = (*flat, 3), flat, flat, (*flat, 3), flat, flat, flat
    maps = dict(zip(MAP_NAMES, map(workspace.tensor, MAP_NAMES[: _MAP_COUNTS[job.channels]], shapes), strict=False))
    radii = maps["radii"] = workspace.tensor("radii", (count,), torch.int32)
    if features is not None:
        maps["features"] = workspace.tensor("features", (*flat, features.shape[1]))
    own_channels = features, maps.get("features"), None
    frame = workspace.kernels.render(
        workspace, job, count, parameters, [*map(maps.get, MAP_NAMES)], own_channels, radii
    )
    return frame, maps


def backward_pass(
    workspace: Workspace,
    job: Job,
    parameters: Sequence[Tensor],
    features: Tensor | None,
    frame: bytes,
    distortion: Tensor | None,
    by_maps: dict[str, Tensor],
) -> list[Tensor | None]:
    """From the gradients of some of the maps to those of the five parameters, the screen positions and the features."""
    if "distortion" not in by_maps:
        with_geometry = not by_maps.keys().isdisjoint(MAP_NAMES[2:])
        job = job._replace(channels=Channels.GEOMETRY if with_geometry else Channels.COLOR)
    shapes = [tensor.shape for tensor in parameters]
    gradients = [*map(workspace.tensor, _GRADIENT_NAMES, shapes), workspace.tensor("by_screen", (shapes[0][0], 2))]
    by_features = None
    if features is not None and features.requires_grad and "features" in by_maps:
        by_features = workspace.tensor("by_values", features.shape)
    workspace.kernels.render_backward(
        workspace, frame, job, shapes[0][0], parameters, distortion, [*map(by_maps.get, MAP_NAMES)],
        (features, by_maps.get("features"), by_features), gradients,
    )  # fmt: skip
    return [*gradients, by_features]
