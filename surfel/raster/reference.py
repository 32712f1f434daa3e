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
from surfel.settings import DistortionForm
from surfel.surfels import MAX_SH_DEGREE, Surfels, rotation_matrices

TILE = 16
MIN_ALPHA, MAX_ALPHA = 1 / 255, 0.99
# The kernels' float32 drops the second of two clamped hits, whose transmittance is 1e-4 exactly.
MIN_TRANSMITTANCE = 1e-4 * (1 + 1e-9)


def render(
    surfels: Surfels,
    camera: Camera,
    sh_degree: int = MAX_SH_DEGREE,
    background: Tensor | Sequence[float] = (0.0, 0.0, 0.0),
    *,
    distortion: DistortionForm = "ndc_sq",
    ndc_far: float = 100.0,
    screen: Tensor | None = None,
) -> Maps:
    """As `surfel.render`, on the CPU. Time and memory go as surfels × pixels."""
    surfels = surfels.to(torch.float64)
    rotation, translation = camera.world_to_camera[:3, :3], camera.world_to_camera[:3, 3]
    centres = surfels.means @ rotation.T + translation
    frames = rotation @ rotation_matrices(surfels.quats)
    tangents = frames[:, :, :2] * surfels.log_scales.exp()[:, None]
    facing = (frames[:, :, 2] * centres).sum(1)
    normals = frames[:, :, 2] * -facing.sign()[:, None]

    # M of eq. 7, for pixel centres at integers.
    intrinsics = camera.intrinsics - camera.intrinsics.new_tensor([[0, 0, 0.5], [0, 0, 0.5], [0, 0, 0]])
    matrices = intrinsics @ torch.cat([tangents, centres[:, :, None]], dim=2)
    filter_centres, radii = _boxes(matrices)
    first_tiles, last_tiles = _tile_rectangles(filter_centres, radii, camera)
    seen = (centres[:, 2] > NEAR) & (facing != 0) & (first_tiles < last_tiles).all(1)
    if screen is not None:
        slide = (screen - screen.detach()) * centres[:, 2:].detach() * screen.new_tensor([camera.width, camera.height])
        matrices = matrices + torch.nn.functional.pad(slide[:, :, None] / 2, (2, 0, 0, 1))

    order = torch.argsort(centres[:, 2].float(), stable=True)
    order = order[seen[order]]
    rows, columns = torch.meshgrid(torch.arange(camera.height), torch.arange(camera.width), indexing="ij")
    pixels = torch.stack([columns, rows], dim=-1).reshape(-1, 1, 2).double()
    gaussians, depths = _intersect(matrices[order], filter_centres[order], pixels)  # (pixels, surfels)
    in_rectangle = ((pixels // TILE >= first_tiles[order]) & (pixels // TILE < last_tiles[order])).all(2)
    densities = torch.where(in_rectangle & (depths >= NEAR), surfels.opacity_logits[order].sigmoid() * gaussians, 0)
    weights, transmittances = _blend_weights(densities)
    depths = torch.where(weights > 0, depths, 1)

    alpha = weights.sum(1)
    colors = _colors(surfels, camera, sh_degree)[order]
    in_front = (weights > 0) & (transmittances > 0.5)
    is_median = in_front & (in_front.cumsum(1) == in_front.sum(1, keepdim=True))
    maps = {
        "color": weights @ colors + (1 - alpha[:, None]) * torch.as_tensor(background, dtype=torch.float64),
        "alpha": alpha,
        "hits": (weights > 0).sum(1),
        "depth_sum": (weights * depths).sum(1),
        "normal": weights @ normals[order],
        "median_depth": (is_median * depths).sum(1),
    }
    if distortion != "none":
        runs = zip(weights.split(camera.width), depths.split(camera.width), strict=True)
        maps["distortion"] = torch.cat([_distortion(*run, distortion, ndc_far) for run in runs])
    images = {name: values.unflatten(0, (camera.height, camera.width)) for name, values in maps.items()}
    return Maps(radii=torch.where(seen, radii, 0).int(), **images)


def _boxes(matrices: Tensor) -> tuple[Tensor, Tensor]:
    """The centre (N, 2) and whole-pixel radius (N,) of the screen box of each 3σ circle."""
    dual_conics = matrices * matrices.new_tensor([9, 9, -1]) @ matrices.transpose(1, 2)
    dual_conics = dual_conics / dual_conics[:, 2:, 2:]
    centres = dual_conics[:, :2, 2]
    extents = (centres**2 - dual_conics.diagonal(dim1=1, dim2=2)[:, :2]).detach().clamp(min=1e-4).sqrt()
    return centres, extents.amax(1).clamp(min=3 * 0.707106).ceil()


def _tile_rectangles(centres: Tensor, radii: Tensor, camera: Camera) -> tuple[Tensor, Tensor]:
    tiles = centres.new_tensor([math.ceil(camera.width / TILE), math.ceil(camera.height / TILE)])
    edges = centres.detach() - radii[:, None], centres.detach() + radii[:, None] + TILE - 1
    first, last = ((edge / TILE).trunc().clamp(min=0).minimum(tiles) for edge in edges)
    return first, last


def _intersect(matrices: Tensor, filter_centres: Tensor, pixels: Tensor) -> tuple[Tensor, Tensor]:
    """The filtered Gaussian's value and the hit's depth; the depth is 0 where the ray misses the plane."""
    row_x, row_y, row_z = matrices.unbind(1)
    hits = torch.linalg.cross(pixels[..., :1] * row_z - row_x, pixels[..., 1:] * row_z - row_y)
    meets = hits[..., 2:] != 0
    points = torch.where(meets, hits / torch.where(meets, hits[..., 2:], 1), 0)  # (u, v, 1)
    surface = points[..., :2].square().sum(2)
    low_pass = 2 * (pixels - filter_centres).square().sum(2)
    on_surface = surface <= low_pass
    # Where the filter wins, the release holds (u, v) fixed in the depth's gradient.
    depths = (torch.where(on_surface[..., None], points, points.detach()) * row_z).sum(2)
    return torch.exp(-0.5 * torch.where(on_surface, surface, low_pass)), depths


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
