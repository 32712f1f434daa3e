"""A slow renderer in plain float64 torch: the oracle for the kernels.

It tests every surfel against every pixel with the paper's own formulas (eqs. 7 to 12), and shares no algebra with
`csrc/`. Autograd gives its gradients, bent in the two places where the release's are not true derivatives.
"""

import math
from collections.abc import Sequence

import torch
from torch import Tensor

from surfel.camera import Camera
from surfel.raster.maps import NEAR, Maps
from surfel.raster.reference_splats import AffineSplats, ExactSplats
from surfel.settings import DistortionForm, Raster
from surfel.surfels import MAX_SH_DEGREE, Gaussians, Surfels, rotation_matrices

TILE = 16
MIN_ALPHA, MAX_ALPHA = 1 / 255, 0.99
# The kernels' float32 drops the second of two clamped hits, whose transmittance is 1e-4 exactly.
MIN_TRANSMITTANCE = 1e-4 * (1 + 1e-9)


def render(
    surfels: Surfels,
    camera: Camera,
    sh_degree: int = MAX_SH_DEGREE,
    background: Tensor | Sequence[float] | None = None,
    *,
    raster: Raster | None = None,
    distortion: DistortionForm = "ndc_sq",
    ndc_far: float = 100.0,
    features: Tensor | None = None,
    screen: Tensor | None = None,
) -> Maps:
    """As `surfel.render`, on the CPU. Time and memory go as surfels × pixels."""
    raster, background = surfels.drawing(raster, background)
    surfels = surfels.to(torch.float64)
    rotation, translation = camera.world_to_camera[:3, :3], camera.world_to_camera[:3, 3]
    centres = surfels.means @ rotation.T + translation
    axes = rotation @ rotation_matrices(surfels.quats)
    normals = surfels.normals() @ rotation.T
    normals = normals * torch.where((normals * centres).sum(1, keepdim=True) > 0, -1, 1)

    # How far `screen` slides each splat, in pixels: by nothing, but with a gradient.
    slides = centres.new_zeros(len(surfels), 2) if screen is None else screen - screen.detach()
    slides = slides * centres.new_tensor([camera.width, camera.height]) / 2
    affine = isinstance(surfels, Gaussians) or raster.projection == "affine"
    splats = (AffineSplats if affine else ExactSplats)(centres, axes, surfels.log_scales.exp(), slides, camera, raster)
    radii = splats.radii
    first_tiles, last_tiles = _tile_rectangles(splats.box_centres, radii, camera)
    seen = (centres[:, 2] > NEAR) & (first_tiles < last_tiles).all(1)

    order = torch.argsort(centres[:, 2].float(), stable=True)
    order = order[seen[order]]
    rows, columns = torch.meshgrid(torch.arange(camera.height), torch.arange(camera.width), indexing="ij")
    pixels = torch.stack([columns, rows], dim=-1).reshape(-1, 1, 2).double()
    gaussians, depths = splats.at(pixels, order)  # (pixels, surfels)
    in_rectangle = ((pixels // TILE >= first_tiles[order]) & (pixels // TILE < last_tiles[order])).all(2)
    densities = torch.where(in_rectangle & (depths >= NEAR), surfels.opacity_logits[order].sigmoid() * gaussians, 0)
    weights, transmittances = _blend_weights(densities)
    depths = torch.where(weights > 0, depths, 1)

    alpha = weights.sum(1)
    colors = _colors(surfels, camera, sh_degree)[order]
    in_front = (weights > 0) & (transmittances > 0.5)
    if raster.median == "deepest" and len(order):
        in_front &= torch.arange(len(order)) == (depths * in_front).argmax(1, keepdim=True)
    is_median = in_front & (in_front.cumsum(1) == in_front.sum(1, keepdim=True))
    maps = {
        "color": weights @ colors + (1 - alpha[:, None]) * torch.as_tensor(background, dtype=torch.float64),
        "alpha": alpha,
        "hits": (weights > 0).sum(1),
        "depth_sum": (weights * depths).sum(1),
        "normal": weights @ normals[order],
        "median_depth": (is_median * depths).sum(1),
    }
    if features is not None:
        maps["features"] = weights @ features.double()[order]
    if distortion != "none":
        runs = zip(weights.split(camera.width), depths.split(camera.width), strict=True)
        maps["distortion"] = torch.cat([_distortion(*run, distortion, ndc_far) for run in runs])
    images = {name: values.unflatten(0, (camera.height, camera.width)) for name, values in maps.items()}
    return Maps(radii=torch.where(seen, radii, 0).int(), **images)


def _tile_rectangles(centres: Tensor, radii: Tensor, camera: Camera) -> tuple[Tensor, Tensor]:
    tiles = centres.new_tensor([math.ceil(camera.width / TILE), math.ceil(camera.height / TILE)])
    edges = centres.detach() - radii[:, None], centres.detach() + radii[:, None] + TILE - 1
    first, last = ((edge / TILE).trunc().clamp(min=0).minimum(tiles) for edge in edges)
    return first, last


def _blend_weights(densities: Tensor) -> tuple[Tensor, Tensor]:
    """Each hit's weight, and the transmittance in front of it."""
    # The release passes the gradient through its clamp.
    alphas = densities - (densities.detach() - MAX_ALPHA).clamp(min=0)
    alphas = torch.where(alphas >= MIN_ALPHA, alphas, 0)
    after = torch.cumprod(1 - alphas, dim=1)
    before = after / (1 - alphas)
    return torch.where(after >= MIN_TRANSMITTANCE, alphas * before, 0), before


def _colors(surfels: Surfels, camera: Camera, sh_degree: int) -> Tensor:
    x, y, z = torch.nn.functional.normalize(surfels.means - camera.centre, dim=1).unbind(1)
    # Each real harmonic as its polynomial, and the square of its norm times 4π, with its sign.
    basis = [
        (torch.ones_like(x), 1),
        (y, -3), (z, 3), (x, -3),
        (x * y, 15), (y * z, -15), (3 * z * z - 1, 5 / 4), (x * z, -15), (x * x - y * y, 15 / 4),
        (y * (3 * x * x - y * y), -35 / 8), (x * y * z, 105), (y * (5 * z * z - 1), -21 / 8),
        (z * (5 * z * z - 3), 7 / 4), (x * (5 * z * z - 1), -21 / 8), (z * (x * x - y * y), 105 / 4),
        (x * (x * x - 3 * y * y), -35 / 8),
    ][: (sh_degree + 1) ** 2]  # fmt: skip
    values = torch.stack([term * math.copysign(math.sqrt(abs(k) / (4 * math.pi)), k) for term, k in basis], dim=1)
    return ((values[:, :, None] * surfels.sh[:, : len(basis)]).sum(1) + 0.5).clamp(min=0)


def _distortion(weights: Tensor, depths: Tensor, form: DistortionForm, far: float) -> Tensor:
    """The double sum itself, over the hits that count."""
    counted = weights > 0
    hits = torch.argsort(~counted, dim=1, stable=True)[:, : int(counted.sum(1).max())]
    weights, depths = weights.gather(1, hits), depths.gather(1, hits)
    values = depths if form == "l1" else far / (far - NEAR) * (1 - NEAR / depths)
    gaps = values[:, :, None] - values[:, None, :]
    return (weights[:, :, None] * weights[:, None, :] * (gaps.abs() if form == "l1" else gaps**2)).sum((1, 2)) / 2
