"""The same tasks on gsplat 1.5.3, with every advantage that it can have.

Its stages are called directly, which spares it `rasterization_2dgs`'s matrix inverse and normals from depth. It gets
our fused image and normal losses, torch's fused Adam, and a densification statistic that never waits for the GPU.
"""

import math
from functools import partial

import gsplat
import torch
from torch import Tensor

from surfel.camera import Camera
from surfel.harness.verbs.timing.tasks import BOTH_WAYS, FORWARD, STEP, Task, TaskMaker
from surfel.losses.normal import normal_loss
from surfel.losses.photometric import photometric_loss
from surfel.raster.maps import NEAR, Maps
from surfel.scene import Scene
from surfel.settings import TrainingSettings
from surfel.surfels import MAX_SH_DEGREE, Surfels

TILE = 16


class Model:
    def __init__(self, surfels: Surfels, scene: Scene) -> None:
        device = surfels.means.device
        tensors = (
            surfels.tensors()
            | {
                "log_scales": torch.nn.functional.pad(surfels.log_scales, (0, 1)),  # it takes a third, and ignores it
                "sh": surfels.sh[:, :1],
                "higher_sh": surfels.sh[:, 1:],  # torch's Adam has one rate for each tensor
            }
        )
        self.leaves = {name: tensor.detach().contiguous().clone().requires_grad_() for name, tensor in tensors.items()}
        self.matrices = {
            camera: [
                values.float().to(device)[None] for values in (camera.world_to_camera, camera.intrinsics, camera.centre)
            ]
            for camera in (view.camera for view in scene.views)
        }

    def joined_sh(self) -> Tensor:
        return torch.cat([self.leaves["sh"], self.leaves["higher_sh"]], dim=1)

    def render(self, camera: Camera, sh: Tensor) -> tuple[tuple[Tensor, ...], Tensor, Tensor]:
        """Colour with depth, alpha, normal, distortion and median depth; the radii; the densification signal's leaf."""
        pose, intrinsics, centre = self.matrices[camera]
        means, size = self.leaves["means"], (camera.width, camera.height)
        radii, centres, depths, transforms, normals = gsplat.fully_fused_projection_2dgs(
            means, self.leaves["quats"], self.leaves["log_scales"].exp(), pose, intrinsics, *size, near_plane=NEAR
        )
        grid = [math.ceil(side / TILE) for side in size]
        _, keys, entries = gsplat.isect_tiles(centres, radii, depths, TILE, *grid, n_images=1)
        offsets = gsplat.isect_offset_encode(keys, 1, *grid)
        colors = gsplat.spherical_harmonics(MAX_SH_DEGREE, (means - centre)[None], sh[None], (radii > 0).all(dim=-1))
        channels = torch.cat([(colors + 0.5).clamp_min(0), depths[..., None]], dim=-1)
        opacities = self.leaves["opacity_logits"].sigmoid()[None]
        screen = torch.zeros_like(centres, requires_grad=True)
        maps = gsplat.rasterize_to_pixels_2dgs(
            centres, transforms, channels, opacities, normals, screen, *size, TILE, offsets, entries, distloss=True
        )
        return maps, radii, screen

    @torch.no_grad()
    def maps(self, camera: Camera) -> Maps:
        """Those that it defines as we do."""
        (channels, alpha, normal, _, _), _, _ = self.render(camera, self.joined_sh())
        return Maps(color=channels[0, ..., :3], alpha=alpha[0, ..., 0], normal=normal[0])


def _render(surfels: Surfels, scene: Scene, _settings: TrainingSettings, *, backward: bool) -> Task:
    model = Model(surfels, scene)
    sh = model.joined_sh().detach().requires_grad_()
    leaves = [sh, *(leaf for name, leaf in model.leaves.items() if not name.endswith("sh"))]

    @torch.set_grad_enabled(backward)
    def run() -> None:
        for view in scene.views:
            maps, _, _ = model.render(view.camera, sh)
            if backward:
                torch.autograd.grad(maps, leaves, maps)

    return run


def _steps(surfels: Surfels, scene: Scene, settings: TrainingSettings) -> Task:
    model, rates = Model(surfels, scene), settings.train.rates
    photos = [view.image.to(surfels.means.device) for view in scene.views]
    in_order = [
        rates.final_position * scene.extent,
        rates.rotation,
        rates.scale,
        rates.opacity,
        rates.color,
        rates.higher_sh,
    ]
    groups = [{"params": [leaf], "lr": rate} for leaf, rate in zip(model.leaves.values(), in_order, strict=True)]
    optimizer = torch.optim.Adam(groups, eps=1e-15, fused=True)
    sums, counts = surfels.means.new_zeros(2, len(surfels))

    def run() -> None:
        for view, photo in zip(scene.views, photos, strict=True):
            (channels, alpha, normal, distortion, median), radii, screen = model.render(view.camera, model.joined_sh())
            maps = Maps(alpha=alpha[0, ..., 0], normal=normal[0], median_depth=median[0, ..., 0])
            loss = photometric_loss(channels[0, ..., :3], photo, settings.train.dssim_weight)
            loss = loss + settings.normal.weight * normal_loss(maps, view.camera, "median", "code")
            (
                loss + 0.01 * distortion.mean()
            ).backward()  # its distortion is in units of depth, and needs a far smaller weight
            assert screen.grad is not None
            sums.add_(screen.grad[0].norm(dim=1))
            counts.add_(radii[0, :, 0] > 0)
            optimizer.step()
            optimizer.zero_grad()

    return run


TASKS: dict[str, TaskMaker] = {
    FORWARD: partial(_render, backward=False),
    BOTH_WAYS: partial(_render, backward=True),
    STEP: _steps,
}
