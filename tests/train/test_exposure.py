import math

import torch

from surfel import Maps
from surfel.losses.fused import MapGradients
from surfel.train.exposure import exposed, exposed_backward

SURFACE = 0.1 + 0.5 * torch.rand(200, 300, 3, generator=torch.Generator().manual_seed(0))
SOLID, KEPT = torch.ones(200, 300), math.exp(0.02)


def expose(device, color, alpha, photo, background=0.0):
    gradients = MapGradients.of(Maps(color=color.to(device), alpha=alpha.to(device)), "color", "alpha")
    behind = torch.full((3,), background, device=device)
    color, gains = exposed(gradients, (255 * photo).round().byte().to(device), behind)
    return color.cpu(), gains, gradients


def test_each_channel_s_gain_is_found_and_a_slight_one_is_left_to_the_model(device):
    color, *_ = expose(device, SURFACE, SOLID, SURFACE * torch.tensor([1.3, 0.7, 1.01]))
    assert torch.allclose(color, SURFACE * torch.tensor([1.3 / KEPT, 0.7 * KEPT, 1]), rtol=1e-3)
    assert torch.equal(color[..., 2], SURFACE[..., 2])


def test_the_background_and_a_soft_edge_keep_their_share(device):
    alpha = torch.linspace(-1, 2, 200).clamp(0, 1)[:, None, None] * SOLID[..., None]
    render, photo = (gain * alpha * SURFACE + 1 - alpha for gain in (1, 0.7))
    color, gains, gradients = expose(device, render, alpha[..., 0], photo, background=1.0)
    assert torch.allclose(color, 0.7 * KEPT * alpha * SURFACE + 1 - alpha, rtol=2e-3)

    gradients["color"] = SURFACE.to(device, copy=True)
    exposed_backward(gradients, gains, torch.ones(3, device=device), is_black=False)
    render, alpha, gains = render.requires_grad_(), alpha.requires_grad_(), gains.cpu()
    ((render - (1 - alpha)) * gains + (1 - alpha)).backward(SURFACE)
    assert torch.allclose(gradients["color"].cpu(), render.grad)
    assert torch.allclose(gradients["alpha"].cpu(), alpha.grad[..., 0], atol=1e-6)


def test_faint_surfels_get_no_gain_and_dark_ones_a_limited_one(device):
    assert torch.equal(expose(device, 0.1 * SURFACE, 0.1 * SOLID, SURFACE)[0], 0.1 * SURFACE)
    assert torch.allclose(expose(device, 0.1 * SURFACE, SOLID, SURFACE)[0], 0.2 * SURFACE)
