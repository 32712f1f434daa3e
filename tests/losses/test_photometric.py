import pytest
import torch
from hypothesis import example, given
from hypothesis import strategies as st

from surfel import SurfelError
from surfel.losses.photometric import photometric_loss
from tests.support import relative_error


def plain_loss(color, photo, dssim_weight):
    bell = torch.exp(-(torch.arange(-5.0, 6.0).double() ** 2) / (2 * 1.5**2))
    window = (torch.outer(bell, bell) / bell.sum() ** 2).expand(3, 1, 11, 11)
    a, b = color.permute(2, 0, 1), photo.permute(2, 0, 1).double() / 255

    def mean(image):
        return torch.nn.functional.conv2d(image, window, padding=5, groups=3)

    variances = mean(a * a) - mean(a) ** 2 + mean(b * b) - mean(b) ** 2
    covariance = mean(a * b) - mean(a) * mean(b)
    ssim = (2 * mean(a) * mean(b) + 1e-4) * (2 * covariance + 9e-4)
    ssim = ssim / ((mean(a) ** 2 + mean(b) ** 2 + 1e-4) * (variances + 9e-4))
    return (1 - dssim_weight) * (a - b).abs().mean() + dssim_weight * (1 - ssim.mean())


def images(width, height, noise=0.2):
    generator = torch.Generator().manual_seed(width * height)
    photo = torch.randint(256, (height, width, 3), generator=generator, dtype=torch.uint8)
    return photo / 255 + noise * torch.randn(photo.shape, generator=generator), photo


def loss_and_gradient(function, color, photo, weight=0.2):
    color = color.clone().requires_grad_()
    loss = function(color, photo, weight)
    (3 * loss).backward()
    return loss.detach(), color.grad


@given(width=st.integers(1, 70), height=st.integers(1, 70), weight=st.sampled_from([0, 0.2, 1]))
@example(width=1, height=1, weight=0.2)
def test_matches_a_plain_convolution(device, width, height, weight):
    color, photo = images(width, height)
    ours = loss_and_gradient(photometric_loss, color.to(device), photo.to(device), weight)
    theirs = loss_and_gradient(plain_loss, color.double(), photo, weight)
    assert all(relative_error(*pair) < 1e-4 for pair in zip(ours, theirs, strict=True))


def test_a_perfect_render_has_no_l1_gradient(device):
    color, photo = images(20, 20, noise=0)
    loss, gradient = loss_and_gradient(photometric_loss, color.to(device), photo.to(device), 0)
    assert loss == 0 and not gradient.any()


def test_the_thread_count_changes_no_bit(device, threads):
    color, photo = (image.to(device) for image in images(53, 67))
    threads(1)
    alone = loss_and_gradient(photometric_loss, color, photo)
    threads(3)
    assert all(map(torch.equal, alone, loss_and_gradient(photometric_loss, color, photo)))


def test_a_float_photo_is_refused():
    color, _ = images(4, 4)
    with pytest.raises(SurfelError, match="uint8"):
        photometric_loss(color, color, 0.2)
