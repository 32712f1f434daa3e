"""What is reused, and what never is."""

import os
import shutil

import pytest
import torch

from surfel import SurfelError, configure
from surfel.config.schema import leaves, plain
from surfel.files import locked
from surfel.harness.plan.effective import effective_settings
from surfel.harness.plan.work import Work
from surfel.harness.store.job import Job, read_ticket
from surfel.harness.verbs import diff, gc
from surfel.mesh.mesh import Mesh
from tests.harness.commands import call, finish, only_sweep, results, start
from tests.harness.tiny import ALL, copy_of_scan, edit, on_scan, placed, recomputed, stages


def test_every_number_in_the_settings_is_part_of_some_stage_s_identity():
    settings = configure()
    numbers = {key: value for key, value in leaves(plain(settings)) if type(value) in (int, float)}
    unused = ["mesh.resolution", "mesh.octree_depth", "mesh.min_opacity"]  # other meshers'
    unused += [
        "schedule.settle",
        "schedule.stereo_share",
        "schedule.stereo_decay",
        "schedule.early_warmup",
    ]  # other recipes'
    unused += ["data.paper_dist_weight"]
    assert len(numbers) > 30
    for key, value in numbers.items() - {(key, numbers[key]) for key in unused}:
        changed = configure(f"{key}={(2 if value < 2 else value - 1) if isinstance(value, int) else value * 0.9}")
        assert effective_settings(changed) != effective_settings(settings), key


@pytest.mark.parametrize(
    ("base", "change", "expected"),
    [
        ([], "seed=1", ALL),
        ([], "depth=expected", ALL),
        ([], "median=paper", ALL),
        ([], "data.downscale=2", ALL),
        ([], "data.holdout=2", ALL),
        (["normal=none"], "depth=expected", "mesh score"),
        ([], "mesh.depth=expected", "mesh score"),
        ([], "fusion_centre=paper", "mesh score"),
        ([], "data.f1_distance=2", "score"),
        (["dist=l1"], "ndc=far1000", ""),
        ([], "checkpoint_seconds=5", ""),
    ],
)
def test_a_setting_reaches_the_stages_that_it_affects(base, change, expected):
    assert recomputed(stages(*base), stages(*base, change)) == expected


@pytest.mark.parametrize(("has_gpu", "used", "other"), [(False, "cpu", "cuda"), (True, "cuda", "cpu")])
def test_auto_is_the_device_that_it_stands_for(monkeypatch, has_gpu, used, other):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: has_gpu)
    (run,) = placed("device=auto").runs
    assert run.config["device"] == used and run.stages == stages(f"device={used}")
    assert recomputed(run.stages, stages(f"device={other}")) == ALL
    assert stages("device=auto", "cluster=slurm") == stages("device=cuda:1")


def test_data_counts_by_its_content_not_its_place(tmp_path):
    root, original = copy_of_scan(tmp_path / "moved"), stages()
    assert stages(f"data.root={root}") == original
    edit(root / "scan1/sparse/0/cameras.txt", "1 PINHOLE", "# The scene stays the same.\n1 PINHOLE")
    assert stages(f"data.root={root}") == original
    with (root / "Points/stl/stl001_total.ply").open("r+b") as truth:
        truth.seek(-4, os.SEEK_END)
        truth.write(bytes(4))
    assert recomputed(original, stages(f"data.root={root}")) == "score"
    first, second, *_ = sorted((root / "scan1/images").iterdir())
    shutil.copy(second, first)
    assert recomputed(original, stages(f"data.root={root}")) == ALL


def test_two_sweeps_that_want_one_stage_compute_it_once(tmp_path):
    common = on_scan("until=train", "train.iterations=2000", f"out={tmp_path}")
    racers = [start("run", *common), start("run", *common), start("run", *common, "data.lpips=true,false")]
    assert sum(finish(racer).count("2000/2000") for racer in racers) == 1
    assert len(results(tmp_path)) == 3


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    out = tmp_path_factory.mktemp("runs")
    call("run", *on_scan(f"out={out}"))
    return out


@pytest.fixture
def run(finished, tmp_path):
    """A finished run, in a copy of its `out`, which is the test's folder."""
    shutil.copytree(finished, tmp_path, dirs_exist_ok=True)
    return only_sweep(tmp_path).runs[0]


def to_compute(out, *words):
    return [" ".join(names) for names in Work(placed(f"out={out}", *words)).missing.values()]


def test_saving_over_a_run_s_mesh_harms_neither_the_store_nor_what_was_saved(run, tmp_path):
    original, mesh = run.result().metrics["chamfer"], Mesh.load(run.file("mesh.ply"))
    Mesh(mesh.vertices + 0.03, mesh.faces, mesh.colors).save(tmp_path / "mine.ply")
    run.file("mesh.ply").write_bytes(mine := (tmp_path / "mine.ply").read_bytes())
    assert to_compute(tmp_path, "data.f1_distance=2") == ["score"]
    call("run", *on_scan(f"out={tmp_path}", "data.f1_distance=2"))
    assert [result["metrics"]["chamfer"] for result in results(tmp_path).values()] == [original] * 2

    (run.folder / "result.json").unlink()
    call("run", *on_scan(f"out={tmp_path}"))
    assert run.file("mesh.edited.ply").read_bytes() == mine != run.file("mesh.ply").read_bytes()


DAMAGES = {
    "truncated": lambda file: os.truncate(file, 100),
    "deleted": lambda file: file.unlink(),
    "overwritten": lambda file: file.write_bytes(file.read_bytes()[::-1]),
}


@pytest.mark.parametrize("damage", DAMAGES)
@pytest.mark.parametrize(
    ("stage", "name", "expected"), [("train", "surfels.ply", ALL), ("mesh", "mesh.ply", "mesh score")]
)
def test_a_damaged_output_comes_back_from_a_run_s_copy_or_is_planned_again(
    run, tmp_path, stage, name, expected, damage
):
    stored = run.stages[stage].folder / name
    original = stored.read_bytes()
    DAMAGES[damage](stored)
    Work(placed(f"out={tmp_path}")).restore_copies()
    assert stored.read_bytes() == original and run.stages[stage].is_done()

    for file in (stored, run.folder / name):
        DAMAGES[damage](file)
    assert to_compute(tmp_path, "data.f1_distance=2") == [expected]


def test_what_is_damaged_beyond_repair_is_computed_again(run, tmp_path):
    metrics, model = run.result().metrics, run.file("surfels.ply").read_bytes()
    os.truncate(run.stages["train"].folder / "surfels.ply", 100)
    os.truncate(run.stages["score"].folder / "stage.json", 10)
    run.file("surfels.ply").unlink()
    assert "150/150" in call("run", *on_scan(f"out={tmp_path}"))
    assert run.result().metrics == metrics and run.file("surfels.ply").read_bytes() == model


def test_without_the_store_the_plan_is_true_and_a_new_row_reuses_the_finished_runs(run, tmp_path):
    shutil.rmtree(tmp_path / "store")
    assert "0 to train, 0 to mesh, 0 to score" in call("run", *on_scan(f"out={tmp_path}", "dry_run=true"))
    assert to_compute(tmp_path, "mesh.depth=median,expected", "seed=0,1") == ["", ALL, "mesh score", ALL]
    assert not (tmp_path / "store").exists()

    old = run.result()
    assert call("run", *on_scan(f"out={tmp_path}", "until=train", "dist=ndc_sq,l1")).count("150/150") == 1
    (reused,) = (result for folder, result in results(tmp_path).items() if folder.name == "dist=ndc_sq")
    assert (reused["metrics"]["psnr_train"], reused["seconds"]["train"]) == (
        old.metrics["psnr_train"], old.seconds["train"],
    )  # fmt: skip


def test_gc_lists_first_and_deletes_only_when_told_and_only_what_no_sweep_uses(run, tmp_path, capsys):
    unused = placed(f"out={tmp_path}", "mesh.depth=expected").runs[0].stages["mesh"].folder
    shutil.copytree(run.stages["mesh"].folder, unused)
    (tmp_path / "store/notes.txt").write_text("mine")
    gc.main([str(tmp_path)])
    listed = capsys.readouterr().out
    assert str(unused) in listed and "store/code/" in listed and len(listed.splitlines()) == 3 and unused.exists()

    (tmp_path / "paper").mkdir()
    moved = run.folder.parent.rename(tmp_path / "paper/kept")
    gc.main([f"out={tmp_path}", "--delete"])
    assert not unused.parent.exists() and all(stage.is_done() for stage in run.stages.values())

    (moved / "sweep.json").write_text("{")
    with pytest.raises(SurfelError, match="damaged"):
        gc.main([str(tmp_path), "--delete"])
    shutil.rmtree(moved)
    gc.main([str(tmp_path), "--delete"])
    assert [path.name for path in (tmp_path / "store").rglob("[!.]*") if path.is_file()] == ["notes.txt"]


def test_gc_spares_what_a_running_or_queued_job_needs(run, tmp_path):
    job = Job.from_ticket(only_sweep(tmp_path), read_ticket(run))
    code = tmp_path / "store/code" / job.code.name
    with locked(run.lock):  # it has its result, and still writes the table
        gc.main([str(tmp_path), "--delete"])
    (run.folder / "result.json").unlink()
    gc.main([str(tmp_path), "--delete"])
    assert code.is_dir()

    shutil.rmtree(run.folder.parent)
    with locked(run.stages["mesh"].lock):
        gc.main([str(tmp_path), "--delete"])
    assert [name for name, stage in run.stages.items() if stage.is_done()] == ["train", "mesh"]


def test_diff_names_the_settings_and_the_data_that_differ(run, tmp_path, capsys):
    root = copy_of_scan(tmp_path / "other")
    edit(root / "scan1/sparse/0/cameras.txt", "51.0", "52.0")
    words = f"out={tmp_path}/more", f"data.root={root}", "until=train", "loss=[multiview]", "seed=1"
    call("run", *on_scan(*words))
    diff.main([str(run.folder), f"{tmp_path}/more"])
    lines = capsys.readouterr().out.splitlines()
    assert {"  seed: 0 -> 1", "  until: score -> train", "  loss.multiview.weight: None -> 0.8"} < {*lines}
    assert lines[-4:] == ["Data:", "  the photos, cameras, points or priors", "Source: the same", "Machine: the same"]

    diff.main([str(run.folder)] * 2)
    assert capsys.readouterr().out.count("the same") == 4
    with pytest.raises(SurfelError, match="no finished run"):
        diff.main([str(run.folder), str(root)])
