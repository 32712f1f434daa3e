"""What version 0.1.0 stored opens whole.

`first_store/out` holds its sweep `dist=ndc_sq,l1` on the tiny scan, and a SLURM run of `recipe=best` that was stopped
at step 225. The pictures and the copy of the code are left out, and the project's folder is renamed to /project.
"""

import json
import shutil
from dataclasses import replace

import numpy as np
import pytest
import torch

from surfel import Mesh, Surfels, harness, load_scene
from surfel.config.folders import REPORTS
from surfel.harness.store.job import Job, read_receipt, read_ticket
from surfel.harness.store.sweep import Sweep, sweep_folders
from surfel.harness.verbs import diff, export, gc, report, status
from surfel.train.checkpoint import restore_checkpoint
from surfel.train.trainer import Trainer
from tests.harness.commands import call, results
from tests.harness.tiny import FIRST_STORE, on_scan

CHAMFERS = {"ndc_sq": 0.825, "l1": 0.777}  # as its own table gave them
MODEL = next(FIRST_STORE.glob("out/*/dist=l1/surfels.ply"))


@pytest.fixture
def out(tmp_path):
    shutil.copytree(FIRST_STORE, tmp_path, dirs_exist_ok=True)
    for file in tmp_path.rglob("*.json"):
        file.write_text(file.read_text().replace("/project", str(tmp_path)))
    return tmp_path / "out"


def sweeps(out):
    """The finished one, and the stopped one."""
    return [Sweep.load(folder) for folder in sweep_folders(out)]


def test_status_and_results(out, capsys, monkeypatch):
    monkeypatch.setenv("PATH", "")  # a machine without SLURM
    with pytest.raises(SystemExit, match="False"):
        status.main([str(out)])
    said = capsys.readouterr().out
    assert ": 2 done\n" in said and ": 1 stopped\n" in said
    table = harness.results(out)
    assert table.status.tolist() == ["done", "done", "unfinished"]
    assert dict(zip(table.dist[:2], table.chamfer[:2].round(3), strict=True)) == CHAMFERS


def test_report_and_export(out, capsys):
    folder = sweeps(out)[0].folder
    report.main([str(folder)])
    assert all(f"{value:.3f}" in (folder / "report.md").read_text() for value in CHAMFERS.values())
    assert (folder / "figures/grid_scan1.png").is_file()
    run = folder / "dist=l1"
    export.main([str(run), "--mesh", f"{out}/a.ply", "--splats", f"{out}/b.ply"])
    assert len(Mesh.load(out / "a.ply").faces) == len(Mesh.load(run / "mesh.ply").faces) > 1000
    assert len(Surfels.load(out / "b.ply")) == 72


def test_gc_keeps_its_stages_and_its_checkpoint(out):
    before = set(out.rglob("[!.]*"))
    gc.main([str(out), "--delete"])
    assert set(out.rglob("[!.]*")) == before
    shutil.rmtree(sweeps(out)[0].folder)
    gc.main([str(out), "--delete"])
    assert not list(out.rglob("output.ply")) and len(list(out.rglob("checkpoint.npz"))) == 1


def test_its_stages_are_reused_only_if_accepted_and_diff_finds_only_true_differences(out, capsys):
    words = f"out={out}", f"data.root={out.parent}/DTU", "dist=ndc_sq,l1"
    assert "2 to train" in call("run", *on_scan(*words, "dry_run=true"))
    assert "2 to train" in call("run", *on_scan(*words, "dry_run=true", "older_code=accept", "train.iterations=149"))
    before = results(out)
    output = call("run", *on_scan(*words, "older_code=accept", "mesh.depth=median,expected"))
    assert "Training" not in output and "done by older code (train, evaluate, mesh, score)" in output
    new = {folder.name: folder for folder in results(out).keys() - before.keys()}
    for form, chamfer in CHAMFERS.items():
        same, meshed_anew = (results(out)[new[f"dist={form},mesh.depth={kind}"]] for kind in ("median", "expected"))
        assert round(same["metrics"]["chamfer"], 3) == chamfer != round(meshed_anew["metrics"]["chamfer"], 3)
        assert meshed_anew["provenance"]["older_code"] == ["train", "evaluate"]

    diff.main([str(next(iter(before))), str(new["dist=ndc_sq,mesh.depth=median"])])
    assert capsys.readouterr().out.splitlines()[:5] == [
        "Settings:", "  dist.form: l1 -> ndc_sq", "  dist.weight: 0.3 -> 1000.0", "  device: auto -> cpu",
        "Data: the same",
    ]  # fmt: skip


def test_its_model_is_scored_as_it_was_and_starts_a_training(tmp_path):
    rows = f"- {{name: a, overrides: ['surfels_file={MODEL}']}}\n- {{name: b, overrides: ['init={MODEL}']}}"
    (tmp_path / "s.yaml").write_text(f"rows:\n{rows}")
    call("run", *on_scan(f"sweep={tmp_path}/s.yaml", f"out={tmp_path}", "train.iterations=1"))
    stored = json.loads(MODEL.with_name("result.json").read_text())["metrics"]
    assert len(results(tmp_path)) == 2
    for result in results(tmp_path).values():  # the last step updates nothing
        assert result["metrics"]["psnr_train"] == pytest.approx(stored["psnr_train"], abs=1e-3)
        assert result["metrics"]["chamfer"] == pytest.approx(stored["chamfer"], rel=1e-3)


def test_its_stopped_job_and_its_checkpoint(out):
    (run,) = (sweep := sweeps(out)[1]).runs
    job = Job.from_ticket(sweep, read_ticket(run))
    assert (job.launch.cluster.kind, job.runs, read_receipt(run)["id"]) == ("slurm", [run], "4242")

    settings = replace(run.settings, train=replace(run.settings.train, iterations=301))
    trainer = Trainer(load_scene(settings), settings)
    assert restore_checkpoint(run.stages["train"].checkpoint, trainer) > 0 and trainer.next_step == 225
    adam = trainer.optimizer
    groups = {"surfels": trainer.surfels.tensors(), "means": adam.first_moments, "variances": adam.second_moments}
    restored = {f"{group}.{name}": tensor for group in groups for name, tensor in groups[group].items()}
    restored["statistics"] = trainer.strategy.statistics
    with np.load(run.stages["train"].checkpoint) as file:
        assert {*file.files} == {*restored, "state"}
        assert all(torch.equal(torch.from_numpy(file[name]), tensor) for name, tensor in restored.items())
    assert list(trainer.run())[-1] == 301 and [row["step"] for row in trainer.watch.curves] == [*range(50, 301, 50)]
    normals = [row["normal"] for row in trainer.watch.curves]
    assert max(normals) < 4 * min(normals)  # those from before the stop have lost their weight of 0.05 too


@pytest.mark.parametrize("folder", sweep_folders(REPORTS), ids=lambda folder: folder.name)
def test_the_results_in_reports_open(folder):
    table = harness.results(folder)
    assert len(table) == len(json.loads((folder / "archive.json").read_text())["runs"]) > 0
    assert set(table.status) == {"done"} and table.chamfer.notna().all()
