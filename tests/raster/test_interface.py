import pytest
import torch

import surfel
from surfel import SurfelError
from tests.support import random_scene


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"sh_degree": 4}, "sh_degree"),
        ({"background": (0, 0)}, "background"),
        ({"distortion": "l2"}, "ndc_sq, l1, none"),
        ({"ndc_far": 0.2}, "near plane"),
    ],
)
def test_bad_arguments_are_named(options, message):
    with pytest.raises(SurfelError, match=message):
        surfel.render(*random_scene(0), **options)


def test_a_skipped_map_cannot_be_mistaken_for_zeros(device):
    surfels, camera = random_scene(0)
    full, color_only = (surfel.render(surfels.to(device), camera, geometry=geometry) for geometry in (True, False))
    assert torch.allclose(color_only.color, full.color, atol=1e-6)
    with pytest.raises(SurfelError, match="normal was not rendered"):
        _ = color_only.normal
    with pytest.raises(SurfelError, match="distortion was not rendered"):
        _ = surfel.render(surfels.to(device), camera, distortion="none").distortion


def test_strided_and_double_inputs_give_the_same_maps_and_get_gradients():
    surfels, camera = random_scene(0)
    strided = surfels.map(lambda tensor: tensor.double().repeat_interleave(2, 0)[::2].requires_grad_())
    maps = surfel.render(strided, camera)
    assert torch.equal(maps.color, surfel.render(surfels, camera).color)
    maps.color.permute(2, 0, 1)[1].sum().backward()
    assert strided.means.grad.dtype == torch.float64 and strided.means.grad.any()


def test_renders_can_overlap_and_be_differentiated_twice(device):
    surfels, camera = random_scene(0)
    surfels = surfels.to(device).map(torch.Tensor.requires_grad_)
    first = surfel.render(surfels, camera).color.sum()
    (alone,) = torch.autograd.grad(first, surfels.means, retain_graph=True)
    second = surfel.render(surfels, camera.resized(20, 20)).color.sum()
    (both,) = torch.autograd.grad(first + 0 * second, surfels.means)
    assert torch.equal(alone, both)


def test_values_that_are_not_finite_crash_nothing(device):
    for name in ("means", "quats", "log_scales", "opacity_logits"):
        for value in (torch.nan, torch.inf, -torch.inf, 1e30):
            surfels, camera = random_scene(0)
            getattr(surfels, name)[::3] = value
            surfels = surfels.to(device).map(torch.Tensor.requires_grad_)
            maps = surfel.render(surfels, camera, distortion="l1")
            (maps.alpha + maps.distortion).sum().backward()
            assert maps.alpha.min() >= 0 and maps.alpha.max() <= 1


def test_a_colour_that_is_not_a_number_reaches_the_picture(device):
    surfels, camera = random_scene(0)
    surfels.sh[:, 0, 1] = torch.nan
    color = surfel.render(surfels.to(device), camera).color
    assert color[..., 1].isnan().any() and color[..., 0].isfinite().all()


def test_an_unusable_instruction_set_is_refused(monkeypatch):
    monkeypatch.setenv("SURFEL_CPU_KERNELS", "avx1024")
    with pytest.raises(SurfelError, match="runs only scalar, default"):
        surfel.render(*random_scene(0))
