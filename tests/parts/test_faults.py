"""A mistake in a part is named, and `init` starts from a model."""

import textwrap
from dataclasses import replace

import pytest
import torch

import surfel
from surfel import SurfelError
from surfel.train.trainer import Trainer
from tests.support import photographed_scene, same, settings, trained, write

MODULE = "import torch\nclass Loss(torch.nn.Module):\n    def __init__(self, scene):\n        super().__init__()\n"
STRATEGY = "class Strategy:\n    def __init__(self, scene, settings): ...\n"


@pytest.fixture(scope="module")
def scene():
    return photographed_scene(views=3, width=21, height=14, points=37)


def with_part(folder, kind, source, keys="", *more):
    keys = "weight: 1\n" * (kind == "loss") + keys
    write(folder, {f"{kind}/mine.py": textwrap.dedent(source), f"{kind}/mine.yaml": keys})
    choice = "[mine]" if kind in ("loss", "metric") else "mine"
    return settings(f"plugins={folder}", f"{kind}={choice}", "train.iterations=4", *more)


@pytest.mark.parametrize(
    ("kind", "source", "keys", "message"),
    [
        ("loss", "def los(step): ...", "", r"must define loss\(step\)"),
        ("loss", "def loss(step): ...", "size: 2", r"must define loss\(step, size\)"),
        ("loss", "def loss(step:", "", "mine.py, line 1"),
        ("loss", "def loss(step): return step.maps.alpha", "", "no dimensions"),
        ("loss", MODULE + "        self.a = torch.nn.Parameter(torch.ones(1))", "", "needs `lr`"),
        ("loss", MODULE + "    def extras(self, surfels): return {'a': torch.ones(3)}", "lr: 1", r"expected \(37,\)"),
        ("loss", MODULE + "    def features(self, surfels): return surfels.opacity_logits", "", r"of shape \(37, C\)"),
        ("strategy", STRATEGY + "    def after(self, step): step.optimizer.keep([])", "", "removed every surfel"),
        ("mesh", "def mesh(surfels, views, render, settings): ...", "", "must return a surfel.Mesh"),
    ],
)
def test_a_mistake_is_named(scene, tmp_path, kind, source, keys, message):
    with pytest.raises(SurfelError, match=message):
        chosen = with_part(tmp_path, kind, source, keys)
        surfel.extract_mesh(surfel.train_model(scene, chosen), scene, chosen)


def test_a_strategy_starts_moves_and_copies_surfels_and_their_moments_and_extras_follow(scene, tmp_path):
    source = """
        import torch
        class Strategy:
            def __init__(self, scene, settings): ...
            def start(self, surfels):
                return surfels[:10]
            def extras(self, surfels):
                return {"origin": torch.arange(len(surfels))}
            def before(self, step):
                if step.number == 3:
                    step.optimizer.keep(torch.tensor([7, 2, 2]))
                    step.optimizer.append(step.surfels[:1])
                    step.surfels.means[3] = 0.25
            def after(self, step):
                if step.number == 3:
                    step.optimizer.zero_grad()
    """
    trainer = Trainer(scene, with_part(tmp_path, "strategy", source))
    trainer.advance(3)
    before, moments = trainer.surfels.map(torch.clone), trainer.optimizer.first_moments["means"].clone()
    trainer.advance(4)
    assert trainer.surfels.extras["origin"].tolist() == [7, 2, 2, 7]
    assert same(trainer.surfels[:3], before[[7, 2, 2]]) and trainer.surfels.means[3].tolist() == [0.25] * 3
    assert moments[[7, 2]].all()
    assert torch.equal(trainer.optimizer.first_moments["means"], torch.cat([moments[[7, 2, 2]], torch.zeros(1, 3)]))


def test_two_losses_each_see_their_own_channels(scene, tmp_path):
    source = MODULE + (
        "    def features(self, surfels): return torch.full((len(surfels), {0}), {0}.0)\n"
        "    def forward(self, step):\n"
        "        expected = {0} * step.maps.alpha[..., None].expand(-1, -1, {0})\n"
        "        assert torch.allclose(step.maps.features, expected, 1e-3)\n"
        "        return step.maps.features.mean()\n"
    )
    for name, channels in {"a": 2, "b": 3}.items():
        write(tmp_path, {f"loss/{name}.py": source.format(channels), f"loss/{name}.yaml": "weight: 1"})
    trainer = Trainer(scene, settings(f"plugins={tmp_path}", "loss=[a,b]"))
    trainer.advance(2)
    assert trainer.watch.sums["b"] == pytest.approx(1.5 * trainer.watch.sums["a"])


def test_init_starts_from_a_model_in_the_input_s_coordinates(scene, tmp_path):
    moved = replace(scene, frame=replace(scene.frame, centre=(10.0, 0.0, 0.0), scale=0.5))
    model = surfel.train_model(moved, settings("train.iterations=300", "schedule.sh_interval=50"))
    model = replace(model, surfels=replace(model.surfels, extras={"tag": torch.rand(len(model.surfels), 2)}))
    model.save(tmp_path / "a.ply")
    init = f"init={tmp_path / 'a.ply'}"
    first = trained(moved, settings(init, "train.iterations=1"))
    for name, values in model.surfels.parameters().items():
        assert torch.allclose(first.parameters()[name], values, atol=1e-5), name

    def psnr(*words):
        return surfel.image_metrics(surfel.train_model(moved, settings("train.iterations=30", *words)), moved)

    assert psnr(init)["psnr_train"] > psnr()["psnr_train"] + 3
    with pytest.raises(SurfelError, match="does not suit"):
        trained(moved, settings(init, "recipe=3dgs"))


def test_init_also_takes_what_the_losses_learned(scene, ideas, tmp_path):
    words = [f"plugins={ideas}", "loss=[correction]"]
    model = surfel.train_model(scene, settings(*words, "train.iterations=9"))
    model.save(tmp_path / "a.ply")
    again = surfel.train_model(scene, settings(*words, "train.iterations=1", f"init={tmp_path / 'a.ply'}"))
    ours, theirs = (each.learned["loss.correction.affine"] for each in (model, again))
    assert ours.any() and torch.equal(ours, theirs)
