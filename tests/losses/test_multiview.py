import math

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.nn import functional

from surfel import Maps, SurfelError
from surfel.losses.multiview import warped_ncc_loss
from surfel.surfels import rotation_matrices
from tests.support import pinhole, relative_error

OPTIONS = (0.0015, 0.05, 0.9)


def rays_of(camera):
    """(H, W, 3), with z = 1."""
    rows, columns = torch.meshgrid(torch.arange(camera.height), torch.arange(camera.width), indexing="ij")
    return torch.stack([columns + 0.5, rows + 0.5, torch.ones_like(rows)], -1).double() @ camera.intrinsics.inverse().T


def plain_loss(maps, cameras, photos, noise, tolerance, cutoff):
    (camera, other), (own, theirs) = cameras, (photo.double().mean(2) / 255 for photo in photos)
    move = other.world_to_camera @ camera.world_to_camera.inverse()
    points = (rays_of(camera) * maps.expected_depth[..., None]) @ move[:3, :3].T + move[:3, 3]
    pixels = (points @ other.intrinsics.T)[..., :2] / points[..., 2:].clamp(min=0.2)
    size = pixels.new_tensor([other.width, other.height])
    facing = -(maps.normal @ move[:3, :3].T * functional.normalize(points, dim=-1)).sum(-1)
    seen = (
        (maps.alpha > 0.5) & (facing > 0.1) & (points[..., 2] > 0.2) & ((pixels >= 0.5) & (pixels < size - 0.5)).all(-1)
    )
    warped = functional.grid_sample(theirs[None, None], (2 * pixels / size - 1)[None], align_corners=False)[0, 0]

    counts, own, warped = (functional.unfold(image[None], 5, padding=2) for image in (seen.double(), own, warped))
    count = counts.sum(0).clamp(min=1)
    own, warped = ((values - (values * counts).sum(0) / count) * counts for values in (own, warped))
    pairs = (own, warped), (own, own), (warped, warped)
    covariance, *variances = ((a * b).sum(0) / count + noise**2 for a, b in pairs)
    mismatch = (1 - covariance / (variances[0] * variances[1]).sqrt()).clamp(max=cutoff)
    return (tolerance * (mismatch / tolerance).log1p() * seen.flatten() * (count >= 3)).mean()


def pair(width=48, height=36):
    """Two cameras of different sizes, 15° apart, that look at (0, 0, 2)."""
    pose = torch.eye(4).double()
    pose[:3, :3] = rotation_matrices(pose.new_tensor([math.cos(0.13), 0.02, math.sin(0.13), 0.05]))
    pose[:3, 3] = pose.new_tensor([0, 0, 2.1]) - 2 * pose[:3, 2]
    turn = torch.eye(4).double()
    turn[:3, :3], turn[:3, 3] = rotation_matrices(turn.new_tensor([0.3, -0.5, 0.7, 0.2])), 0.4
    first = pinhole(width, height, 60, 66, 0.4 * width, 0.55 * height, turn)
    return first, pinhole(width + 3, height + 5, 63, world_to_camera=pose @ turn), pose


def ball(camera, pose, radius=1.0):
    """Its maps and photo. Its nearest point is 2 from the first camera, and `pose` is from that camera to this one."""
    rays, centre = rays_of(camera), pose[:3, :3] @ pose.new_tensor([0, 0, 3]) + pose[:3, 3]
    square, along = rays.square().sum(-1), rays @ centre
    reach = along**2 - square * (centre @ centre - radius**2)
    depth = (along - reach.clamp(min=0).sqrt()) / square
    normal = (rays * depth[..., None] - centre) / radius
    x, y, _ = (normal @ pose[:3, :3]).unbind(-1)
    shades = torch.stack([(17 * x + 5 * y).sin(), (9 * x - 14 * y).sin(), (11 * x).cos()], -1)
    alpha = 0.9 * (reach > 0)
    maps = {"alpha": alpha, "depth_sum": alpha * depth, "normal": alpha[..., None] * normal}
    return {name: values.float() for name, values in maps.items()}, ((128 + 100 * shades) * alpha[..., None]).byte()


def loss_and_gradients(function, maps, target, cameras, photos):
    leaves = {name: values.to(target).clone().requires_grad_() for name, values in maps.items()}
    photos = [photo.to(leaves["alpha"].device) for photo in photos]
    loss = function(Maps(**leaves), cameras, photos, *OPTIONS)
    found = torch.autograd.grad(3 * loss, [leaves["depth_sum"], leaves["alpha"]])
    return [loss.detach().cpu(), *(gradient.cpu() for gradient in found)]


def two_views(width=48, height=36, radius=1.0):
    first, second, pose = pair(width, height)
    same = torch.eye(4).double()
    return ball(first, same, radius)[0], (first, second), (ball(first, same)[1], ball(second, pose)[1])


@given(width=st.integers(8, 70), height=st.integers(8, 60))
def test_matches_plain_torch(device, width, height):
    maps, *views = two_views(width, height)
    generator = torch.Generator().manual_seed(width * height)
    fading = 1.1 - 0.7 * torch.rand(height, width, generator=generator) ** 3
    maps["alpha"] *= fading
    maps["depth_sum"] *= fading * (1 + 0.05 * torch.randn(height, width, generator=generator))
    ours = loss_and_gradients(warped_ncc_loss, maps, device, *views)
    theirs = loss_and_gradients(plain_loss, maps, torch.float64, *views)
    assert theirs[0] > 0.005 and all(relative_error(*both) < 1e-3 for both in zip(ours, theirs, strict=True))


def test_a_curved_surface_is_drawn_to_its_true_place_whatever_the_exposure(device):
    found = {}
    for radius in (0.98, 1, 1.02):
        maps, cameras, (own, theirs) = two_views(radius=radius)
        found[radius] = loss_and_gradients(warped_ncc_loss, maps, device, cameras, (own, (0.6 * theirs + 30).byte()))
    assert found[1][0] < min(found[0.98][0], found[1.02][0])
    assert found[0.98][1].sum() > 0 > found[1.02][1].sum()


def test_a_view_that_shares_nothing_gives_zeros(device):
    maps, (first, _), (own, _) = two_views()
    away = pinhole(1, 1, 60, world_to_camera=torch.tensor([-1.0, 1, -1, 1]).double().diag() @ first.world_to_camera)
    assert not any(map(torch.any, loss_and_gradients(warped_ncc_loss, maps, device, (first, away), (own, own[:1, :1]))))


def test_the_thread_count_changes_no_bit(device, threads):
    maps, *views = two_views(67, 53, 0.97)
    threads(1)
    alone = loss_and_gradients(warped_ncc_loss, maps, device, *views)
    threads(3)
    assert all(map(torch.equal, alone, loss_and_gradients(warped_ncc_loss, maps, device, *views)))


def test_options_that_would_divide_by_zero_are_refused():
    maps, *views = two_views()
    with pytest.raises(SurfelError, match="must be positive"):
        warped_ncc_loss(Maps(**maps), *views, 0, 0.05, 0.9)


def test_masked_pixels_of_either_photo_have_no_effect(device):
    maps, cameras, photos = two_views(radius=0.98)
    valid = [torch.ones(photo.shape[:2], dtype=torch.bool, device=device) for photo in photos]
    valid[0][10:16, 12:22] = valid[1][22:28, 20:30] = False

    def found(paint, valid_given):
        painted = [photo.masked_fill(~each.cpu()[..., None], paint) for photo, each in zip(photos, valid, strict=True)]
        return loss_and_gradients(lambda *given: warped_ncc_loss(*given, valid_given), maps, device, cameras, painted)

    assert all(map(torch.equal, found(0, valid), found(255, valid)))
    for partly in ((valid[0], None), (None, valid[1])):
        assert found(0, partly)[0] != found(255, partly)[0]
