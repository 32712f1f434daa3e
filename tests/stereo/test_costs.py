"""The kernel, against plain torch that warps each sample through the exact homography."""

import torch
from torch.nn import functional

from surfel.backend import Workspace
from surfel.stereo.view import LIKENESS, NOISE, StereoView, dot
from tests.stereo.places import corner


def views_on(device, mask=None):
    scene, depths = corner()
    views = [StereoView.of(view.camera, view.image, mask, 1, Workspace(device)) for view in scene.views[2:7]]
    views[2].neighbours = views[:2] + views[3:]
    return views[2], depths[4]


def floor_of(view):
    """The plane z = 0."""
    down = -view.camera.world_to_camera[:3, 2] / view.camera.centre[2]
    return down.to(view.rays)[:, None, None].expand_as(view.rays)


def plain_costs(view, plane):
    """For one plane at all pixels. Also where each neighbour has the whole window in its frame."""

    def windows(image):
        return functional.unfold(image[None], 5, padding=2).unflatten(1, (view.camera.height, -1))

    def grey_of(each):
        return each.grey[each.grey >= 0].view(each.usable.shape).cpu().double()

    own = windows(grey_of(view))
    weights = windows(torch.ones_like(own[0])) / (1 + ((own - own[12]) / LIKENESS) ** 2)
    weights /= weights.sum(0)
    own -= (weights * own).sum(0)
    points, costs, whole = view.camera.unproject(1 / dot(plane, view.rays).cpu().double()), [], True
    for other in view.neighbours:
        projection = other.camera.intrinsics @ other.camera.world_to_camera[:3]
        pixels = points @ projection[:, :3].T + projection[:, 3]
        places = (
            2 * pixels[..., :2] / pixels[..., 2:] / pixels.new_tensor([other.camera.width, other.camera.height]) - 1
        )
        warped = windows(
            functional.grid_sample(grey_of(other).round()[None, None], places[None], align_corners=False)[0, 0]
        )
        warped -= (weights * warped).sum(0)
        pairs = (own, warped), (own, own), (warped, warped)
        covariance, first, second = ((weights * a * b).sum(0) + NOISE for a, b in pairs)
        costs.append((1 - covariance / (first * second).sqrt()).clamp(0, 1))
        whole &= windows(((places.abs() < 0.95).all(-1) & (pixels[..., 2] > 0)).double()).all(0)
    best = torch.stack(costs).sort(0).values
    return 0.45 * best[0] + 0.35 * best[1] + 0.2 * best[2], whole


def test_costs_match_plain_torch_and_are_least_on_the_surface(device):
    view, depths = views_on(device)
    planes = torch.stack([scale * floor_of(view) for scale in (1, 0.93, 1.07)])
    costs = view.costs_of(planes).cpu()
    on_floor = view.camera.unproject(depths)[..., 2].abs() < 1e-4
    for plane, ours in zip(planes, costs, strict=True):
        expected, whole = plain_costs(view, plane)
        assert (counted := whole & on_floor).sum() > 500
        # The kernel takes the warp as affine across a window.
        assert (ours - expected)[counted].abs().mean() < 0.003
    assert (costs.argmin(0) == 0)[counted].float().mean() > 0.95


def test_what_cannot_be_seen_costs_the_most(device):
    mask = torch.ones(72, 96, dtype=torch.bool)
    mask[50:, :30] = False
    view, _ = views_on(device, mask)
    floor = floor_of(view)
    costs = view.costs_of(torch.stack([floor, -floor, 0 * floor, 1e4 * floor, torch.nan * floor])).cpu()
    assert costs[0, 60:, 40:60].mean() < 0.1
    assert costs[0][~mask].min() > 0.999
    assert costs[1:, 50:].min() > 0.999
