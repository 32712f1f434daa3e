"""Extra channels: `render(..., features=values)`."""

import ctypes
import sys

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

import surfel
from surfel import SurfelError, backend
from surfel.budget import Budget
from surfel.raster import reference
from surfel.raster.native import MAX_FEATURES
from surfel.surfels import SH_CONSTANT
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


def normal(*shape):
    return torch.randn(shape, generator=torch.Generator().manual_seed(sum(shape)))


def problem(surfels, camera, channels, others=()):
    """Values of both signs, and gradients for their map and for the `others`."""
    by_features = normal(camera.height, camera.width, channels)
    return normal(len(surfels), channels), random_upstream(camera, others) | {"features": by_features}


def differentiate(renderer, surfels, camera, values, upstream, **options):
    leaves = surfels.map(lambda tensor: tensor.detach().clone().requires_grad_())
    screen = leaves.means.new_zeros(len(leaves), 2, requires_grad=True)
    values = values.to(screen.device).detach().requires_grad_()
    maps = renderer(leaves, camera, features=values, screen=screen, **options)
    loss = sum((getattr(maps, name) * weights.to(screen.device)).sum() for name, weights in upstream.items())
    inputs = {**leaves.tensors(), "screen": screen, "values": values}
    found = torch.autograd.grad(loss, list(inputs.values()), materialize_grads=True)
    return maps, {name: gradient.cpu() for name, gradient in zip(inputs, found, strict=True)}


def compare(surfels, camera, device, channels, others=(), geometry=True, **options):
    inputs = camera, *problem(surfels, camera, channels, others)
    maps, ours = differentiate(surfel.render, surfels.to(device), *inputs, geometry=geometry, **options)
    expected, theirs = differentiate(reference.render, surfels.to(torch.float64), *inputs, **options)
    assert maps.features.shape == (camera.height, camera.width, channels)
    for channel in range(channels):
        assert relative_error(maps.features[..., channel], expected.features[..., channel]) < MAP_TOLERANCE
        assert relative_error(ours["values"][:, channel], theirs["values"][:, channel]) < GRADIENT_TOLERANCE
    for name in others:
        assert relative_error(getattr(maps, name), getattr(expected, name)) < MAP_TOLERANCE, name
    for name, gradient in ours.items():
        assert relative_error(gradient, theirs[name]) < GRADIENT_TOLERANCE, name
    return ours, theirs


def same_bits(first, second):
    (maps, found), (other_maps, other_found) = first, second
    return torch.equal(maps.features, other_maps.features) and all(
        torch.equal(gradient.float(), other_found[name].float()) for name, gradient in found.items()
    )


@pytest.mark.parametrize("channels", [1, 7, 64])
def test_features_match_the_reference(device, channels):
    compare(*random_scene(channels), device, channels, background=(0.2, 0.5, 0.9))


@pytest.mark.parametrize("primitive", ["surfel", "flat_gaussian", "gaussian"])
@pytest.mark.parametrize(
    ("others", "options"),
    [
        (("color", "alpha"), {"geometry": False}),
        (MAPS[:5], {"distortion": "none"}),
        (MAPS, {"distortion": "ndc_sq"}),
        (MAPS, {"distortion": "l1"}),
    ],
    ids=["no geometry", "none", "ndc_sq", "l1"],
)
def test_features_beside_the_other_maps(device, primitive, others, options):
    surfels, camera = random_scene(1, width=35, height=19)
    if primitive == "gaussian":
        scales = torch.cat([surfels.log_scales, surfels.log_scales[:, :1].roll(1, 0)], dim=1)
        surfels = surfel.Gaussians(**surfels.tensors() | {"log_scales": scales})
    raster = surfel.Raster("exact" if primitive == "surfel" else "affine")
    compare(surfels, camera, device, 3, others, raster=raster, **options)


@settings(max_examples=10)
@given(
    seed=st.integers(0, 10**6),
    channels=st.integers(1, 100),
    count=st.integers(20, 120),
    width=st.integers(9, 70),
    height=st.integers(9, 40),
    log_scale=st.floats(-3.5, -1),
)
def test_any_number_of_channels_on_random_scenes(device, seed, channels, count, width, height, log_scale):
    compare(*random_scene(seed, count, width, height, log_scale), device, channels, ["color"], distortion="none")


def test_surfels_that_cover_many_tiles(device):
    compare(*random_scene(3, count=6, width=70, height=50, log_scale=0), device, 35, distortion="none")


def test_surfels_that_cover_hundreds_of_tiles(device):
    pair = disks([[0, 0, 2], [0.5, 0.2, 3]], (1.0, 0.8), 0.5, (1, 0.1, 0.1, 0.2))
    compare(pair, pinhole(168, 144, 100), device, 17, geometry=False)


def test_hidden_surfels_get_their_own_gradients_right_and_stopped_rays_give_none(device):
    layers = disks(torch.stack([torch.zeros(40), torch.zeros(40), torch.linspace(2, 3, 40)], dim=1), 20.01, 0.3)
    ours, theirs = compare(layers, pinhole(8, 8, 10), device, 40, distortion="none")
    assert theirs["values"][24].all() and not theirs["values"][30:].any()
    for name in ("values", "opacity_logits"):
        errors, sizes = ((rows.reshape(40, -1)).norm(dim=1) for rows in (ours[name] - theirs[name], theirs[name]))
        assert (errors <= GRADIENT_TOLERANCE * sizes).all(), name


def test_two_layers_in_closed_form(device):
    layers = disks([[0, 0, 3], [0, 0, 2]], 1e3, [0.25, 0.5]).to(device)
    values = torch.tensor([[8.0, -16.0], [-2.0, 6.0]], device=device)
    for renderer, place in ((surfel.render, device), (reference.render, "cpu")):
        maps = renderer(layers.to(place), pinhole(3, 3, 10), background=(1, 1, 1), features=values.to(place))
        assert maps.features[1, 1].tolist() == pytest.approx([0.5 * -2 + 0.125 * 8, 0.5 * 6 - 0.125 * 16], abs=1e-5)


@pytest.mark.parametrize("signal", ["surface_and_filter", "absolute"])
def test_a_channel_moved_from_colour_to_the_features_pulls_as_before(device, signal):
    """The absolute signal must add the two pulls at each pixel before it drops their sign."""
    surfels, camera = random_scene(2)
    surfels.sh.clamp_(-1, 1)
    blue = SH_CONSTANT * surfels.sh[:, 0, 2:] + 0.5
    by_color = normal(camera.height, camera.width, 3)
    apart = {"color": by_color * torch.tensor([1, 1, 0]), "features": by_color[..., 2:]}
    options = {"sh_degree": 0, "raster": surfel.Raster(signal=signal)}
    (_, expected), (maps, found) = (
        differentiate(surfel.render, surfels.to(device), camera, blue, upstream, **options)
        for upstream in ({"color": by_color}, apart)
    )
    assert relative_error(maps.features, maps.color[..., 2:]) < 1e-6
    for name in ("means", "quats", "log_scales", "opacity_logits", "screen"):
        assert relative_error(found[name], expected[name]) < 1e-5, name


@pytest.mark.parametrize("distortion", ["ndc_sq", "l1"])
def test_features_that_no_loss_reads_change_no_bit(device, distortion):
    surfels, camera = random_scene(0)
    surfels, upstream = surfels.to(device), random_upstream(camera)
    maps, found = differentiate(surfel.render, surfels, camera, normal(60, 5), upstream, distortion=distortion)
    plain_maps, plain = gradients(surfel.render, surfels, camera, upstream, distortion=distortion)
    assert all(torch.equal(values, getattr(maps, name)) for name, values in vars(plain_maps).items())
    assert all(torch.equal(gradient, found[name]) for name, gradient in plain.items())
    assert not found["values"].any()


def test_fixed_values_still_move_the_surfels(device):
    surfels, camera = random_scene(0)
    values, upstream = problem(surfels, camera, 5)
    _, expected = differentiate(surfel.render, surfels.to(device), camera, values, upstream)
    leaves = surfels.to(device).map(torch.Tensor.requires_grad_)
    surfel.render(leaves, camera, features=values.to(device)).features.backward(upstream["features"].to(device))
    assert torch.equal(leaves.means.grad.cpu(), expected["means"])


def test_strided_and_double_values_and_gradients_give_the_same_bits(device):
    surfels, camera = random_scene(0)
    values, upstream = problem(surfels, camera, 5)
    planar = {"features": upstream["features"].permute(2, 0, 1).contiguous().permute(1, 2, 0)}
    plain = differentiate(surfel.render, surfels.to(device), camera, values, upstream)
    for other in (values.T.contiguous().T, values.double()):
        result = differentiate(surfel.render, surfels.to(device), camera, other, planar)
        assert same_bits(plain, result) and result[1]["values"].dtype == other.dtype


@pytest.mark.parametrize(("count", "channels"), [(0, 5), (9, 0), (0, 0)])
def test_no_surfels_or_no_channels(device, count, channels):
    surfels, camera = random_scene(0, count)
    maps, found = differentiate(surfel.render, surfels.to(device), camera, *problem(surfels, camera, channels))
    assert torch.equal(maps.features.cpu(), torch.zeros(camera.height, camera.width, channels))
    assert found["values"].shape == (count, channels) and not found["means"].any()


def test_the_most_channels(device):
    compare(*random_scene(0, count=4, width=3, height=2, log_scale=0), device, MAX_FEATURES)


def test_no_bit_depends_on_the_thread_count(device, threads):
    surfels, camera = random_scene(0, count=1031, width=70, height=35, log_scale=-3.5)
    inputs = surfels.to(device), camera, *problem(surfels, camera, 37, MAPS)
    results = []
    for count in (1, 3):
        threads(count)
        results.append(differentiate(surfel.render, *inputs))
    assert same_bits(*results)


def test_scratch_memory_does_not_grow_with_the_channels(device, monkeypatch):
    surfels, camera = random_scene(0, count=20, width=20, height=10)
    allocate, totals = backend.Workspace.allocate, []

    def count(workspace, size, for_frame):
        totals[-1] += size
        return allocate(workspace, size, for_frame)

    monkeypatch.setattr(backend.Workspace, "allocate", count)
    for channels in (32, 200):
        totals.append(0)
        differentiate(surfel.render, surfels.to(device), camera, *problem(surfels, camera, channels))
    assert totals[0] == totals[1] > 0


@pytest.fixture
def gpu(device, request):
    if request.node.callspec.params["device"] not in ("cuda", "emulated"):
        pytest.skip("not a GPU back end")


@pytest.mark.usefixtures("gpu")
def test_with_a_budget_the_host_never_waits(device):
    surfels, camera = random_scene(0, width=21, height=14)
    surfels, values = surfels.to(device), normal(60, 19).to(device).requires_grad_()
    budget, background = Budget(device), torch.zeros(3, device=device)
    budget.capacities = [10**4, 0]

    def step():
        surfel.render(surfels, camera, background=background, features=values, budget=budget).features.sum().backward()

    if device.type == "cuda":
        step(), step()  # the second also loads the kernel that adds gradients
        with torch.cuda.device(device):
            torch.cuda._sleep(2 * 10**9)  # about a second
        step()
        assert not torch.cuda.current_stream(device).query()
    else:
        waits = ctypes.c_int.in_dll(ctypes.CDLL(sys.modules["_emulated"].__file__), "emulator_synchronisations")
        before = waits.value
        step()
        assert waits.value == before
    assert budget.settle() is None and values.grad.any()


@pytest.mark.usefixtures("gpu")
def test_a_budget_that_overflows_is_reported_and_the_replay_gives_the_same_bits(device):
    surfels, camera = random_scene(0, width=21, height=14)
    inputs = surfels.to(device), camera, *problem(surfels, camera, 19, MAPS)
    budget, overflows = Budget(device), []
    for _ in range(3):  # the first lacks slots, and the second room for the hits
        result = differentiate(surfel.render, *inputs, distortion="l1", budget=budget)
        assert result[0].features.isfinite().all() and result[1]["values"].isfinite().all()
        overflows.append(budget.settle())
    assert overflows == [1, 1, None]
    assert same_bits(result, differentiate(surfel.render, *inputs, distortion="l1"))


@pytest.mark.parametrize(
    ("values", "message"),
    [
        (torch.zeros(60), r"shape \(60, C\).* not \(60,\)"),
        (torch.zeros(3, 60), r"shape \(60, C\).* not \(3, 60\)"),
        (torch.zeros(60, 2, 2), r"shape \(60, C\)"),
        (torch.zeros(60, 1).expand(60, MAX_FEATURES + 1), "limit of 4096"),
        (torch.zeros(60, 2, dtype=torch.int64), "floating point, not torch.int64"),
        (torch.zeros(60, 2, dtype=torch.complex64), "floating point"),
        (torch.zeros(60, 2, device="meta"), "on meta, but the surfels are on cpu"),
        (torch.zeros(60, 2).to_sparse(), "dense"),
        (torch.zeros(60, 2).numpy(), "torch tensor, not ndarray"),
    ],
)
def test_bad_values_are_named(values, message):
    with pytest.raises(SurfelError, match=message):
        surfel.render(*random_scene(0), features=values)


def test_features_that_were_not_given_cannot_be_read():
    with pytest.raises(SurfelError, match="features was not rendered"):
        _ = surfel.render(*random_scene(0)).features
