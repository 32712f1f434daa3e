from dataclasses import replace

import pytest
import torch

from surfel import SurfelError, render
from surfel.metrics.image import psnr
from surfel.train import objective
from surfel.train.start import initial_surfels
from surfel.train.trainer import Trainer
from tests.support import photographed_scene, pinhole, random_scene, same, settings, trained

EARLY = ["schedule.densify_after=10", "schedule.densify_interval=20", "schedule.sh_interval=10", "warmup=none"]


@pytest.fixture(scope="module")
def scene():
    return photographed_scene()


def trainer_for(scene, *overrides):
    return Trainer(scene, settings(*overrides), initial_surfels(scene, 0))


@torch.no_grad()
def first_terms(trainer, number=1):
    return {name: value for name, (_, value) in trainer.objective.find_gradients(trainer.step(number, 0), 0).items()}


@pytest.mark.parametrize("choice", ["recipe=code", "recipe=paper", "recipe=3dgs", "primitive=flat"])
def test_training_fits_the_photos(scene, choice):
    chosen = settings("train.iterations=590", "schedule.densify_after=100", "dist.weight=0", choice)

    def quality(surfels):
        return min(psnr(render(surfels, view.camera, raster=chosen.raster).color, view.image) for view in scene.views)

    surfels = trained(scene, chosen)
    assert len(surfels) > len(scene.points)
    assert quality(surfels) > quality(initial_surfels(scene, 0)) + 12


def test_the_start_follows_the_release(scene):
    surfels = initial_surfels(scene, 0)
    nearest = torch.cdist(scene.points.double(), scene.points.double()).sort().values[:, 1:4]
    assert torch.allclose(surfels.log_scales.exp().double(), nearest.square().mean(1, keepdim=True).sqrt(), rtol=1e-5)
    assert surfels.opacity_logits.sigmoid().tolist() == pytest.approx([0.1] * len(surfels))
    assert 0 <= surfels.quats.min() < 0.01 < 0.99 < surfels.quats.max() < 1
    maps = render(surfels, scene.views[0].camera)
    assert torch.allclose(maps.color, maps.alpha[..., None] * 128 / 255, atol=1e-5)


def test_duplicate_points_and_one_at_a_camera_train_with_a_finite_loss(scene):
    points = scene.points.clone()
    points[:5], points[5] = points[0].clone(), scene.views[0].camera.centre
    trainer = trainer_for(replace(scene, points=points), *EARLY)
    while trainer.next_step <= 50:
        trainer.advance(99)
    assert 0 < trainer.watch.curves[0]["loss"] < 1


def test_schedules(scene):
    trainer = trainer_for(scene)
    assert [trainer.sh_degree(step) for step in (999, 1000, 1999, 2000, 3000, 9000)] == [0, 1, 1, 2, 3, 3]
    rates = [trainer.rates(step)["means"] / (1.1 * 3) for step in (0, 15000, 30000, 40000)]
    assert rates == pytest.approx([1.6e-4, 1.6e-5, 1.6e-6, 1.6e-6])
    passes = [[trainer.view_index(6 * epoch + step) for step in range(1, 7)] for epoch in range(3)]
    assert all(sorted(order) == list(range(6)) for order in passes) and passes[0] != passes[1]


@pytest.mark.parametrize(
    ("overrides", "step", "expected"),
    [
        ([], 3000, []),
        ([], 3001, ["distortion"]),
        ([], 7000, ["distortion"]),
        ([], 7001, ["distortion", "normal"]),
        (["warmup=none"], 1, ["distortion", "normal"]),
        (["dist=none"], 7001, ["normal"]),
        (["normal=none"], 7001, ["distortion"]),
    ],
)
def test_regularisers_wait_for_their_warm_up(scene, overrides, step, expected):
    assert list(first_terms(trainer_for(scene, *overrides), step)) == ["photometric", *expected]


@pytest.mark.parametrize("override", [
    "dist=l1", "ndc=far1000", "depth=expected", "normal=paper", "seed=1", "median=paper", "filter_centre=paper",
    "filter_depth=paper", "normal_rays=paper", "primitive=flat", "primitive=gaussian", "normal=strong",
    "raster.filter_variance=0.03", "train.ssim_contrast=0.01", "train.start.normals=fitted", "train.rates.scale=0.1",
])  # fmt: skip
def test_each_axis_changes_the_model(scene, override):
    short = ["train.iterations=5", "warmup=none"]
    assert not same(trained(scene, settings(*short)), trained(scene, settings(*short, override)))


def test_a_densification_step_and_the_last_step_update_nothing(scene):
    assert same(trained(scene, settings("train.iterations=1")), initial_surfels(scene, 0))
    trainer = trainer_for(scene, *EARLY, "train.densify.threshold=1e9", "train.densify.prune_opacity=1e-9")
    for step in range(1, 22):
        before = trainer.surfels.map(torch.clone)
        trainer.advance(step + 1)
        assert same(before, trainer.surfels) == (step == 20)


@pytest.mark.parametrize(
    "overrides",
    [
        [],
        ["dist=l1", "depth=expected", "normal=paper"],
        [
            "recipe=best",
            "loss.multiview.after=0",
            "train.densify.max_surfels=41000",
            "train.densify.prune_opacity=0.05",
        ],
    ],
)
def test_one_seed_gives_the_same_bits_on_any_thread_count(threads, overrides):
    # Large enough for torch to share its own operations between threads.
    scene = photographed_scene(views=14, width=211, height=161, points=40001)
    chosen = settings(*EARLY, *overrides, "train.iterations=25", "train.densify.threshold=1e-5")
    threads(1)
    alone = trained(scene, chosen)
    threads(2)
    assert len(alone) != 40001 and same(alone, trained(scene, chosen))


def test_a_nan_loss_stops_the_run_and_names_step_view_and_term(scene, monkeypatch):
    calls = iter(range(1, 100))
    honest = objective.set_normal_loss
    monkeypatch.setattr(objective, "set_normal_loss", lambda *a: honest(*a) * (torch.nan if next(calls) == 7 else 1))
    view = scene.views[trainer_for(scene).view_index(7)].name
    with pytest.raises(SurfelError, match=f"The normal loss is nan at step 7, on view {view}"):
        trained(scene, settings("warmup=none", "train.iterations=30"))


def test_a_nan_position_stops_the_run_though_the_loss_is_finite(scene):
    trainer = trainer_for(scene)
    trainer.surfels.means.data[3] = torch.nan
    with pytest.raises(SurfelError, match="some means stopped being finite"):
        trainer.advance(2)


def test_scenes_that_cannot_be_trained_say_why(scene):
    with pytest.raises(SurfelError, match="from one point"):
        trained(replace(scene, views=scene.views[:1] * 3), settings())
    with pytest.raises(SurfelError, match="3 starting points"):
        trained(replace(scene, points=scene.points[:3]), settings())


def test_a_fitted_start_lies_in_the_surface(scene):
    directions = torch.nn.functional.normalize(torch.randn(2000, 3, generator=torch.Generator().manual_seed(0)))
    ball = replace(scene, points=directions, point_colors=torch.zeros(2000, 3))
    fitted = initial_surfels(ball, 0, start=settings("recipe=best").train.start)
    assert (fitted.normals() * directions).sum(1).abs().min() > 0.97
    assert torch.allclose(fitted.log_scales.exp(), 0.55 * initial_surfels(ball, 0).log_scales.exp())


def test_an_object_s_black_background_is_cleared_of_black_surfels(scene):
    views = tuple(replace(view, mask=view.image.amax(2) > 20) for view in scene.views)
    black = replace(scene, views=views, points=1.5 * scene.points, point_colors=torch.zeros_like(scene.point_colors))

    def cover(is_object):
        surfels = trained(replace(black, is_object=is_object), settings("train.iterations=400"))
        return torch.cat([render(surfels, view.camera).alpha[~view.mask] for view in views]).mean()

    assert cover(True) < 0.5 * cover(False)


def test_exposure_gains_forgive_a_photo_its_brightness(scene):
    model, _ = random_scene(0, count=400, log_scale=-1.5)
    views = [
        replace(view, image=(0.7 * 255 * render(model, view.camera, 0).color).round().byte()) for view in scene.views
    ]

    def loss(exposure):
        return first_terms(Trainer(replace(scene, views=views), settings(exposure), model))["photometric"]

    assert loss("exposure=gains") < 0.1 * loss("exposure=none")


@pytest.mark.parametrize("focal", [20, 2000])
def test_a_surfel_s_first_stride_is_limited_in_pixels(scene, focal):
    """The points are a speck, 3 from each camera."""
    views = [
        replace(view, camera=pinhole(40, 30, focal, world_to_camera=view.camera.world_to_camera))
        for view in scene.views
    ]
    speck = replace(scene, views=tuple(views), points=1e-3 * scene.points)
    trainer = Trainer(speck, settings("train.rates.position_pixels=0.1"))
    assert trainer.rates(0)["means"] == pytest.approx(min(1.6e-4 * scene.extent, 0.1 * 3 / focal), rel=0.01)
    assert trainer.rates(10**6)["means"] == pytest.approx(1.6e-6 * scene.extent)
