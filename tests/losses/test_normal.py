import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from surfel import Maps, render
from surfel.losses.normal import normal_loss
from tests.support import disks, gpu_error, pinhole, relative_error


def plain_loss(maps, camera, depth, form, rays):
    fx, fy, cx, cy = camera.pinhole
    cx, cy = (cx - 0.5, cy - 0.5) if rays == "exact" else (cx, cy)
    rows, columns = torch.meshgrid(torch.arange(camera.height), torch.arange(camera.width), indexing="ij")
    rays = torch.stack([(columns.double() - cx) / fx, (rows.double() - cy) / fy, torch.ones_like(rows)], dim=-1)
    points = maps.depth(depth)[..., None] * rays
    product = torch.linalg.cross(points[2:, 1:-1] - points[:-2, 1:-1], points[1:-1, 2:] - points[1:-1, :-2])
    target = torch.zeros_like(points)
    target[1:-1, 1:-1] = torch.nn.functional.normalize(product, dim=-1)
    agreement = (maps.normal * target).sum(-1)
    return (maps.alpha - agreement if form == "paper" else 1 - maps.alpha.detach() * agreement).mean()


def random_maps(width, height):
    """A bumpy surface with a hole."""
    generator = torch.Generator().manual_seed(width * height)
    alpha = 0.1 + 0.9 * torch.rand(height, width, generator=generator)
    alpha[height // 2 :, : width // 3] = 0
    depths = (2 + 0.2 * torch.rand(2, height, width, generator=generator)) * (alpha > 0)
    normal = alpha[..., None] * torch.randn(height, width, 3, generator=generator)
    return {"alpha": alpha, "depth_sum": alpha * depths[0], "median_depth": depths[1], "normal": normal}


def loss_and_gradients(function, maps, target, *arguments):
    leaves = {name: values.to(target).clone().requires_grad_() for name, values in maps.items()}
    loss = function(Maps(**leaves), *arguments)
    found = torch.autograd.grad(3 * loss, list(leaves.values()), materialize_grads=True)
    # No surfel reads the gradient at an empty pixel.
    return [loss.detach().cpu(), *(gradient.cpu()[maps["alpha"] > 0] for gradient in found)]


@given(
    width=st.integers(1, 50),
    height=st.integers(1, 50),
    depth=st.sampled_from(["median", "expected"]),
    form=st.sampled_from(["code", "paper"]),
    rays=st.sampled_from(["shifted", "exact"]),
)
def test_matches_plain_torch(device, width, height, depth, form, rays):
    maps, camera = random_maps(width, height), pinhole(width, height, 40, 55, 0.3 * width, 0.6 * height)
    ours = loss_and_gradients(normal_loss, maps, device, camera, depth, form, rays)
    theirs = loss_and_gradients(plain_loss, maps, torch.float64, camera, depth, form, rays)
    assert all(relative_error(*pair) < 1e-4 for pair in zip(ours, theirs, strict=True))


@pytest.mark.parametrize("size", [(101, 75), (50, 38)])
@pytest.mark.parametrize("depth", ["median", "expected"])
def test_a_tilted_plane_agrees_with_its_own_depth_under_an_off_centre_camera(device, size, depth):
    camera = pinhole(101, 75, 90, 110, 30.5, 50.5).resized(*size)
    maps = render(disks([0, 0, 2], 0.8, 0.9, (0.95, 0.2, -0.15, 0.1)).to(device), camera)
    assert maps.alpha.min() > 0
    on_border = float(maps.alpha.sum() - maps.alpha[1:-1, 1:-1].sum()) / maps.alpha.numel()
    assert normal_loss(maps, camera, depth, "paper").item() == pytest.approx(on_border, abs=5e-5)


def test_the_thread_count_changes_no_bit(device, threads):
    arguments = normal_loss, random_maps(53, 67), device, pinhole(53, 67, 50), "expected", "code"
    threads(1)
    alone = loss_and_gradients(*arguments)
    threads(3)
    assert all(map(torch.equal, alone, loss_and_gradients(*arguments)))


def test_only_the_exact_rays_recover_a_plane_s_normal_in_a_wide_view(device):
    camera = pinhole(9, 9, 6)
    maps = render(disks([0, 0, 2], 0.9, 0.9, (0.95, 0.2, -0.15, 0.1)).to(device), camera)
    inner = Maps(**{name: getattr(maps, name)[:7, :7][2:, 2:] for name in ("alpha", "normal", "median_depth")})
    on_border = float(inner.alpha.sum() - inner.alpha[1:-1, 1:-1].sum()) / 25
    exact, shifted = (normal_loss(inner, pinhole(5, 5, 6), "median", "paper", rays) for rays in ("exact", "shifted"))
    tolerance = 1e-6 + 2 * gpu_error(device)  # the loss is the difference of two means of weights
    assert abs(exact - on_border) < tolerance and shifted - on_border > 1e-5
