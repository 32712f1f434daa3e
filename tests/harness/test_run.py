"""The `run` verb, as users call it."""

import csv
import json
import subprocess
import sys
from pathlib import Path

import pytest

from surfel import Surfels
from surfel.data.demo import ensure_scene
from surfel.harness.cli import run_verb
from surfel.mesh.mesh import Mesh

SCRIPT = Path(__file__).parents[2] / "bench" / "run.py"
SHORT = ["data.downscale=4", "train.iterations=300", "warmup=none", "mesh.voxel=0.02", "mesh.truncation=0.08"]


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    return ensure_scene(tmp_path_factory.mktemp("scènes (a=b, c)"), "teapot").parent


def results(out):
    return {file.parent: json.loads(file.read_text()) for file in sorted(out.rglob("result.json"))}


def failure(*arguments):
    with pytest.raises(SystemExit) as caught:
        run_verb("run", list(map(str, arguments)))
    return caught.value.code


def test_a_sweep_ends_in_its_table(root, tmp_path):
    command = [sys.executable, SCRIPT, "-m", "dist=ndc_sq,l1", f"data.root={root}", *SHORT]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True)
    found = results(tmp_path / "runs")
    (table,) = tmp_path.rglob("table.csv")
    rows = list(csv.DictReader(table.read_text().splitlines()))
    assert [row["dist"] for row in rows] == ["ndc_sq", "l1"]
    for row, (folder, result) in zip(rows, found.items(), strict=True):
        assert (result["format"], result["status"], result["config"]["dist"]["form"]) == (1, "done", row["dist"])
        assert result["surfels"] == len(Surfels.load(folder / "surfels.ply")) == int(row["surfels"])
        assert len(Mesh.load(folder / "mesh.ply").faces) > 1000
        assert result["seconds"].keys() == {"load", "train", "mesh", "score"}
        assert float(row["chamfer"]) == result["metrics"]["chamfer"] < 8 and result["metrics"]["psnr_train"] > 18
        for text in (done.stdout, table.with_suffix(".md").read_text()):
            assert f"{result['metrics']['chamfer']:.3f}" in text and "within 1 mm" in text
    assert rows[0]["chamfer"] != rows[1]["chamfer"]


def test_an_empty_mesh_fails_its_own_run_alone(root, tmp_path):
    message = failure(f"data.root={root}", f"out={tmp_path}", *SHORT, "mesh.max_depth=0.5,4", "until=mesh")
    assert "1 of 2 runs failed" in message and "mesh.max_depth=0.5" in message
    (bad_folder, bad), (_, good) = results(tmp_path).items()
    assert (bad["status"], bad["metrics"], good["status"]) == ("failed", {}, "done") and bad["reason"] in message
    assert sorted(file.name for file in bad_folder.iterdir()) == ["result.json", "surfels.ply"]
    assert "failed" in next(tmp_path.rglob("table.md")).read_text()


def test_a_colmap_folder_trains_without_open3d_and_a_repeat_overwrites_nothing(root, tmp_path):
    blocked = "import sys; sys.modules['open3d'] = None; from surfel.harness.cli import run_verb; run_verb('run')"
    arguments = ["data=folder", f"data.root={root / 'teapot'}", "train.iterations=3", "until=train", f"out={tmp_path}"]
    subprocess.run([sys.executable, "-c", blocked, *arguments], capture_output=True, check=True)
    run_verb("run", arguments)
    first, second = results(tmp_path).values()
    assert first["metrics"] == second["metrics"] and first["metrics"].keys() == {"psnr_train"}


def test_missing_input_stops_a_sweep_before_any_training(root, tmp_path):
    out = f"out={tmp_path / 'runs'}"
    assert "no scene folder" in failure("data=folder", f"data.root={tmp_path / 'nowhere'}", out)
    assert "no built-in scene 'kettle'" in failure(f"data.root={root}", "data.scene=teapot,kettle", out)
    assert "GPUs" in failure(f"data.root={root}", "device=cpu,cuda:99", out)
    (tmp_path / "scan7").symlink_to(root / "teapot")
    message = failure("data=dtu", f"data.root={tmp_path}", "data.scene=scan7", out)
    assert "ObsMask7_10.mat" in message and "Plane7.mat" in message and "until=mesh" in message
    assert not (tmp_path / "runs").exists()


def test_a_mistake_exits_with_one_line_and_help_lists_the_groups():
    mistake = subprocess.run([sys.executable, SCRIPT, "dpeth=median"], capture_output=True, text=True)
    assert (mistake.returncode, mistake.stderr) == (1, "Error: dpeth is not a setting. Did you mean depth?\n")
    assert "dist: l1, ndc_sq, none" in subprocess.check_output([sys.executable, SCRIPT, "--help"], text=True)
