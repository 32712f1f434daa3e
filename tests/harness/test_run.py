"""The `run` verb, from the command line to the table."""

import csv
import shutil

import numpy as np
import pytest
from scipy.spatial import KDTree

from surfel import Gaussians, Surfels, configure
from surfel.demo import ensure_scene
from surfel.mesh.mesh import Mesh
from tests.harness.commands import TINY, call, results
from tests.harness.tiny import on_scan

SHORT = ["data.downscale=4", "train.iterations=300", "warmup=none", "device=cpu"]


@pytest.fixture
def teapot():
    return ensure_scene(configure().data.root, "teapot")


def test_a_sweep_trains_once_for_its_meshes_and_ends_in_its_table(tmp_path):
    arguments = ["-m", "mesh.depth=median,expected", "mesh.voxel=0.02", *SHORT]
    output = call("run", *arguments, cwd=tmp_path)
    assert output.count("300/300") == 1
    (table,) = tmp_path.rglob("table.csv")
    rows = {row["mesh.depth"]: row for row in csv.DictReader(table.read_text().splitlines())}
    assert list(rows) == ["median", "expected"] and rows["median"]["chamfer"] != rows["expected"]["chamfer"]
    for folder, result in results(tmp_path / "runs").items():
        row = rows[result["config"]["mesh"]["depth"]]
        assert (result["format"], result["status"], result["protocol"]) == (1, "done", "dtu")
        assert result["surfels"] == len(Surfels.load(folder / "surfels.ply")) == int(row["surfels"])
        assert len(Mesh.load(folder / "mesh.ply").faces) > 1000
        assert result["seconds"].keys() == {"train", "evaluate", "mesh", "score"}
        assert {"commit", "uncommitted_changes", "versions", "device", "seed", "peak_memory_mb"} < set(
            result["provenance"]
        )
        assert float(row["chamfer"]) == result["metrics"]["chamfer"] < 8 and result["metrics"]["psnr_train"] > 25
        for text in (output, table.with_suffix(".md").read_text()):
            assert f"{result['metrics']['chamfer']:.3f}" in text and "within 1 mm" in text

    page = table.with_name("report.html")
    written = page.stat().st_mtime_ns
    assert output.strip().endswith(str(page))

    again = call("run", *arguments, cwd=tmp_path)
    assert "Run " not in again and again.strip() in output and page.stat().st_mtime_ns == written
    assert not list(tmp_path.rglob("checkpoint.npz"))


def test_the_other_meshers_and_the_shifted_principal_point(tmp_path):
    rows = [
        "mesh=tsdf",
        "fusion_centre=paper",
        "mesh=poisson, mesh.octree_depth=6",
        "mesh=unbounded, mesh.resolution=256",
    ]
    sweep = tmp_path / "meshers.yaml"
    sweep.write_text("rows:\n" + "".join(f"- {{name: r{n}, overrides: [{row}]}}\n" for n, row in enumerate(rows)))
    call("run", f"sweep={sweep}", f"out={tmp_path}", *SHORT, "until=mesh")
    plain, *others = (Mesh.load(folder / "mesh.ply").vertices for folder in results(tmp_path))
    gaps = [np.median(KDTree(plain).query(vertices)[0]) for vertices in others]
    assert len(gaps) == 3 and all(0.001 < gap < 0.04 for gap in gaps), gaps


def test_an_empty_mesh_fails_its_own_run_alone(tmp_path):
    message = call("run", *on_scan(f"out={tmp_path}", "mesh.max_depth=0.5,4", "until=mesh"), status=1)
    assert "1 done, 1 failed" in message and "Traceback" not in message
    (bad_folder, bad), (_, good) = results(tmp_path).items()
    assert (bad["status"], bad["metrics"], good["status"]) == ("failed", {}, "done")
    assert "the depths seen" in bad["reason"] and bad["reason"] in message
    assert (bad_folder / "surfels.ply").exists() and not (bad_folder / "mesh.ply").exists()
    assert "failed" in next(tmp_path.rglob("table.md")).read_text()


def test_a_folder_trains_and_is_tested_without_open3d_or_wandb(teapot, tmp_path, monkeypatch):
    for name in ("open3d", "wandb", "pycolmap", "huggingface_hub"):
        (tmp_path / f"{name}.py").write_text("raise ImportError")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    held_out = ["data.holdout=8", "data.lpips=false", "recipe=3dgs", "train.iterations=100"]
    call("run", "data=folder", f"data.root={teapot}", *TINY, *held_out, f"out={tmp_path}")
    ((folder, result),) = results(tmp_path).items()
    assert result["metrics"].keys() == {"psnr_train", "psnr_test", "psnr_gains_test", "ssim_test"}
    assert isinstance(Surfels.load(folder / "surfels.ply"), Gaussians)


def test_lego_is_scored_on_its_test_views_and_an_idr_scan_trains(shared, tmp_path):
    root = [f"data.root={shared}/data/captures", *TINY]
    call(
        "run", "data=blender", "data.scene=lego", *root, "train.iterations=150", "data.lpips=false", f"out={tmp_path}/a"
    )
    call("run", "data=dtu", "data.scene=idr_scan24", *root, "train.iterations=3", f"out={tmp_path}/b")
    (lego,), (scan,) = results(tmp_path / "a").values(), results(tmp_path / "b").values()
    assert lego["metrics"]["psnr_test"] > 12 and scan["surfels"] == 100_000


def test_all_that_is_missing_is_named_before_any_training(teapot, tmp_path):
    out = f"out={tmp_path / 'runs'}"
    assert "no built-in scene 'kettle'" in call("run", "data.scene=teapot,kettle", out, status=1)
    assert "GPUs" in call("run", "device=cuda:99", out, status=1)
    shutil.copytree(teapot, tmp_path / "scan7")
    photo = next((tmp_path / "scan7/images").iterdir())
    photo.unlink()
    message = call("run", "data=dtu", f"data.root={tmp_path}", "data.scene=scan7,scan8", out, status=1)
    for part in ("ObsMask7_10.mat", "Plane7.mat", "until=mesh", photo.name, "no scene folder", "scan8", "https://"):
        assert part in message
    assert not (tmp_path / "runs").exists()


def test_a_mistake_exits_with_one_line_and_help_lists_the_groups():
    assert call("run", "dpeth=median", status=1) == "Error: dpeth is not a setting. Did you mean depth?\n"
    assert "dist: l1, ndc_sq, none" in call("run", "--help")


def test_the_grid_of_the_four_axes_plans_twelve_trainings_without_torch(teapot, tmp_path, monkeypatch):
    grid = ["-m", "dist=ndc_sq,l1", "depth=median,expected", "ndc=far100,far1000", "warmup=code,none", "dry_run=true"]
    output = call("run", *grid, cwd=tmp_path)
    assert "16 runs: 12 to train" in output and not list(tmp_path.iterdir())
    reused = [line for line in output.splitlines() if "reuse train" in line]
    assert len(reused) == 4 and all("dist=l1" in line and "ndc=far1000" in line for line in reused)

    (tmp_path / "torch.py").write_text("raise ImportError")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    assert "16 runs: 12 to train" in call("run", *grid, "until=train", "device=cpu", cwd=tmp_path)


def test_cells_that_compute_the_same_are_trained_once_and_the_table_says_so(tmp_path):
    output = call("run", *on_scan(f"out={tmp_path}", "until=train", "dist=ndc_sq,l1", "ndc=far100,far1000"))
    assert output.count("150/150") == 3 and len(results(tmp_path)) == 4
    *others, twin = csv.DictReader(next(tmp_path.rglob("table.csv")).read_text().splitlines())
    assert [row["note"] for row in others] == [""] * 3 and twin["note"] == "same as dist=l1 ndc=far100"
    assert twin["psnr_train"] == others[2]["psnr_train"] != others[0]["psnr_train"]
