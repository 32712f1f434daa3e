"""The kernels against the float64 reference, on scenes that the release's files do not cover."""

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import surfel
from surfel.raster import reference
from tests.support import (
    GRADIENT_TOLERANCE,
    MAP_TOLERANCE,
    MAPS,
    disks,
    gradients,
    pinhole,
    random_scene,
    random_upstream,
    relative_error,
)


def compare(surfels, camera, device, names=MAPS, **options):
    upstream = random_upstream(camera, names)
    maps, ours = gradients(surfel.render, surfels.to(device), camera, upstream, **options)
    expected, theirs = gradients(reference.render, surfels.to(torch.float64), camera, upstream, **options)
    assert torch.allclose(maps.radii.cpu().float(), expected.radii.float(), rtol=MAP_TOLERANCE)
    for name in names:
        assert relative_error(getattr(maps, name), getattr(expected, name)) < MAP_TOLERANCE, name
    for name, gradient in ours.items():
        assert relative_error(gradient, theirs[name]) < GRADIENT_TOLERANCE, name
    return ours, theirs


@given(
    seed=st.integers(0, 10**6),
    count=st.integers(20, 70),
    width=st.integers(9, 70),
    height=st.integers(9, 40),
    log_scale=st.floats(-3.5, -1),
    distance=st.floats(1, 4),
    sh_degree=st.integers(0, 3),
    distortion=st.sampled_from(["ndc_sq", "l1"]),
)
def test_random_scenes(device, seed, count, width, height, log_scale, distance, sh_degree, distortion):
    surfels, camera = random_scene(seed, count, width, height, log_scale, distance)
    compare(surfels, camera, device, sh_degree=sh_degree, background=(0.2, 0.5, 0.9), distortion=distortion)


@pytest.mark.parametrize("names", [("color",), ("alpha",), ("normal", "depth_sum"), ("color", "median_depth")])
def test_backward_passes_that_skip_channels(device, names):
    compare(*random_scene(1), device, names)


@pytest.mark.parametrize("options", [{"distortion": "l1"}, {"distortion": "ndc_sq"}, {"ndc_far": 0.5}])
def test_distortion_alone_matches_the_double_sum(device, options):
    compare(*random_scene(2, count=150), device, ["distortion"], **options)


@pytest.mark.parametrize("count", [40, 700, 2300])
def test_l1_drops_no_hit_of_a_long_ray_with_ties(device, count):
    generator = torch.Generator().manual_seed(count)
    means = torch.rand(count // 2, 3, generator=generator) * torch.tensor([0.025, 0.025, 1]) + torch.tensor([0, 0, 2])
    quats = torch.tensor([1.0, 0, 0, 0]) + 0.1 * torch.randn(count // 2, 4, generator=generator)
    clones = disks(means.repeat(2, 1), 0.5, 0.00396, quats.repeat(2, 1))
    camera = pinhole(2, 1, 500)
    assert surfel.render(clones.to(device), camera, distortion="l1").hits.tolist() == [[count, count]]
    compare(clones, camera, device, ["distortion"], distortion="l1")


@pytest.mark.parametrize("deepest", [2.1, 3, 500])
@pytest.mark.parametrize("count", [7, 9, 17, 65, 150, 500])
def test_l1_of_rays_with_unlike_counts_and_any_range_of_depths(device, count, deepest):
    generator = torch.Generator().manual_seed(count)
    depths = 2 * (deepest / 2) ** torch.rand(count, 1, generator=generator)
    means = depths * torch.cat([0.3 * torch.rand(count, 2, generator=generator) - 0.15, torch.ones(count, 1)], dim=1)
    quats = torch.tensor([1.0, 0, 0, 0]) + 0.3 * torch.randn(count, 4, generator=generator)
    tangle, camera = disks(means, 0.2, 0.01, quats), pinhole(5, 5, 10)
    tangle.log_scales[:] += depths.log()
    maps = surfel.render(tangle.to(device), camera, distortion="l1")
    assert maps.hits.min() < maps.hits.max() and maps.hits.max() > 0.6 * count
    expected = reference.render(tangle.to(torch.float64), camera, distortion="l1").distortion
    assert torch.allclose(maps.distortion.cpu().double(), expected, rtol=1e-4, atol=0)
    compare(tangle, camera, device, ["distortion"], distortion="l1")


def test_each_hidden_surfel_gets_its_own_gradient_right(device):
    """Adam rescales every gradient, so those behind a transmittance of 1e-3 matter as much as any."""
    generator = torch.Generator().manual_seed(0)
    means = torch.stack([torch.zeros(25), torch.zeros(25), torch.linspace(2, 3, 25)], dim=1)
    layers = disks(means, 20.01, 0.3, colors=torch.rand(25, 3, generator=generator))
    ours, theirs = compare(layers, pinhole(8, 8, 10), device, ["color"], sh_degree=0)
    assert theirs["opacity_logits"][-1].abs() < 1e-3 * theirs["opacity_logits"].abs().max()
    assert torch.allclose(ours["opacity_logits"].double(), theirs["opacity_logits"], rtol=GRADIENT_TOLERANCE, atol=0)


def test_long_thin_surfels_across_many_tiles(device):
    surfels, camera = random_scene(3, count=25, width=150, height=100)
    surfels.log_scales[:] = torch.tensor([-0.5, -5.0])
    compare(surfels, camera, device)


def test_surfels_across_hundreds_of_tiles_and_one_that_they_hide(device):
    means = [[0, 0, 2], [0.5, 0.2, 2.5], [-1, 0, 3], *[[0, 0, 4]] * 3, [0, 0, 5]]
    layers, camera = disks(means, 100.0, 0.98), pinhole(168, 144, 100)
    layers.log_scales[:3], layers.opacity_logits[:3] = torch.tensor([[0.0], [-1], [-0.5]]), -1
    ours, _ = compare(layers, camera, device, ["color", "depth_sum"])
    assert ours["opacity_logits"][:5].all() and not ours["opacity_logits"][-1]


def test_a_view_that_sees_few_of_many_surfels(device):
    surfels, camera = random_scene(10, count=2501, width=20, height=12, log_scale=-3)
    surfels.means[:] *= 6
    ours, theirs = compare(surfels, camera, device)
    assert 20 < theirs["opacity_logits"].count_nonzero() < 600
    assert torch.equal(ours["sh"].flatten(1).any(1), theirs["sh"].flatten(1).any(1))


@pytest.mark.parametrize("variance", [0.5, 0.03])
@pytest.mark.parametrize("distance", [0.6, 2])
def test_no_single_pixel_misses_its_filter_or_its_near_plane(device, distance, variance):
    """The kernels skip both wherever they can prove that neither counts, and a norm over the image would not tell."""
    surfels, camera = random_scene(11, count=200, width=70, height=50, log_scale=-3, distance=distance)
    surfels.opacity_logits.clamp_(max=-2)
    raster = surfel.Raster(filter_variance=variance)
    ours = surfel.render(surfels.to(device), camera, raster=raster).alpha.cpu()
    assert (ours - reference.render(surfels.to(torch.float64), camera, raster=raster).alpha).abs().max() < 1e-4


def test_vanishing_scales_stay_finite(device):
    surfels, camera = random_scene(4)
    surfels.log_scales[::2, 0], surfels.log_scales[::3, 1] = -25, -120
    maps, found = gradients(surfel.render, surfels.to(device), camera, random_upstream(camera))
    assert all(values.isfinite().all() for values in [*vars(maps).values(), *found.values()])


def test_the_background_takes_a_gradient(device):
    surfels, camera = random_scene(5)
    found = []
    for renderer, model in ((surfel.render, surfels.to(device)), (reference.render, surfels)):
        background = torch.tensor([0.1, 0.2, 0.3], requires_grad=True)
        renderer(model, camera, background=background).color.square().sum().backward()
        found.append(background.grad)
    assert relative_error(*found) < GRADIENT_TOLERANCE


def test_the_reference_has_true_derivatives_where_the_surface_wins():
    """Finite differences, on disks that are large and faint enough for neither of the release's bends to apply."""
    surfels, camera = random_scene(6, count=3, width=6, height=5, log_scale=1.5)
    surfels.opacity_logits.clamp_(-1, 1)
    upstream = random_upstream(camera)

    def loss(*parameters):
        maps = reference.render(surfel.Surfels(*parameters), camera, sh_degree=1, distortion="l1")
        return sum((getattr(maps, name) * weights).sum() for name, weights in upstream.items())

    assert torch.autograd.gradcheck(loss, [tensor.double().requires_grad_() for tensor in surfels.tensors().values()])


RULES = {"median": "deepest", "filter_centre": "projected", "filter_depth": "centre", "signal": "surface_and_filter"}
GEOMETRY = {"depth_sum", "median_depth", "distortion"}
CHANGED_MAPS = {"median": {"median_depth"}, "filter_centre": set(MAPS), "filter_depth": GEOMETRY, "signal": set()}


def slivers(seed):
    """Long, thin and near, so that the filter often wins and perspective moves the box's centre."""
    surfels, camera = random_scene(seed, count=120, log_scale=-2, distance=2)
    surfels.log_scales[::2, 1] -= 3
    return surfels, camera


@pytest.mark.parametrize("rule", RULES)
def test_each_rule_matches_the_reference_and_changes_only_what_it_should(device, rule):
    surfels, camera = slivers(7)
    raster = surfel.Raster(**{rule: RULES[rule]})
    changed, _ = compare(surfels, camera, device, raster=raster)
    maps = surfel.render(surfels.to(device), camera, raster=raster)
    plain_maps, plain = gradients(surfel.render, surfels.to(device), camera, random_upstream(camera))
    differences = {name: relative_error(getattr(maps, name), getattr(plain_maps, name)) for name in MAPS}
    assert {name for name, difference in differences.items() if difference > 1e-3} >= CHANGED_MAPS[rule]
    if rule != "filter_depth":  # which also draws the pixels whose ray misses the plane
        assert {name for name, difference in differences.items() if difference} == CHANGED_MAPS[rule]
    if rule == "signal":
        assert [name for name in plain if not torch.equal(plain[name], changed[name])] == ["screen"]
        assert relative_error(changed["screen"], plain["screen"]) > 0.1


@given(seed=st.integers(0, 10**6), variance=st.floats(0.01, 0.4))
def test_a_narrower_filter(device, seed, variance):
    compare(*slivers(seed), device, raster=surfel.Raster(filter_depth="centre", filter_variance=variance))


@pytest.mark.parametrize("projection", ["exact", "affine"])
def test_the_absolute_signal_sums_what_each_pixel_alone_would_give(device, projection):
    surfels, camera = random_scene(9, count=12, width=6, height=5, log_scale=-0.7)
    upstream = random_upstream(camera)
    pulls = []
    for pixel in torch.eye(30).reshape(30, 5, 6, 1):
        alone = {name: (values.view(5, 6, -1) * pixel).view_as(values) for name, values in upstream.items()}
        pulls.append(gradients(reference.render, surfels, camera, alone, raster=surfel.Raster(projection))[1]["screen"])
    raster = surfel.Raster(projection, signal="absolute")
    ours = gradients(surfel.render, surfels.to(device), camera, upstream, raster=raster)[1]["screen"]
    assert relative_error(ours, torch.stack(pulls).abs().sum(0)) < GRADIENT_TOLERANCE
    assert relative_error(ours, sum(pulls).abs()) > 0.1


@pytest.mark.parametrize("distortion", ["ndc_sq", "l1"])
def test_all_the_paper_s_rules_together(device, distortion):
    compare(*slivers(8), device, raster=surfel.Raster(**RULES), distortion=distortion)


@given(
    seed=st.integers(0, 10**6),
    log_scale=st.floats(-4, -1),
    distance=st.floats(0.5, 4),
    flat=st.booleans(),
    distortion=st.sampled_from(["ndc_sq", "l1"]),
)
def test_the_affine_baselines(device, seed, log_scale, distance, flat, distortion):
    surfels, camera = random_scene(seed, log_scale=log_scale, distance=distance)
    if not flat:
        scales = torch.cat([surfels.log_scales, surfels.log_scales[:, :1].roll(1, 0)], dim=1)
        surfels = surfel.Gaussians(**surfels.tensors() | {"log_scales": scales})
    compare(surfels, camera, device, raster=surfel.Raster("affine"), distortion=distortion, background=(1, 1, 1))
