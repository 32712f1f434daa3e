"""The step's gradients, which it finds with no autograd, against autograd's."""

from dataclasses import replace

import pytest
import torch

from surfel import render
from surfel.backend import Workspace
from surfel.losses.multiview import warped_ncc_loss
from surfel.losses.normal import normal_loss
from surfel.losses.photometric import photometric_loss
from surfel.train.trainer import Trainer
from tests.support import photographed_scene, random_scene, relative_error, settings, write

PART = """
import torch

class Loss(torch.nn.Module):
    def __init__(self, scene):
        super().__init__()
        self.tint = torch.nn.Parameter(torch.tensor([0.9, 1.0, 1.1]))

    def features(self, surfels):
        self.shared = surfels.means.sin()
        return self.shared * self.tint

    def color(self, step, color):
        return color * self.tint + 0.1 * step.maps.features

    def forward(self, step):
        maps = step.maps.depth_sum * step.maps.color[..., 0] + step.maps.features.square().sum(2)
        return maps.mean() + self.shared.mean() + step.render(step.neighbours[0]).alpha.mean()
"""


@pytest.fixture(scope="module")
def scene():
    scene = photographed_scene(views=14, width=21, height=14, points=8)
    return replace(scene, views=tuple(replace(view, mask=view.image.amax(2) > 20) for view in scene.views))


def by_autograd(trainer, step):
    chosen, view, surfels = trainer.settings, step.view, trainer.surfels
    (part,) = [loss.part for loss in trainer.extra if loss.name == "mine"] or [None]
    screen = surfels.means.new_zeros(len(surfels), 2, requires_grad=True)
    maps = render(
        surfels, view.camera, 0, chosen.train.background_color, raster=chosen.raster, distortion=chosen.dist.form,
        screen=screen, features=part and part.features(surfels),
    )  # fmt: skip
    step = replace(step, maps=maps)
    color = part.color(step, maps.color) if part else maps.color
    total = photometric_loss(color, view.pixels, chosen.train.dssim_weight, chosen.train.ssim_contrast)
    total += chosen.dist.weight * maps.distortion.mean() if chosen.dist.weight else 0
    normal = chosen.normal
    total += normal.weight * normal_loss(maps, view.camera, chosen.depth.kind, normal.form, normal.rays)
    total += 0.1 * (maps.alpha - trainer.photos.silhouettes[view.index].float()).abs().mean()
    total += 0.3 * part(step) if part else 0
    for other in step.neighbours if "multiview" in chosen.loss else ():
        pair = (view.camera, other.camera), (view.pixels, other.pixels)
        total += 1.5 * warped_ncc_loss(maps, *pair, 0.0015, 0.02, 0.4) / len(step.neighbours)
    *gradients, by_screen = torch.autograd.grad(total, [*trainer.optimizer.parameters().values(), screen])
    return total.item(), gradients, by_screen


@pytest.mark.parametrize(
    "words",
    [
        "recipe=code",
        "dist=l1 depth=expected normal=paper train.background=white",
        "recipe=best loss.multiview.after=0 loss.multiview.neighbours=8",
        "recipe=best loss.multiview.after=0 loss.multiview.neighbours=8 depth=expected loss=[mine]",
    ],
)
def test_the_gradients_are_autograd_s(device, scene, tmp_path, words):
    write(tmp_path, {"loss/mine.py": PART, "loss/mine.yaml": "weight: 0.3\nlr: 0.1"})
    chosen = settings("warmup=none", f"plugins={tmp_path}", *words.split())
    trainer = Trainer(replace(scene, is_object=True), chosen, random_scene(0, 80, log_scale=-1.5)[0].to(device))
    trainer.budget.capacities = [10**4, 10**5]
    total, expected, by_screen = by_autograd(trainer, trainer.step(1, 3))
    with torch.no_grad():
        terms = trainer.objective.find_gradients(step := trainer.step(1, 3), 0)
    assert sum(weight * value.item() for weight, value in terms.values()) == pytest.approx(total, rel=1e-5)
    assert all(value for _, value in terms.values()) and relative_error(step.screen_gradients, by_screen) < 1e-5
    for (name, values), gradient in zip(trainer.optimizer.parameters().items(), expected, strict=True):
        assert relative_error(values.grad, gradient) < 1e-5, name


@pytest.mark.parametrize("words", ["recipe=code dist=l1", "recipe=best loss.multiview.after=0 exposure=gains"])
def test_a_built_in_step_uses_no_autograd_and_asks_for_no_memory(device, scene, monkeypatch, words):
    trainer = Trainer(
        replace(scene, views=scene.views[:2]), settings("warmup=none", *words.split(), f"device={device}")
    )
    trainer.advance(6)
    monkeypatch.delattr(torch.autograd, "backward")
    monkeypatch.delattr(Workspace, "allocate")
    before = trainer.surfels.means.detach().clone()
    trainer.advance(9)
    assert trainer.next_step == 9 and not torch.equal(before, trainer.surfels.means)
