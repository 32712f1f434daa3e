"""Pixels that a mask hides have no effect on a training."""

from dataclasses import replace

import numpy as np
import pytest
import torch

from surfel import SurfelError, configure, load_scene, render, train_model
from surfel.data.colmap import ColmapCamera
from surfel.losses.normal import normal_loss
from surfel.losses.photometric import photometric_loss
from surfel.train.trainer import Trainer
from tests.data.captures import Ball
from tests.support import photographed_scene, random_scene, relative_error, same, settings, trained, write

PART = """
def loss(step):
    other = step.neighbours[0]
    return (step.maps.color - step.view.photo).square().mean() + (step.render(other).color - other.photo).abs().mean()
"""


@pytest.fixture(scope="module")
def scene():
    """A bar crosses each photo but the last, at its own place."""
    scene, views = photographed_scene(views=14, width=24, height=18, points=60), []
    for index, view in enumerate(scene.views[:3]):
        mask = torch.ones(18, 24, dtype=torch.bool)
        mask[:, 6 + 3 * index : 12 + 3 * index] = False
        views.append(replace(view, mask=mask if index < 2 else None))
    return replace(scene, views=tuple(views), ignores_masked=True)


def painted(scene, color):
    images = [torch.where(view.mask[..., None], view.image, torch.tensor(color).byte()) for view in scene.views[:2]]
    return replace(scene, views=(*map(lambda a, b: replace(a, image=b), scene.views, images), scene.views[2]))


@pytest.mark.parametrize("words", ["recipe=code", "recipe=best loss.multiview.after=0 exposure=gains loss=[mine]"])
def test_what_lies_under_a_mask_changes_no_bit(scene, tmp_path, words):
    write(tmp_path, {"loss/mine.py": PART, "loss/mine.yaml": "weight: 0.3"})
    chosen = settings("warmup=none", "train.iterations=8", f"plugins={tmp_path}", *words.split())
    magenta, green = painted(scene, (255, 0, 255)), painted(scene, (0, 255, 0))
    assert same(trained(magenta, chosen), trained(green, chosen))
    assert not same(*(trained(replace(each, ignores_masked=False), chosen) for each in (magenta, green)))


def test_masks_that_hide_nothing_or_are_only_for_the_mesh_change_no_bit(scene):
    chosen = settings("warmup=none", "train.iterations=8", "exposure=gains")
    masks = None, torch.ones(18, 24, dtype=torch.bool)
    bare, white = (replace(scene, views=[replace(view, mask=mask) for view in scene.views]) for mask in masks)
    expected = trained(bare, chosen)
    assert same(expected, trained(white, chosen))
    assert same(expected, trained(replace(scene, ignores_masked=False), chosen))


@pytest.mark.parametrize("words", ["recipe=code", "dist=l1 depth=expected normal=paper train.background=white"])
def test_each_loss_is_a_sum_over_the_other_pixels(device, scene, tmp_path, words):
    write(tmp_path, {"loss/mine.py": PART, "loss/mine.yaml": "weight: 1"})
    chosen = settings("warmup=none", f"plugins={tmp_path}", "loss=[mine]", *words.split())
    trainer = Trainer(scene, chosen, random_scene(0, 80, log_scale=-1.5)[0].to(device))
    trainer.budget.capacities = [10**4, 10**5]
    (view, other), surfels = trainer._views[:2], trainer.surfels
    valid, background = view.valid, chosen.train.background_color
    maps = render(surfels, view.camera, 0, background, raster=chosen.raster, distortion=chosen.dist.form)
    seen = render(surfels, other.camera, 0, background, raster=chosen.raster).color

    # The depths under the mask are constants in their neighbours' normals.
    for name in ("median_depth", "depth_sum", "alpha"):
        setattr(maps, name, torch.where(valid, getattr(maps, name), getattr(maps, name).detach()))
    maps.normal = maps.normal * valid[..., None]
    masked_share = ((maps.alpha if chosen.normal.form == "paper" else 1.0) * ~valid).mean()
    expected = {
        "photometric": photometric_loss(maps.color * valid[..., None], view.pixels, 0.2),
        "distortion": chosen.dist.weight * (maps.distortion * valid).mean(),
        "normal": 0.05 * (normal_loss(maps, view.camera, chosen.depth.kind, chosen.normal.form) - masked_share),
    }
    mine = ((maps.color - view.photo).square() * valid[..., None]).mean()
    mine += ((seen - other.photo).abs() * other.valid[..., None]).mean()
    gradients = torch.autograd.grad(sum(expected.values()) + mine, [*surfels.parameters().values()])

    with torch.no_grad():
        terms = trainer.objective.find_gradients(trainer.step(1, 0), 0)
    for name, value in expected.items():
        assert terms[name][0] * terms[name][1].item() == pytest.approx(value.item(), rel=1e-5), name
    for (name, values), gradient in zip(surfels.parameters().items(), gradients, strict=True):
        assert relative_error(values.grad, gradient) < 1e-5, name


@pytest.mark.parametrize("background", ["black", "white"])
def test_a_mask_does_not_pull_the_gains(device, scene, background):
    chosen = settings("exposure=gains", f"train.background={background}")
    model = random_scene(0, count=400, log_scale=-1.5)[0].to(device)
    renders = [render(model, view.camera, 0, chosen.train.background_color).color.cpu() for view in scene.views]
    views = [
        replace(a, image=(255 * b).round().clamp(0, 255).byte()) for a, b in zip(scene.views, renders, strict=True)
    ]
    trainer = Trainer(painted(replace(scene, views=views), (255, 0, 255)), chosen, model)
    trainer.budget.capacities = [10**5, 10**6]
    with torch.no_grad():
        terms = trainer.objective.find_gradients(trainer.step(1, 0), 0)
    assert terms["photometric"][1] < 0.5 / 255  # the photo's rounding


def test_masks_that_hide_everything_are_refused(scene):
    views = [replace(view, mask=torch.zeros(18, 24, dtype=torch.bool)) for view in scene.views]
    with pytest.raises(SurfelError, match="white on what to keep"):
        Trainer(replace(scene, views=views), settings())


@pytest.mark.parametrize("kind", ["file", "alpha"])
def test_a_bar_leaves_no_trace_in_reduced_and_undistorted_photos(tmp_path, kind):
    ball, mask, models = Ball.shot(3), np.ones((48, 64), bool), []
    mask[:, 21:32] = False
    for name, color in {"magenta": (255, 0, 255), "green": (0, 255, 0)}.items():
        photos = [np.where(mask[..., None], np.uint8([200, 150, 90]), np.uint8(color))] * 3
        if kind == "alpha":
            photos = [np.dstack([photo, np.uint8(255 * mask)]) for photo in photos]
        else:
            ball.save_photos(tmp_path / name / "masks", arrays=[mask] * 3)
        ball.save_photos(tmp_path / name / "images", arrays=photos)
        ball.save_model(tmp_path / name / "sparse", camera=ColmapCamera(1, "SIMPLE_RADIAL", 64, 48, (58, 32, 24, 0.1)))
        words = [f"data.root={tmp_path / name}", "data.downscale=2.5", "data.object=false", "train.iterations=4"]
        scene = load_scene(chosen := configure("data=folder", "device=cpu", *words))
        view = scene.views[0]
        assert (view.image[view.mask] - torch.tensor([200, 150, 90])).abs().max() <= 3
        assert view.mask.float().mean() == pytest.approx(mask.mean(), abs=0.03)
        models.append(train_model(scene, chosen).surfels)
    assert same(*models)
