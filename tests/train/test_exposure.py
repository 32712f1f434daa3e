import math

import torch

from surfel import Maps
from surfel.train.exposure import MAX_GAIN, UNFORGIVEN, exposed

SURFACE = 0.1 + 0.5 * torch.rand(200, 300, 3, generator=torch.Generator().manual_seed(0))
SOLID, KEPT = torch.ones(200, 300), math.exp(UNFORGIVEN)


def as_photo(color):
    return (255 * color).round().byte()


def test_each_channel_s_gain_is_found_and_a_slight_one_is_left_to_the_model():
    color = exposed(Maps(color=SURFACE, alpha=SOLID), as_photo(SURFACE * torch.tensor([1.3, 0.7, 1.01])), None)
    assert torch.allclose(color, SURFACE * torch.tensor([1.3 / KEPT, 0.7 * KEPT, 1]), rtol=1e-3)
    assert torch.equal(color[..., 2], SURFACE[..., 2])


def test_the_background_and_a_soft_edge_keep_their_share():
    alpha = torch.linspace(-1, 2, 200).clamp(0, 1)[:, None, None] * SOLID[..., None]
    maps = Maps(color=alpha * SURFACE + 1 - alpha, alpha=alpha[..., 0])
    color = exposed(maps, as_photo(0.7 * alpha * SURFACE + 1 - alpha), torch.ones(3))
    assert torch.allclose(color, 0.7 * KEPT * alpha * SURFACE + 1 - alpha, rtol=2e-3)


def test_faint_surfels_get_no_gain_and_dark_ones_a_limited_one():
    photo = as_photo(SURFACE)
    assert torch.equal(exposed(Maps(color=0.1 * SURFACE, alpha=0.1 * SOLID), photo, None), 0.1 * SURFACE)
    assert torch.allclose(exposed(Maps(color=0.1 * SURFACE, alpha=SOLID), photo, None), 0.1 * MAX_GAIN * SURFACE)
