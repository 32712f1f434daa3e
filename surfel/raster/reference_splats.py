"""The reference renderer's two projections. Pixel centres are at integers."""

import torch
from torch import Tensor

from surfel.camera import Camera
from surfel.settings import Raster

FLAT_SCALE = 1e-6


class ExactSplats:
    """Ray-splat intersection and the low-pass filter (eqs. 7 to 11)."""

    def __init__(
        self, centres: Tensor, axes: Tensor, scales: Tensor, slides: Tensor, camera: Camera, raster: Raster
    ) -> None:
        self.raster = raster
        intrinsics = camera.intrinsics - camera.intrinsics.new_tensor([[0, 0, 0.5], [0, 0, 0.5], [0, 0, 0]])
        still = intrinsics @ torch.cat([axes[:, :, :2] * scales[:, None], centres[:, :, None]], dim=2)
        self.matrices = still + torch.nn.functional.pad((slides * centres[:, 2:].detach())[:, :, None], (2, 0, 0, 1))

        # The dual conic of the 3σ circle's image gives its box.
        matrices = self.matrices if raster.signal == "surface_and_filter" else still
        duals = matrices * matrices.new_tensor([9, 9, -1]) @ matrices.transpose(1, 2)
        duals = duals / duals[:, 2:, 2:]
        self.box_centres = duals[:, :2, 2]
        extents = (self.box_centres**2 - duals.diagonal(dim1=1, dim2=2)[:, :2]).detach().clamp(min=1e-4).sqrt()
        self.radii = extents.amax(1).clamp(min=3 * 0.707106).ceil()
        projected = matrices[:, :2, 2] / matrices[:, 2:, 2]
        self.filter_centres = self.box_centres if raster.filter_centre == "box" else projected

    def at(self, pixels: Tensor, chosen: Tensor) -> tuple[Tensor, Tensor]:
        """The filtered Gaussian's value and the hit's depth; the depth is 0 where the ray misses the plane."""
        row_x, row_y, row_z = self.matrices[chosen].unbind(1)
        hits = torch.linalg.cross(pixels[..., :1] * row_z - row_x, pixels[..., 1:] * row_z - row_y)
        meets = hits[..., 2:] != 0
        points = torch.where(meets, hits / torch.where(meets, hits[..., 2:], 1), 0)  # (u, v, 1)
        surface = points[..., :2].square().sum(2)
        low_pass = (pixels - self.filter_centres[chosen]).square().sum(2) / self.raster.filter_variance
        on_surface = surface <= low_pass
        # Where the filter wins, the release holds (u, v) fixed in the depth's gradient.
        held = points.detach() if self.raster.filter_depth == "hit" else points.new_tensor([0, 0, 1])
        depths = (torch.where(on_surface[..., None], points, held) * row_z).sum(2)
        return torch.exp(-0.5 * torch.where(on_surface, surface, low_pass)), depths


class AffineSplats:
    """3DGS's projection: Σ' = J W Σ Wᵀ Jᵀ + 0.3 I, at the centre's depth."""

    def __init__(
        self, centres: Tensor, axes: Tensor, scales: Tensor, slides: Tensor, camera: Camera, _raster: Raster
    ) -> None:
        focal, principal = centres.new_tensor(camera.pinhole).split(2)
        size = centres.new_tensor([camera.width, camera.height])
        self.depths = centres[:, 2]
        projected = focal * centres[:, :2] / centres[:, 2:] + principal
        self.box_centres = projected - 0.5 + slides

        held = projected.clamp(-0.15 * size, 1.15 * size) - principal
        jacobians = torch.cat([focal.diag().expand(len(held), 2, 2), -held[:, :, None]], dim=2) / centres[:, 2:, None]
        scales = torch.nn.functional.pad(scales, (0, 3 - scales.shape[1]), value=FLAT_SCALE)
        factors = jacobians @ (axes * scales[:, None])
        self.covariances = factors @ factors.transpose(1, 2) + 0.3 * torch.eye(2)
        least, most = torch.linalg.eigvalsh(self.covariances.detach()).unbind(1)
        self.radii = (3 * ((most + least) / 2 + ((most - least) / 2).clamp(min=0.1**0.5)).sqrt()).ceil()

    def at(self, pixels: Tensor, chosen: Tensor) -> tuple[Tensor, Tensor]:
        offsets = pixels - self.box_centres[chosen]
        forms = torch.einsum("pni,nij,pnj->pn", offsets, self.covariances[chosen].inverse(), offsets)
        return torch.exp(-0.5 * forms), self.depths[chosen].expand_as(forms)
