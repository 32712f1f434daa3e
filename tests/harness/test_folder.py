import re
import shutil
import unicodedata
from dataclasses import replace

import numpy as np
import pytest
import torch
from scipy.spatial import KDTree
from surfel.data.sfm import tasks
from surfel.harness.datasets import photo_sizes, prepare_scenes
from surfel.harness.effective import effective_settings

from surfel import SurfelError, Surfels
from surfel.harness.plan.compose import plan_one
from surfel.harness.stages import mesh, train
from surfel.harness.stages.inputs import Inputs
from surfel.harness.store.stage import Stage, input_digest
from surfel.mesh.mesh import Mesh
from tests.data.captures import RADIUS, Ball
from tests.harness.commands import TINY, call, results


def folder_run(root, *overrides):
    return plan_one(["data=folder", f"data.root={root}", "device=cpu", *overrides])


def test_the_mesh_is_the_same_in_the_inputs_units_at_any_scale_and_place(tmp_path, threads):
    threads(1)
    ball, meshes = Ball.shot(), []
    base = folder_run(tmp_path, "train.iterations=20", "data.object=true")
    for scale, offset in [(1, 0), (0.01, 0), (100, 0), (1, 1e6)]:
        root = ball.moved(scale, offset).as_colmap(tmp_path / f"{scale}-{offset}")
        ball.save_photos(root / "masks", arrays=ball.masks)
        lengths = replace(base.mesh, voxel=0.05 * scale, max_depth=4 * scale)
        settings, stage = replace(base, data=replace(base.data, root=root), mesh=lengths), Stage(root / "stage")
        inputs = Inputs(settings, stage.output, root / "mesh.ply")
        train.compute(inputs, stage, 1e9, root)
        mesh.compute(inputs)
        meshes.append((Mesh.load(root / "mesh.ply").vertices - offset) / scale)
        means = (Surfels.load(stage.output).means.numpy() - offset) / scale
        assert np.median(np.linalg.norm(means, axis=1)) == pytest.approx(RADIUS, abs=0.02)
        assert inputs.sample_view.camera.flat == inputs.scene.views[0].camera.flat
        if scale == 100:
            with pytest.raises(SurfelError, match=r"max_depth=3: .* from 2\d\d"):
                mesh.compute(Inputs(replace(settings, mesh=replace(lengths, max_depth=3)), stage.output))
    radii = np.linalg.norm(meshes[0], axis=1)
    assert RADIUS < np.median(radii) < radii.max() < 2 * RADIUS  # the ball, still rough, and none of the room
    for other in meshes[1:]:
        assert len(other) == pytest.approx(len(meshes[0]), rel=0.01)
        assert np.quantile(KDTree(meshes[0]).query(other)[0], 0.99) < 1e-3


@pytest.mark.skipif(not tasks.is_available(), reason="pycolmap is not installed")
def test_bare_photos_are_posed_once_and_a_run_is_tied_to_its_poses(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    root, cached = Ball.shot(5, width=240, step=0.14).save_photos(tmp_path / "mes photos"), tmp_path / "cache/surfel"
    arguments = ["data=folder", f"data.root={root}", *TINY, "train.iterations=5", f"out={tmp_path / 'out'}"]
    settings = plan_one(arguments)
    assert "a run first finds them" in call("run", *arguments, "dry_run=true")
    assert photo_sizes(settings.data) == [(240, 180)] * 5
    assert not (cached / "captures").exists()

    assert "5 of 5 photos" in call("run", *arguments)
    (run,), trained_on = results(tmp_path / "out"), input_digest("train", settings.data, ())
    assert len(list(root.iterdir())) == 5
    shutil.rmtree(cached)
    prepare_scenes([settings.data])
    assert input_digest("train", settings.data, ()) == trained_on
    assert len(Inputs(settings, run / "surfels.ply").surfels) > 50

    (entry,) = cached.glob("captures/poses-*")
    answer = tasks.Answer.load(entry)
    replace(answer, poses=answer.poses[::-1]).save(entry)  # as another version of pycolmap might pose them
    assert input_digest("train", settings.data, ()) != trained_on
    with pytest.raises(SurfelError, match="trained on other poses"):
        _ = Inputs(settings, run / "surfels.ply").surfels


def test_the_new_keys_name_a_training_only_where_they_matter(tmp_path):
    def identity(*overrides):
        return str(effective_settings(folder_run(tmp_path, *overrides))["train"])

    assert len({identity(), identity("data.object=true"), identity("data.max_pixels=999")}) == 3
    assert identity("data.downscale=2", "data.max_pixels=999") == identity("data.downscale=2")
    with pytest.raises(SurfelError, match=r"does not use data\.object"):
        plan_one(["data.object=true"])


def test_a_sweep_file_from_another_system_reads_the_same(tmp_path):
    root = tmp_path / unicodedata.normalize("NFD", "mes scènes/café")
    root.mkdir(parents=True)
    lines = ["overrides:", "- data=folder", f"- data.root={tmp_path}\\mes scènes\\café", "rows:", "- name: é"]
    (tmp_path / "é a.YAML").write_text("\n".join(lines), "utf-8-sig", newline="\r\n")
    assert plan_one([f"sweep={tmp_path}/é a.yaml"]).data.folder == root


@pytest.mark.parametrize(
    ("overrides", "has_gpu", "expected"),
    [
        ("", False, ("best", 3000, 150_000, "gains")),
        ("", True, ("best", 15000, 1_600_000, "gains")),
        ("device=cpu", True, ("best", 3000, 150_000, "gains")),
        ("cluster=slurm", False, ("best", 15000, 1_600_000, "gains")),
        ("effort=gpu schedule=30k", False, ("best", 30000, 1_600_000, "gains")),
        ("recipe=code data.max_pixels=999", False, ("code", 3000, 999, "none")),
    ],
)
def test_the_defaults_suit_the_device_and_the_command_line_beats_them(monkeypatch, overrides, has_gpu, expected):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: has_gpu)
    chosen = plan_one(["data=folder", "data.root=/photos", *overrides.split()])
    assert (chosen.recipe, chosen.train.iterations, chosen.data.max_pixels, chosen.train.exposure) == expected


def test_a_run_says_what_it_chose_and_how_long_it_will_take(tmp_path):
    root = Ball.shot(4, width=800).save_photos(tmp_path / "photos")
    said = call("run", "data=folder", f"data.root={root}", "device=cpu", "dry_run=true", f"out={tmp_path}")
    assert re.search(r"recipe=best trains 3000 steps at 447x335, on the CPU, in roughly \d min", said)
