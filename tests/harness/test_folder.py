import re
import shutil
import unicodedata
from dataclasses import replace

import numpy as np
import pytest
import torch
from scipy.spatial import KDTree

from surfel import Mesh, Model, SurfelError, Surfels, configure, extract_mesh, load_scene, train_model
from surfel.harness.plan.compose import plan
from surfel.harness.plan.effective import effective_settings
from surfel.harness.plan.place import Placer
from surfel.harness.store.sweep import find_run
from surfel.harness.verbs import export
from surfel.harness.verbs.drawing import reconstruction_of
from surfel.pipeline import open_benchmark
from surfel.sfm import tasks
from tests.data.captures import RADIUS, Ball
from tests.harness.commands import TINY, call, only_sweep


def folder_run(root, *overrides):
    return configure("data=folder", f"data.root={root}", "device=cpu", *overrides)


def plan_one(words):
    (run,) = plan(words).runs
    return run.settings


def test_the_mesh_is_the_same_in_the_inputs_units_at_any_scale_and_place(tmp_path, threads):
    threads(1)
    ball, meshes = Ball.shot(), []
    base = folder_run(tmp_path, "train.iterations=20", "data.object=true")
    for scale, offset in [(1, 0), (0.01, 0), (100, 0), (1, 1e6)]:
        root = ball.moved(scale, offset).as_colmap(tmp_path / f"{scale}-{offset}")
        ball.save_photos(root / "masks", arrays=ball.masks)
        lengths = replace(base.mesh, voxel=0.05 * scale, max_depth=4 * scale)
        settings, file = replace(base, data=replace(base.data, root=root), mesh=lengths), root / "surfels.ply"
        scene = load_scene(settings)
        train_model(scene, settings).save(file)
        model = Model.load(file, scene, settings)
        extract_mesh(model, scene, settings).save(root / "mesh.ply")
        meshes.append((Mesh.load(root / "mesh.ply").vertices - offset) / scale)
        means = (Surfels.load(file).means.numpy() - offset) / scale
        assert np.median(np.linalg.norm(means, axis=1)) == pytest.approx(RADIUS, abs=0.02)
        if scale == 100:
            with pytest.raises(SurfelError, match=r"max_depth=3: .* from 2\d\d"):
                extract_mesh(model, scene, replace(settings, mesh=replace(lengths, max_depth=3)))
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
    assert open_benchmark(settings).capture.sizes() == [(240, 180)] * 5
    assert not (cached / "captures").exists()

    assert "5 of 5 photos" in call("run", *arguments)
    (run,) = only_sweep(tmp_path / "out").runs
    assert len(list(root.iterdir())) == 5
    shutil.rmtree(cached)
    assert Placer(plan(arguments)).sweep().runs[0].stages == run.stages
    assert len(Model.load(run.file("surfels.ply"), load_scene(settings), settings).surfels) > 50

    (entry,) = cached.glob("captures/poses-*")
    found = tasks.Reconstruction.load(entry)
    replace(found, poses=found.poses[::-1]).save(entry)  # as another version of pycolmap might pose them
    assert Placer(plan(arguments)).sweep().runs[0].stages["train"] != run.stages["train"]
    with pytest.raises(SurfelError, match="trained on other poses"):
        Model.load(run.file("surfels.ply"), load_scene(settings), settings)


def test_the_new_keys_name_a_training_only_where_they_matter(tmp_path):
    def identity(*overrides):
        return str(effective_settings(folder_run(tmp_path, *overrides))["train"])

    assert len({identity(), identity("data.object=true"), identity("data.max_pixels=999")}) == 3
    with pytest.raises(SurfelError, match="Give one of them"):
        identity("data.downscale=2", "data.max_pixels=999")
    with pytest.raises(SurfelError, match=r"does not use data\.object"):
        Placer(plan(["data.object=true"])).sweep()


def test_a_sweep_file_from_another_system_reads_the_same(tmp_path):
    root = tmp_path / unicodedata.normalize("NFD", "mes scènes/café")
    root.mkdir(parents=True)
    lines = ["overrides:", "- data=folder", f"- data.root={tmp_path}\\mes scènes\\café", "rows:", "- name: é"]
    (tmp_path / "é a.YAML").write_text("\n".join(lines), "utf-8-sig", newline="\r\n")
    assert plan_one([f"sweep={tmp_path}/é a.yaml"]).data.folder == root


@pytest.mark.parametrize(
    ("overrides", "has_gpu", "expected"),
    [
        ("", False, ("best", 1200, 150_000, "gains")),
        ("", True, ("best", 15000, 1_600_000, "gains")),
        ("device=cpu", True, ("best", 1200, 150_000, "gains")),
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
    assert re.search(r"recipe=best trains 1200 steps at 447x335, on the CPU, in roughly \d min", said)


@pytest.mark.parametrize("kind", ["dtu", "tnt", "m360", "folder"])
def test_max_pixels_is_honoured_on_every_kind_of_data(tmp_path, kind):
    Ball.shot().as_colmap(tmp_path / "a")
    words = [f"data={kind}", f"data.root={tmp_path}", "data.scene=a", "data.photos=images", "data.max_pixels=300"]
    assert {view.image.shape for view in load_scene(plan_one(words)).views} == {(15, 20, 3)}


@pytest.mark.parametrize(
    ("kind", "scale", "is_still", "cause"),
    [
        ("dtu", 1e-3, False, "hides"), ("tnt", 1e-3, False, "hides"), ("m360", 1e4, False, "beyond"),
        ("folder", 1, True, "one place"), ("dtu", 1, True, "one place"),
    ],
)  # fmt: skip
def test_a_scene_that_cannot_be_trained_is_refused_before_any_job(tmp_path, kind, scale, is_still, cause):
    ball = Ball.shot().moved(scale, 0)
    replace(ball, poses=ball.poses[[0] * 6] if is_still else ball.poses).as_colmap(tmp_path / "a")
    words = [f"data={kind}", f"data.root={tmp_path}", "data.scene=a", "data.photos=images", "data.lpips=false"]
    said = call("run", *words, "until=train", "train.iterations=2", f"out={tmp_path / 'out'}", status=1)
    assert cause in said and "Traceback" not in said and not (tmp_path / "out").exists()


def test_once_the_command_is_repeated_the_data_is_found_where_it_has_moved(tmp_path):
    words = ["data=folder", "device=cpu", "train.iterations=2", "until=train", f"out={tmp_path / 'out'}"]
    root = Ball.shot().as_colmap(tmp_path / "here/ball")
    call("run", *words, f"data.root={root}")
    (run,) = only_sweep(tmp_path / "out").runs
    root.parent.rename(tmp_path / "there")
    with pytest.raises(SurfelError, match="here/ball"):
        reconstruction_of(find_run(str(run.folder)), "cpu")

    assert "Run 1" not in call("run", *words, f"data.root={tmp_path / 'there/ball'}")
    for folder in (run.folder, shutil.copytree(run.folder, tmp_path / "copy")):
        assert len(reconstruction_of(find_run(str(folder)), "cpu").cameras) == 6
        export.main([str(folder), "--frames", "1", "--size", "32"])
        assert (folder / "export/turntable.mp4").stat().st_size
