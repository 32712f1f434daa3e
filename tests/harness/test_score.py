"""The `score` verb on the release's own files."""

import pytest

from surfel import SurfelError, ply
from surfel.harness.plan.compose import plan_one
from surfel.harness.stages.inputs import Inputs
from tests.harness.commands import call, results
from tests.support import disks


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


def test_our_own_surfels_are_not_drawn_with_another_filter_than_they_were_trained_with(tmp_path):
    best, file = plan_one(["recipe=best", "device=cpu"]), tmp_path / "a.ply"
    Inputs(best, file).save_surfels(disks([0, 0, 1], 0.1, 0.5), file)
    assert len(Inputs(best, file).surfels) == 1
    with pytest.raises(SurfelError, match=r"trained with raster.filter_variance=0.03, and would be drawn with 0.5"):
        _ = Inputs(plan_one(["device=cpu"]), file).surfels
