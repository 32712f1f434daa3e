"""The `score` verb, on the release's files and on our own."""

from dataclasses import replace

import pytest
import torch

from surfel import Model, SurfelError, Surfels, configure, ply, render
from surfel.harness.plan.compose import plan
from tests.harness.commands import call, results
from tests.support import photographed_scene, random_scene


def test_a_mesh_is_scored_by_both_tanks_and_temples_protocols_without_photos(shared, tmp_path):
    data = [
        "data=tnt",
        f"data.root={shared}/data/tnt/scenes",
        f"data.truth={shared}/data/tnt/truth",
        "data.scene=Tabletop",
    ]
    arguments = [*data, f"mesh_file={shared}/release/scan901/mesh.ply", f"out={tmp_path}"]
    assert "needs data.tau" in call("score", *arguments, status=1)
    call("score", *arguments, "data.tau=0.005", "data.sampling=release,benchmark")
    found = {result["protocol"]: result["metrics"]["f1"] for result in results(tmp_path).values()}
    assert found == pytest.approx({"tnt/release": 0.5555, "tnt/benchmark": 0.5455}, abs=0.005)


def test_surfels_are_meshed_first(shared, tmp_path):
    data = ["data=dtu", f"data.root={shared}/data/dtu", "data.scene=scan901", "mesh.clusters=3"]
    output = call("score", *data, f"surfels_file={shared}/release/scan901/surfels.ply", f"out={tmp_path}")
    ((folder, result),) = results(tmp_path).items()
    assert result["metrics"]["chamfer"] == pytest.approx(1.402, rel=0.02) and "chamfer" in output
    assert result["metrics"]["psnr_train"] == pytest.approx(41.09, abs=0.01)
    assert "red" in ply.read_vertices(folder / "errors.ply").dtype.names and (folder / "mesh.ply").exists()


def test_it_needs_exactly_one_file_that_exists(tmp_path):
    assert "Give one of" in call("score", "data=demo", status=1)
    assert "There is no file" in call("score", f"mesh_file={tmp_path}/none.ply", status=1)


@pytest.mark.parametrize("data", ["demo", "folder", "blender"])
@pytest.mark.parametrize(
    "trained", ["recipe=code", "primitive=flat", "recipe=paper", "recipe=best", "train.background=white"]
)
def test_our_own_file_is_drawn_by_its_own_rules_and_background(tmp_path, trained, data):
    (surfels, camera), scene, settings = random_scene(0), photographed_scene(views=2), configure(trained)
    file = tmp_path / "a.ply"
    Model.of(surfels, scene, settings, {}).save(file)
    expected = render(surfels, camera, raster=settings.raster, background=settings.train.background_color)
    assert torch.equal(expected.color, render(surfels, camera).color) == (trained == "recipe=code")

    scoring = (
        plan([f"data={data}", "data.root=/a", "data.scene=b", f"surfels_file={file}", "device=cpu"]).runs[0].settings
    )
    for maps in (render(Surfels.load(file), camera), Model.load(file, scene, scoring).render(camera)):
        assert torch.equal(maps.color, expected.color) and torch.equal(maps.median_depth, expected.median_depth)


def test_a_typed_rule_beats_the_file_s(tmp_path):
    best, file = configure("recipe=best"), tmp_path / "a.ply"
    replace(random_scene(0)[0], raster=best.raster, background=(1.0, 1.0, 1.0)).save(file)
    scoring = configure(f"surfels_file={file}", "raster.filter_variance=0.5", "train.background=black")
    assert (scoring.raster, scoring.train.background) == (replace(best.raster, filter_variance=0.5), "black")


def test_a_file_that_names_only_its_filter_is_not_drawn_with_another(tmp_path):
    file, scene = tmp_path / "a.ply", photographed_scene(views=2)
    random_scene(0)[0].save(file)
    file.write_bytes(file.read_bytes().replace(b"surfel format 1", b"surfel filter variance 0.03"))
    assert len(Model.load(file, scene, configure("recipe=best", "device=cpu")).surfels) == 60
    with pytest.raises(SurfelError, match=r"trained with raster.filter_variance=0.03, and would be drawn with 0.5"):
        Model.load(file, scene, configure("device=cpu"))
