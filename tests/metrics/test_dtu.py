import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image
from scipy.io import savemat

from surfel.errors import SurfelError
from surfel.mesh.mesh import Mesh
from surfel.metrics.dtu import TruthFiles, score
from tests.mesh.shapes import joined, sheet


def square(side=20, x=0, z=1):
    """Sizes are in millimetres, and the mesh in the scene's units. No edge is a whole number of sample steps."""
    return sheet(8, side / 100, (x / 100, 0, z / 100))


def observe_only_negative_x(truth):
    cells = np.zeros((201, 101, 101), bool)
    cells[:100] = True
    savemat(truth.obs_mask, {"ObsMask": cells, "BB": [[-99.5, -50, -50], [100.5, 50, 50]], "Res": 1})


def test_the_release_mesh_scores_what_the_release_gave_it(shared):
    root = shared / "data" / "dtu"
    scores = score(Mesh.load(shared / "release/scan901/mesh.ply"), TruthFiles.dtu(root / "scan901", root), 1.0).metrics
    assert [scores[name] for name in ("accuracy", "completion", "chamfer")] == pytest.approx(
        [1.299, 1.505, 1.402], rel=0.005
    )


def test_a_plane_1_mm_off_with_a_blob_25_mm_away(truth):
    mesh = joined(square(), square(side=10, z=25))
    scores = score(mesh, truth, 2.0).metrics
    expected = {"chamfer": 1, "accuracy": 1, "completion": 1, "accuracy_discarded": 0.2, "completion_discarded": 0}
    expected |= {"precision": 0.8, "recall": 1, "f1": 8 / 9}
    assert scores == pytest.approx(expected, abs=0.03)
    assert scores == score(mesh, truth, 2.0).metrics
    assert scores != score(mesh, truth, 2.0, seed=1).metrics
    assert score(mesh, truth, 0.5).metrics["f1"] == 0


def test_the_curves_go_on_past_the_distances_that_chamfer_discards(truth):
    curves = score(joined(square(), square(side=10, z=25)), truth, 6.0).curves()
    assert np.interp([24, 26], curves["distance"], curves["precision"]) == pytest.approx([0.8, 1], abs=0.02)


def test_truth_far_from_the_mesh_is_discarded_from_completion_but_missed_in_recall(truth):
    scores = score(square(x=-30, z=0), truth, 15.0).metrics
    assert scores["completion"] == pytest.approx(15, abs=0.2)
    assert [scores["completion_discarded"], scores["recall"]] == pytest.approx([0.5, 0.25], abs=0.01)


def test_unobserved_samples_count_for_completion_only(truth):
    observe_only_negative_x(truth)
    scores = score(joined(square(side=10, x=-5, z=8), square(side=20, x=10, z=0)), truth, 1.0).metrics
    assert scores["accuracy"] == pytest.approx(8, abs=0.01)
    assert scores["recall"] == pytest.approx(0.55, abs=0.01)


def test_truth_under_the_table_counts_for_accuracy_only(truth):
    savemat(truth.plane, {"P": [-1.0, 0, 0, 0]})
    scores = score(square(x=10, z=0), truth, 1.0).metrics
    # The truth that is left averages 5.05 mm from the mesh's edge, and the samples start 0.1 mm inside that.
    assert 5.05 < scores["completion"] < 5.2
    assert scores["precision"] == pytest.approx(0.55, abs=0.02)


def test_the_blue_channel_of_the_masks_culls(truth):
    mask = np.full((1200, 1600, 3), 255, np.uint8)
    mask[:, 780:, 2] = 0  # with the dilation, x > 0.3 mm
    Image.fromarray(mask).save(truth.masks / "000.png")
    scores = score(square(z=0), truth, 1.0).metrics
    assert scores["recall"] == pytest.approx(0.55, abs=0.01)


@pytest.mark.parametrize(
    ("mesh", "cause"),
    [
        (square(z=30), "nowhere within 20 mm"),
        (square(z=150), "observed"),
        (square(z=500), "observed"),
        (replace(square(), vertices=square().vertices * 1000), "samples.*units"),
    ],
)
def test_nothing_to_score_is_an_error(truth, mesh, cause):
    with pytest.raises(SurfelError, match=cause):
        score(mesh, truth, 1.0)


def test_a_mesh_that_is_all_culled_is_an_error(truth):
    Image.new("L", (1600, 1200)).save(truth.masks / "000.png")
    with pytest.raises(SurfelError, match="inside the masks"):
        score(square(), truth, 1.0)


def test_truth_all_under_the_table_is_an_error(truth):
    savemat(truth.plane, {"P": [0.0, 0, 1, -5]})
    with pytest.raises(SurfelError, match="above the plane"):
        score(square(), truth, 1.0)


@pytest.mark.parametrize("distance", [0, 21, np.nan])
def test_the_f1_distance_must_be_one_that_is_measured(truth, distance):
    with pytest.raises(SurfelError, match="F1 distance"):
        score(square(), truth, distance)


def test_scoring_imports_neither_torch_nor_open3d():
    code = "import sys, surfel.metrics.dtu, surfel.metrics.tnt; assert not {'torch', 'open3d'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)
