"""Scenes whose maps can be worked out on paper."""

import math

import pytest
import torch

import surfel
from surfel.raster import reference
from tests.support import MAPS, disks, gpu_error, gradients, pinhole, random_scene, random_upstream

TURNED_45_ABOUT_Y = (math.cos(math.pi / 8), 0, -math.sin(math.pi / 8), 0)  # into the plane z = const + x


@pytest.fixture(params=["kernels", "reference"])
def render(request, device):
    if request.param == "reference":
        return reference.render
    return lambda surfels, *arguments, **options: surfel.render(surfels.to(device), *arguments, **options)


def test_depth_is_where_the_ray_meets_the_plane(render):
    maps = render(disks([0, 0, 2], 0.5, 0.9, TURNED_45_ABOUT_Y), pinhole(21, 21, 50))
    for depth in (maps.median_depth, maps.expected_depth):
        assert depth[10, [15, 5]].tolist() == pytest.approx([2 / 0.9, 2 / 1.1], rel=1e-5)
    assert (maps.normal[10, 15] / maps.alpha[10, 15]).tolist() == pytest.approx([0.5**0.5, 0, -(0.5**0.5)], abs=1e-5)


def test_l1_is_positive_when_hits_arrive_far_then_near(render):
    # The first centre is nearer, but its tilted plane meets the axis at depth 3.
    pair = disks([[-2, 0, 1], [0, 0, 2]], 1000.0, 0.5, [TURNED_45_ABOUT_Y, (1, 0, 0, 0)])
    maps = render(pair, pinhole(1, 1, 1), distortion="l1")
    assert maps.depth_sum.item() == pytest.approx(0.5 * 3 + 0.25 * 2, rel=1e-4)
    assert maps.distortion.item() == pytest.approx(0.125, rel=1e-4)


def test_squared_distortion_of_a_thin_distant_surface_keeps_its_bits(device):
    depths = 50 + 0.01 * (2 * torch.rand(50, generator=torch.Generator().manual_seed(0)) - 1)
    layers, camera = disks(depths[:, None] * torch.tensor([0, 0, 1.0]), 10.0, 0.1), pinhole(16, 16, 100)
    ours = surfel.render(layers.to(device), camera).distortion.cpu().double()
    assert ours.min() > 0
    assert torch.allclose(ours, reference.render(layers, camera).distortion, rtol=0.01, atol=0)


def test_the_principal_point_is_honoured(render, device):
    camera = pinhole(101, 75, 90, 110, 30.5, 50.5)
    disk = disks([0, 0, 2], 0.1, 0.8)
    maps = render(disk, camera)
    assert divmod(int(maps.alpha.argmax()), 101) == (50, 30)
    assert maps.alpha[50, 39].item() == pytest.approx(0.8 * math.exp(-2), rel=1e-4)
    assert maps.alpha[61, 30].item() == pytest.approx(0.8 * math.exp(-2), rel=1e-4)
    assert maps.normal[50, 30].tolist() == pytest.approx([0, 0, -0.8], abs=1e-6 + 0.8 * gpu_error(device))

    alpha = render(disk, camera.resized(50, 38)).alpha.cpu()
    centroid = [
        float((alpha.sum(axis) * (torch.arange(size) + 0.5)).sum() / alpha.sum()) for axis, size in [(0, 50), (1, 38)]
    ]
    assert centroid == pytest.approx([30.5 * 50 / 101, 50.5 * 38 / 75], abs=0.02)


def test_worked_example(render):
    maps = render(disks([0.1, -0.05, 2], (0.2, 0.1), 0.8, (0.9, 0.3, 0.2, 0.1)), pinhole(64, 48, 60))
    rows, columns = [23, 25, 22], [36, 40, 34]
    assert maps.radii.tolist() == [17]
    assert maps.alpha[rows, columns].tolist() == pytest.approx([0.753830, 0.434333, 0.795050], abs=2e-6)
    assert maps.median_depth[rows, columns].tolist() == pytest.approx([1.994028, 1.963365, 2.009722], abs=2e-6)


def test_the_second_of_two_clamped_hits_is_dropped(render):
    assert render(disks([[0, 0, 2], [0, 0, 3]], 9.0, 0.999), pinhole(1, 1, 1)).alpha.item() == pytest.approx(0.99)


@pytest.mark.parametrize("means", [[[0, 0, -2], [50, 0, 2], [0, 0, 0], [0, 0, 0.2]], []])
@pytest.mark.parametrize("distortion", ["ndc_sq", "l1"])
def test_a_view_that_sees_nothing_gives_the_background_and_zero_gradients(device, means, distortion):
    camera = pinhole(20, 10, 20)
    options = {"background": (0.25, 0.5, 1.0), "distortion": distortion}
    maps, found = gradients(
        surfel.render, disks(means, 0.1, 0.9).to(device), camera, random_upstream(camera), **options
    )
    assert torch.equal(maps.color.cpu(), torch.tensor([0.25, 0.5, 1.0]).expand(10, 20, 3))
    assert not any(getattr(maps, name).any() for name in [*MAPS[1:], "expected_depth", "radii"])
    assert not any(gradient.any() for gradient in found.values())


@pytest.mark.parametrize("distortion", ["ndc_sq", "l1"])
def test_the_thread_count_changes_no_bit(device, threads, distortion):
    surfels, camera = random_scene(0, count=3001, width=131, height=77, log_scale=-3.5)
    runs = []
    for count in (1, 2, 3):
        threads(count)
        maps, found = gradients(
            surfel.render, surfels.to(device), camera, random_upstream(camera), distortion=distortion
        )
        runs.append([*vars(maps).values(), *found.values()])
    assert all(torch.equal(*pair) for run in runs[1:] for pair in zip(runs[0], run, strict=True))


def test_a_round_gaussian_is_dilated_and_lies_at_its_centre_s_depth(render):
    flat = disks([0, 0, 2], 0.1, 0.8, TURNED_45_ABOUT_Y)
    ball = surfel.Gaussians(**flat.tensors() | {"log_scales": flat.log_scales[:, [0, 0, 0]]})
    for model, variance in [(ball, 2**2 + 0.3), (flat, 2**2 / 2 + 0.3)]:
        maps = render(model, pinhole(21, 21, 40), raster=surfel.Raster("affine"))
        assert maps.alpha[10, 13].item() == pytest.approx(0.8 * math.exp(-0.5 * 3**2 / variance), rel=1e-5)
        assert maps.expected_depth[10, [7, 13]].tolist() == pytest.approx([2, 2])


def test_the_paper_s_median_is_the_deepest_hit_in_front_not_the_last(render):
    pair = disks([[-2, 0, 1], [0, 0, 2]], 1000.0, 0.3, [TURNED_45_ABOUT_Y, (1, 0, 0, 0)])
    medians = [
        render(pair, pinhole(1, 1, 1), raster=surfel.Raster(median=rule)).median_depth for rule in ("last", "deepest")
    ]
    assert list(map(float, medians)) == pytest.approx([2, 3], rel=1e-4)
