import json
import math
import weakref
from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.ndimage import gaussian_filter

from surfel import Model, SurfelError, image_metrics
from surfel.metrics.image import Pair, held_out_scores, psnr
from tests.support import photographed_scene, random_scene, settings


def flat(render_level, photo_level):
    return torch.full((12, 16, 3), render_level / 255), torch.full((12, 16, 3), photo_level, dtype=torch.uint8)


def decibels(error_in_levels):
    return 20 * math.log10(255 / error_in_levels)


def scipy_ssim(a, b):
    def mean(image):
        return gaussian_filter(image, 1.5, mode="constant", radius=5, axes=(0, 1))

    luminance = (2 * mean(a) * mean(b) + 0.01**2) / (mean(a) ** 2 + mean(b) ** 2 + 0.01**2)
    variances = mean(a * a + b * b) - mean(a) ** 2 - mean(b) ** 2
    return np.mean(luminance * (2 * (mean(a * b) - mean(a) * mean(b)) + 0.03**2) / (variances + 0.03**2))


def test_training_psnr_clamps_and_does_not_quantise():
    assert psnr(*flat(100.5, 100)) == pytest.approx(decibels(0.5), abs=1e-3)
    assert psnr(*flat(400, 250)) == pytest.approx(decibels(5))


@pytest.mark.parametrize(("render", "photo", "error"), [(102.9, 100, 2), (400, 250, 5), (-30, 3, 3)])
def test_held_out_renders_are_clipped_and_truncated(render, photo, error):
    assert held_out_scores([flat(render, photo)], None)["psnr_test"] == pytest.approx(decibels(error), abs=1e-3)


def test_decibels_are_averaged_and_not_errors():
    scores = held_out_scores([flat(1.5, 0), flat(100.5, 0)], None)
    assert scores["psnr_test"] == pytest.approx(decibels(10))


def test_a_perfect_view_scores_finitely(device):
    photo = torch.arange(256, dtype=torch.uint8).reshape(16, 16, 1).repeat(1, 1, 3)
    scores = held_out_scores([((photo / 255).to(device), photo)], None)
    perfect = {"psnr_test": 100, "psnr_gains_test": 100, "ssim_test": 1}
    assert json.loads(json.dumps(scores, allow_nan=False)) == pytest.approx(perfect)


@given(width=st.integers(1, 40), height=st.integers(1, 40), noise=st.sampled_from([0.02, 0.3]))
def test_ssim_is_the_zero_padded_one_of_the_quantised_render(device, width, height, noise):
    random = np.random.default_rng([width, height])
    photo = random.integers(0, 256, (height, width, 3), np.uint8)
    render = np.float32(photo / 255 + random.normal(0, noise, photo.shape))
    scores = held_out_scores([(torch.from_numpy(render).to(device), torch.from_numpy(photo))], None)
    saved = (render.clip(0, 1) * 255).astype(np.uint8)
    assert scores["ssim_test"] == pytest.approx(scipy_ssim(saved / 255, photo / 255), abs=1e-5)


@pytest.mark.parametrize("background", ["black", "white"])
def test_with_gains_a_held_out_photo_s_exposure_costs_nothing_but_its_errors_do(background):
    scene = photographed_scene(views=3)
    model = Model.of(random_scene(0, 40, log_scale=-2)[0], scene, settings(f"train.background={background}"), {})
    maps, noise = model.render(scene.views[0]), torch.randn(30, 40, 3, generator=torch.Generator().manual_seed(0))
    backdrop = (1 - maps.alpha[..., None]) * (background == "white")

    def scores(gains, levels=0):
        photo = 255 * (backdrop + torch.tensor(gains) * (maps.color - backdrop)) + levels * noise
        view = replace(scene.views[0], image=photo.round().clamp(0, 255).byte())
        return image_metrics(model, replace(scene, test_views=(view,)))

    changed = scores([1.9, 0.6, 1.0])  # some of it saturates
    assert changed["psnr_test"] < 30 and changed["psnr_gains_test"] > decibels(0.3)  # the photo's rounding
    assert decibels(10) < scores([1.9, 0.6, 1.0], levels=10)["psnr_gains_test"] < decibels(7)  # clipping hides some
    assert scores([0.1, 0.1, 0.1])["psnr_gains_test"] < 30


def test_masked_pixels_count_for_no_score():
    valid = torch.arange(200).expand(120, 200) < 50
    photo = torch.randint(50, 200, (120, 200, 3), generator=torch.Generator().manual_seed(0), dtype=torch.uint8)
    color = photo.roll(1, 0) / 255
    masked = held_out_scores([Pair(color, photo, valid)], None)
    assert masked == held_out_scores([Pair(color * valid[..., None], photo * valid[..., None], valid)], None)
    cropped = held_out_scores([Pair(color[:, :50].contiguous(), photo[:, :50])], None)
    assert masked["psnr_test"] == pytest.approx(cropped["psnr_test"])
    assert masked["psnr_gains_test"] == pytest.approx(cropped["psnr_gains_test"])
    assert masked["ssim_test"] == pytest.approx(cropped["ssim_test"], abs=5 / 50)  # the window reaches under the mask


def test_a_wholly_masked_view_has_no_score():
    scene = photographed_scene(views=3)
    model = Model.of(random_scene(1, 40, log_scale=-2)[0], scene, settings(), {})
    hidden = replace(scene.views[0], mask=torch.zeros(30, 40, dtype=torch.bool))
    more = replace(scene, views=(*scene.views, hidden), test_views=(hidden, scene.views[1]), ignores_masked=True)
    assert image_metrics(model, more) == image_metrics(model, replace(scene, test_views=scene.views[1:2]))


def test_views_are_not_kept():
    renders = []

    def pairs():
        for _ in range(5):
            assert sum(render() is not None for render in renders) <= 1
            color, photo = flat(1, 2)
            renders.append(weakref.ref(color))
            yield color, photo

    held_out_scores(pairs(), None)
    assert len(renders) == 5


@pytest.mark.parametrize(
    ("pairs", "cause"),
    [([], "no held-out views"), ([flat(math.nan, 0)], "NaN"), ([(torch.zeros(4, 4, 3), flat(0, 0)[1])], "shape")],
)
def test_what_cannot_be_scored_is_refused(pairs, cause):
    with pytest.raises(SurfelError, match=cause):
        held_out_scores(pairs, None)
