import pytest
import torch

from surfel import Maps
from surfel.train.exposure import FORGIVEN, MAX_GAIN, exposed


def surface(alpha):
    return alpha * (0.1 + 0.5 * torch.rand(20, 30, 3, generator=torch.Generator().manual_seed(0)))


@pytest.mark.parametrize("alpha", [1.0, 0.05])
def test_each_channel_s_gain_is_found_even_through_faint_surfels(alpha):
    gains = torch.tensor([1.3, 0.7, 1.0])
    photo = (255 * surface(1) * gains).round().byte()
    color = exposed(Maps(color=surface(alpha), alpha=torch.full((20, 30), alpha)), photo, None)
    assert torch.allclose(color, surface(alpha) * gains**FORGIVEN, rtol=2e-3)


def test_the_background_keeps_its_colour():
    alpha, white = torch.ones(20, 30), torch.ones(3)
    alpha[:10] = 0
    behind = 1 - alpha[..., None]
    photo = (255 * (0.7 * surface(alpha[..., None]) + behind)).round().byte()
    color = exposed(Maps(color=surface(alpha[..., None]) + behind, alpha=alpha), photo, white)
    assert torch.allclose(color, 0.7**FORGIVEN * surface(alpha[..., None]) + behind, rtol=2e-3)


def test_black_and_empty_renders_stay_finite():
    photo = torch.full((20, 30, 3), 255, dtype=torch.uint8)
    assert not exposed(Maps(color=surface(0), alpha=torch.zeros(20, 30)), photo, None).any()
    dim = exposed(Maps(color=surface(0.01), alpha=torch.ones(20, 30)), photo, None)
    assert torch.allclose(dim, surface(0.01) * MAX_GAIN**FORGIVEN)
