"""The manual's examples do what it says of them, from a folder outside the package."""

import ast
import json
import os
import signal
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
import torch
from PIL import Image

import surfel
from surfel import harness
from surfel.demo import ensure_scene
from tests.data.captures import RADIUS, Ball, on_ball
from tests.harness.commands import TINY, call, finish, only_sweep, start, wait_for, worker_of
from tests.parts.examples import listings, write_ideas, write_labels
from tests.support import photographed_scene, same, settings, write


def ball_in(folder, views=12):
    """The ball is class 1 on its left and 2 on its right, as the first camera sees it, and the room is class 0."""
    ball = Ball.shot(views, width=48, step=0.08)
    ball.as_colmap(folder)
    fx, _, cx, _ = ball.pinhole
    right = (np.arange(48) + 0.5 - cx) / fx > 0
    write_labels(folder, {name: mask * (1 + right) for name, mask in zip(ball.names, ball.masks, strict=True)})
    np.save(folder / "scan.npy", on_ball(2000)[on_ball(2000)[:, 0] > 0.6 * RADIUS])
    return ball


def test_each_is_about_forty_lines_or_fewer():
    files = listings("extending.md") | listings("library.md")
    assert len(files) == 16
    for name, text in files.items():
        settings_file = files.get(name.replace(".py", ".yaml"), "") if name.endswith(".py") else ""
        assert len((text + settings_file).splitlines()) <= 40, name


def test_the_colour_correction_learns_each_photo_s_gains(ideas):
    clean = photographed_scene(views=8)
    gains = 0.8 + 0.2 * torch.randn(8, 3, generator=torch.Generator().manual_seed(0)).clamp(-1, 1)
    views = [replace(view, image=(view.image * gain).byte()) for view, gain in zip(clean.views, gains, strict=True)]
    scene, common = replace(clean, views=tuple(views)), [f"plugins={ideas}", "train.iterations=500"]
    model = surfel.train_model(scene, settings(*common, "loss=[correction]"))

    def error(model, changes):
        colors = [model.render(view).color for view in views]
        corrected = [color + color @ change[:3] + change[3] for color, change in zip(colors, changes, strict=True)]
        return (torch.stack(corrected) - torch.stack([view.image for view in views]) / 255).abs().mean()

    learned = model.learned["loss.correction.affine"]
    assert error(model, learned) < 0.8 * error(surfel.train_model(scene, settings(*common)), 0 * learned)
    found = learned[:, :3].sum(dim=1)
    assert (
        torch.corrcoef(torch.stack([(found - found.mean(0)).flatten(), (gains - gains.mean(0)).flatten()]))[0, 1] > 0.7
    )


def test_semantic_channels_are_learned_through_densification_and_saved(ideas, tmp_path):
    ball = ball_in(tmp_path / "ball")
    words = ["data=folder", f"data.root={tmp_path / 'ball'}", "recipe=code", "train.iterations=420", "until=train"]
    table = harness.run([*words, f"plugins={ideas}", "loss=[semantic]", "device=cpu", f"out={tmp_path / 'runs'}"])
    surfels = surfel.Surfels.load(f"{table.folder[0]}/surfels.ply")
    assert len(surfels) > len(ball.points) and surfels.extras["label"].shape == (len(surfels), 3)
    assert table.storage_mb[0] == os.path.getsize(f"{table.folder[0]}/surfels.ply") / 1e6  # noqa: PTH202
    fx, fy, cx, cy = ball.pinhole
    camera = surfel.Camera([[fx, 0, cx], [0, fy, cy], [0, 0, 1]], ball.poses[5], *ball.size)
    classes = surfel.render(surfels, camera, features=surfels.extras["label"]).features.argmax(dim=2).numpy()
    labels = np.load(tmp_path / "ball/labels/05.npy")
    assert all((classes[labels == each] == each).mean() > 0.85 for each in range(3))


def test_the_strategy_grows_to_its_budget_and_fits_the_photos(ideas):
    scene, common = photographed_scene(), [f"plugins={ideas}", "train.iterations=400", "strategy=grow"]
    grown, kept = (
        surfel.train_model(scene, settings(*common, "strategy.every=30", f"strategy.budget={budget}"))
        for budget in (500, 1)
    )
    assert len(kept.surfels) < len(scene.points) < len(grown.surfels) == 500
    assert surfel.image_metrics(grown, scene)["psnr_train"] > surfel.image_metrics(kept, scene)["psnr_train"] > 20


def test_the_benchmark_the_mesher_and_the_metric_end_in_one_table(ideas, tmp_path):
    for name in ("kettle", "stool"):
        ball_in(tmp_path / "lab" / name)
    words = [f"plugins={ideas}", "data=lab", f"data.root={tmp_path / 'lab'}", "data.scene=all", "data.within=0.1"]
    words += ["mesh=sheets", "mesh.every=3,12", "mesh.jump=0.2", "train.iterations=150", "device=cpu"]
    output = call("run", *words, cwd=tmp_path)
    assert output.count("150/150") == 1, "the two scenes are equal, and the meshes share a training"
    with_metric = call("run", *words, "metric=[size]", "out=runs", cwd=tmp_path)
    assert "Training" not in with_metric.replace("Training PSNR", "").replace("Training (", "")

    table = harness.results(tmp_path / "runs").dropna(subset="faces")
    assert len(table) == 4 and {*table.scene} == {"kettle", "stool"}
    for row in table.itertuples():
        mesh, scan = surfel.Mesh.load(f"{row.folder}/mesh.ply"), np.load(tmp_path / "lab/kettle/scan.npy")
        gaps = torch.cdist(torch.from_numpy(scan), torch.from_numpy(mesh.vertices)).amin(dim=1)
        assert row.faces == len(mesh.faces) and row.gap == pytest.approx(np.median(gaps), abs=1e-5) and row.gap < 0.15
        corners = mesh.vertices[mesh.faces]
        normals = np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0])
        assert (np.einsum("fi,fi->f", normals, [3, 0, 0] - corners[:, 0]) > 0).mean() > 0.8, "they face the cameras"
    (report,) = (
        file for file in tmp_path.glob("runs/*/report.md") if "faces" in file.with_name("table.md").read_text()
    )
    assert "gap" in report.read_text()


def run_script(name, folder, *arguments):
    write(folder, listings("library.md"))
    done = subprocess.run([sys.executable, name, *arguments], cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout.splitlines()


@pytest.fixture
def small(ideas, tmp_path):
    """The words of a run that takes a second to mesh and to score, and has a Chamfer distance."""
    ball_in(tmp_path / "lab/chair")
    write(ideas, {"data/lab.py": (ideas / "data/lab.py").read_text().replace('"gap"', '"chamfer"')})
    data = [f"plugins={ideas}", "data=lab", f"data.root={tmp_path / 'lab'}", "data.scene=chair"]
    return [*data, "mesh=sheets", "mesh.jump=0.2", "warmup=none", "device=cpu", "train.iterations=80"]


def test_optuna_finds_the_best_of_its_trials(tmp_path, small):
    *_, last = run_script("tune.py", tmp_path, "2", *small)
    table = harness.results(tmp_path / "runs")
    best = json.loads((tmp_path / table.folder[table.chamfer.idxmin()] / "result.json").read_text())
    assert table.chamfer.nunique() == 2
    assert last == f"{ {'weight': best['config']['normal']['weight']} } {best['metrics']['chamfer']}"


def test_the_library_without_hydra_gives_what_the_command_line_gives(tmp_path, small):
    (tmp_path / "hydra.py").write_text("raise ImportError")
    small = [*small, "loss.multiview.after=0"]
    images, surface = map(ast.literal_eval, run_script("train.py", tmp_path, *small))
    (row,) = harness.run(["recipe=best", *small, f"out={tmp_path / 'runs'}"]).itertuples()
    assert same(*(surfel.Surfels.load(f"{folder}/surfels.ply") for folder in (tmp_path, row.folder)))
    assert (images["psnr_train"], surface["chamfer"]) == pytest.approx((row.psnr_train, row.chamfer), rel=1e-4)


@pytest.mark.skipif(sys.platform != "linux", reason="finds its worker in /proc")
@pytest.mark.parametrize("part", ["loss=[correction]", "loss=[semantic]", "strategy=grow strategy.every=70"])
def test_a_stateful_example_ends_the_same_after_sigterm_and_sigkill(part, tmp_path):
    teapot = ensure_scene(settings().data.root, "teapot")
    masks = zip(sorted((teapot / "images").iterdir()), sorted((teapot / "mask").iterdir()), strict=True)
    write_labels(tmp_path, {photo.name: np.array(Image.open(mask).convert("1")) for photo, mask in masks})
    words = [*TINY, f"plugins={write_ideas(tmp_path)}", *part.split(), "train.iterations=700"]
    words += [f"loss.semantic.priors.labels={tmp_path / 'labels'}"] * ("semantic" in part)
    calm = surfel.configure(*words)
    surfel.train_model(surfel.load_scene(calm), calm).save(tmp_path / "calm.ply")

    def saved_step():
        if not (file := run.stages["train"].checkpoint).exists():
            return 0
        with np.load(file) as arrays:
            return json.loads(arrays["state"].tobytes())["next_step"]

    words += [f"out={tmp_path / 'runs'}", "checkpoint_seconds=0.001"]
    for number, step, status in [(signal.SIGTERM, 100, 128 + signal.SIGTERM), (signal.SIGKILL, 320, 1)]:
        process = start("run", *words)
        (run,) = only_sweep(tmp_path / "runs").runs
        wait_for(lambda: saved_step() > step)  # noqa: B023
        os.kill(process.pid if number == signal.SIGTERM else worker_of(run), number)
        finish(process, status)
    assert "Resuming at step" in call("run", *words)
    assert (run.folder / "surfels.ply").read_bytes() == (tmp_path / "calm.ply").read_bytes()
    if "correction" in part:
        files = run.folder / "surfels.learned.npz", tmp_path / "calm.learned.npz"
        ours, calm = (np.load(file)["loss.correction.affine"] for file in files)
        assert ours.any() and np.array_equal(ours, calm)
