import pytest

from surfel.config.schema import plain
from surfel.train.trainer import Trainer
from surfel.train.weights import unweighted
from tests.support import photographed_scene, settings


def first_row(dist, normal):
    """Of one step, on which the weights have had no effect yet."""
    chosen = settings("warmup=none", "train.iterations=2", f"dist.weight={dist}", f"normal.weight={normal}")
    trainer = Trainer(photographed_scene(views=3, width=21, height=14, points=37), chosen)
    list(trainer.run())
    return trainer.watch.curves[0], plain(chosen)


def test_the_terms_are_free_of_their_weights_and_the_total_is_not():
    (light, _), (heavy, config) = first_row(1, 1), first_row(300, 0.25)
    assert light["distortion"] > 0 < light["normal"] and heavy | {"loss": 0} == light | {"loss": 0}
    assert heavy["loss"] == pytest.approx(light["photometric"] + 300 * light["distortion"] + 0.25 * light["normal"])
    assert unweighted(heavy, config) == heavy


def test_a_row_of_the_first_version_loses_its_weights_once():
    config = {"dist": {"weight": 1000}, "normal": {"weight": 0.05}, "loss": {"mine": {"weight": 4}}}
    terms = {"photometric": 0.3, "distortion": 0.02, "normal": 0.01, "silhouette": 0.004, "mine": 2.0}
    expected = {"photometric": 0.3, "distortion": 2e-5, "normal": 0.2, "silhouette": 0.04, "mine": 0.5, "loss": 2.334}
    row = unweighted({"step": 50, "surfels": 7, "loss": sum(terms.values()), **terms}, config)
    assert row == pytest.approx({"step": 50, "surfels": 7, **expected}) and unweighted(row, config) == row
    assert unweighted(terms, config) == pytest.approx(expected)  # a checkpoint's sums have no total
