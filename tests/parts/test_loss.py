"""A loss from outside the checkout, written as the manual says."""

import csv
import shutil

import numpy as np
import pytest

from surfel import SurfelError, configure
from surfel.demo import ensure_scene
from surfel.harness.plan.compose import plan
from surfel.harness.plan.place import Placer
from tests.harness.commands import TINY, call, results


def training_of(*words):
    return Placer(plan([*TINY, *words])).sweep().runs[0].stages["train"]


def test_the_manual_s_loss_is_swept_logged_and_lands_in_a_table(ideas):
    sweep = ["plugins=ideas", "loss=[],[smooth]", "loss.smooth.after=50", "train.iterations=101", "cluster.cpu_jobs=2"]
    call("run", *TINY, *sweep, cwd=ideas.parent)
    (table,) = ideas.parent.rglob("table.csv")
    plain, smooth = csv.DictReader(table.read_text().splitlines())
    assert (plain["loss"], smooth["loss"]) == ("[]", "[smooth]") and plain["psnr_train"] != smooth["psnr_train"]
    (folder,) = (folder for folder, result in results(ideas.parent / "runs").items() if result["config"]["loss"])
    before, after = csv.DictReader((folder / "curves.csv").read_text().splitlines())
    assert before["smooth"] == "" and float(after["smooth"]) > 0


def test_only_a_loss_s_own_code_and_settings_count(ideas):
    def training(*more):
        return training_of(f"plugins={ideas}", "loss=[smooth]", *more)

    (ideas / "common.py").write_text("SCALE = 1")
    (ideas / "loss/smooth.py").write_text("from ..common import SCALE\n" + (ideas / "loss/smooth.py").read_text())
    first = training()
    (ideas / "loss/other.py").write_text("def loss(step): ...")
    assert training() == first != training("loss.smooth.sharpness=5")
    assert training("loss.smooth.weight=0") == training_of()
    (ideas / "common.py").write_text("SCALE = 2")
    assert training() != first


def test_a_loss_sees_priors_and_neighbours_and_can_share_code(ideas, tmp_path):
    scene = shutil.copytree(ensure_scene(configure().data.root, "teapot"), tmp_path / "scene")
    (ideas / "common.py").write_text("def axis(shot): return shot.camera.world_to_camera[2, :3]")
    (ideas / "loss/probe.yaml").write_text("\ufeffweight: 1\r\npriors: {marks: marks}\r\nstrict: true\r\n")
    (ideas / "loss/probe.py").write_text(
        "from ..common import axis\n"
        "def loss(step, strict):\n"
        "    for shot in [step.view, *step.neighbours]:\n"
        "        marks = shot.priors['marks']\n"
        "        assert marks.shape == (30, 40, 2) and marks[3, 5].tolist() == [int(shot.name[:4]), 11]\n"
        "        assert axis(shot) @ axis(step.view) > 0.5 and strict is True\n"
        "    zero = step.surfels.sh.new_zeros(())\n"
        "    return sum((step.render(shot).alpha.mean() for shot in step.neighbours[:1]), zero)\n"
    )
    arguments = ["data=folder", f"data.root={scene}", *TINY, "train.iterations=40", f"out={tmp_path}"]
    arguments += [f"plugins={ideas}", "loss=[probe]"]
    assert "There are no priors in" in call("run", *arguments, status=1)
    (scene / "marks").mkdir()
    for photo in (scene / "images").iterdir():
        np.save(
            scene / "marks" / photo.stem,
            np.stack(np.broadcast_arrays(int(photo.stem), np.tile(range(80), (60, 1))), -1),
        )
    call("run", *arguments)
    (folder,) = results(tmp_path)
    assert float(next(csv.DictReader((folder / "curves.csv").read_text().splitlines()))["probe"]) > 0.01
    np.save(scene / "marks/0003", np.zeros((80, 60)))
    assert "0003.npy has shape (80, 60)" in call("run", *arguments, status=1)


def test_the_folder_adds_options_to_groups(ideas):
    (ideas / "ndc").mkdir()
    (ideas / "ndc/near.yaml").write_text("far: 3")
    assert configure(f"plugins={ideas}", "ndc=near").ndc.far == 3


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("loss=[smoth]", "Did you mean smooth?"),
        ("loss=smooth", r"as in loss=\[a,b\]"),
        ("loss=[smooth] loss.smooth.wieght=1", "Did you mean loss.smooth.weight?"),
        ("loss=[smooth] loss.smooth.weight=abc", "loss.smooth.weight=abc"),
        ("loss.smooth.weight=1", r"no effect without loss=\[smooth\]"),
        ("loss=[],[smooth] loss.smooth.weight=0", "same effective settings"),
        ("loss=[normal]", "cannot be named normal"),
    ],
)
def test_mistakes_are_named(ideas, arguments, message):
    with pytest.raises(SurfelError, match=message):
        plan([f"plugins={ideas}", *arguments.split()])


def test_a_sweep_file_cannot_bring_code_with_it(tmp_path):
    (tmp_path / "s.yaml").write_text("rows: [{name: a, overrides: [plugins=.]}]")
    with pytest.raises(SurfelError, match="only the command line"):
        plan([f"sweep={tmp_path / 's.yaml'}"])


def test_our_own_loss_needs_no_folder_and_joins_the_user_s(ideas):
    assert configure("recipe=best", "loss.multiview.neighbours=3").loss["multiview"].options["neighbours"] == 3
    assert list(configure(f"plugins={ideas}", "recipe=best", "loss=[smooth]").loss) == [
        "multiview",
        "smooth",
    ]
    (ideas / "loss/multiview.py").write_text("def loss(step): ...")
    with pytest.raises(SurfelError, match="multiview is a built-in loss"):
        configure(f"plugins={ideas}", "recipe=best")


def test_the_median_rule_counts_for_a_loss_that_may_read_it():
    assert len(plan(["loss=[multiview]", "normal=none", "median=code,paper", "until=train"]).runs) == 2
