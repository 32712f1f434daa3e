"""Captures with a measured mesh, from the command line to the tables and the page."""

import csv
import json

import numpy as np
import pytest
import trimesh

from surfel import Mesh
from surfel.harness.report.build import save_report
from tests.data.captures import RADIUS, Ball
from tests.harness.commands import call, only_sweep
from tests.harness.pages import Page
from tests.harness.sweeps import texts

SCALES, TAU = {"small": 0.01, "large": 100}, 0.1  # tau is in the ball's own units


def save_sphere(file, radius):
    sphere = trimesh.creation.icosphere(4, radius)
    Mesh(np.array(sphere.vertices), np.array(sphere.faces), np.zeros(sphere.vertices.shape, np.uint8)).save(file)


@pytest.fixture(scope="module")
def captures(tmp_path_factory):
    """The words that name one ball in two units."""
    root, ball = tmp_path_factory.mktemp("measured"), Ball.shot()
    for name, scale in SCALES.items():
        ball.save_photos(ball.moved(scale, 0).as_colmap(root / name) / "masks", arrays=ball.masks)
        save_sphere(root / name / "truth/mesh.ply", scale * RADIUS)
        (root / name / "truth/protocol.yaml").write_text(f"tau: {scale * TAU}")
    return ["data=folder", f"data.root={root}", "data.object=true", "device=cpu"]


def lines_of(file):
    return list(csv.DictReader(file.read_text().splitlines()))


def test_a_run_ends_in_f1_and_its_own_model_scores_the_same(captures, tmp_path):
    words = [*captures, "data.scene=small", "mesh.voxel=0.0005"]
    said = call("run", *words, "recipe=paper", "train.iterations=20", f"out={tmp_path / 'run'}")
    trained = only_sweep(tmp_path / "run")
    (line,) = lines_of(trained.folder / "table.csv")
    assert next(iter(line)) == "f1" and 0 < float(line["f1"]) < 1 and said.index("f1") < said.index("chamfer")
    assert "within 0.001." in said and " mm" not in said

    model = trained.runs[0].file("surfels.ply")
    call("score", *words, f"surfels_file={model}", "until=train", f"out={tmp_path / 'score'}")
    (scored,) = only_sweep(tmp_path / "score").runs
    assert scored.result().metrics["psnr_train"] == float(line["psnr_train"])


def test_meshes_at_known_offsets_get_their_f1_their_error_pictures_and_no_mean_length(captures, tmp_path):
    offsets = {"near": 0.5 * TAU, "far": 2 * TAU}
    for row, offset in offsets.items():
        for name, scale in SCALES.items():
            save_sphere(tmp_path / row / f"{name}.ply", scale * (RADIUS + offset))
    rows = [{"name": row, "overrides": [f"mesh_file={tmp_path / row}/${{data.scene}}.ply"]} for row in offsets]
    (tmp_path / "theirs.yaml").write_text(json.dumps({"rows": rows}))
    said = call("run", *captures, "data.scene=all", f"sweep={tmp_path / 'theirs.yaml'}", f"out={tmp_path / 'out'}")
    sweep = only_sweep(tmp_path / "out")
    assert "no mean over scenes" in said and len(list(sweep.folder.glob("figures/grid_*.png"))) == 2

    summary = save_report(sweep).summary
    assert summary.header[1] == "F1" and not any("Chamfer" in heading for heading in summary.header)
    assert [cells[0] for cells in texts(summary).values()] == ["1.000", "0.000"]
    chamfers = [line for line in lines_of(sweep.folder / "report.csv") if line["metric"] == "chamfer"]
    assert len(chamfers) == 4
    for line in chamfers:
        assert float(line["mean"]) == pytest.approx(SCALES[line["scene"]] * offsets[line["row"]], rel=0.02)
    page = Page(sweep.folder)
    for name, scale in SCALES.items():
        assert page.scenes[name]["error"]["white"] == pytest.approx(scale * TAU)
        for row, color in {"near": [0.5, 0.5, 1], "far": [1, 0.5, 0.5]}.items():  # each halfway from white
            pixels = page.pictures(row, "Error", name)[0]
            typical = np.median(pixels[pixels.max(axis=2) > 140], axis=0)
            assert typical / typical.max() == pytest.approx(color, abs=0.03)


def test_a_scored_mesh_ends_in_f1(captures, tmp_path):
    save_sphere(tmp_path / "a.ply", SCALES["large"] * (RADIUS + 0.5 * TAU))
    said = call("score", *captures, "data.scene=large", f"mesh_file={tmp_path / 'a.ply'}", f"out={tmp_path}")
    (line,) = lines_of(only_sweep(tmp_path).folder / "table.csv")
    assert next(iter(line.items())) == ("f1", "1.0") and float(line["chamfer"]) == pytest.approx(5, rel=0.02)
    assert "within 10." in said
