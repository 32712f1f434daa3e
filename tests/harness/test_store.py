"""What is reused, and what never is."""

import shutil

import pytest
from surfel.harness.effective import effective_settings
from surfel.harness.store.code import freeze

from surfel.config.groups import CONF, SWEEPS
from surfel.data.demo import ensure_scene
from surfel.harness.config import plain
from surfel.harness.plan.compose import plan_one
from surfel.harness.store.stage import Store
from tests.harness.commands import TINY, call, finish, only_sweep, outputs, results, start, wait_for

BRIEF = [*TINY, "train.iterations=30"]


@pytest.fixture
def copy(tmp_path):
    """A copy of the package that a test may edit, and the program that runs `run` from it."""
    package = freeze(tmp_path / "copy") / "surfel"
    assert not (package / "tests").exists(), "it copied the whole checkout"
    for folder in (CONF, SWEEPS):
        shutil.copytree(folder, package / folder.name, dirs_exist_ok=True)
    return package, ["-P", package / "harness/launch/bootstrap.py", "surfel.harness.cli", "run"]


def edit(file, old, new):
    assert old in file.read_text()
    file.write_text(file.read_text().replace(old, new, 1))


def leaves(config, prefix=""):
    for name, value in config.items():
        yield from leaves(value, f"{prefix}{name}.") if isinstance(value, dict) else [(f"{prefix}{name}", value)]


def test_every_number_in_the_settings_is_part_of_some_stage_s_identity():
    settings = plan_one([])
    numbers = {key: value for key, value in leaves(plain(settings)) if type(value) in (int, float)}
    del numbers["mesh.resolution"], numbers["mesh.octree_depth"], numbers["mesh.min_opacity"]  # other meshers'
    assert len(numbers) > 30
    for key, value in numbers.items():
        changed = plan_one([f"{key}={(2 if value < 2 else value - 1) if isinstance(value, int) else value * 0.9}"])
        assert effective_settings(changed) != effective_settings(settings), key


@pytest.mark.parametrize(
    ("base", "change", "recomputed"),
    [
        ([], "seed=1", "train evaluate mesh score"),
        ([], "depth=expected", "train evaluate mesh score"),
        ([], "median=paper", "train evaluate mesh score"),
        (["normal=none"], "median=paper", "mesh score"),
        ([], "mesh.depth=expected", "mesh score"),
        ([], "fusion_centre=paper", "mesh score"),
        ([], "data.f1_distance=2", "score"),
        (["dist=l1"], "ndc=far1000", ""),
        ([], "checkpoint_seconds=5", ""),
    ],
)
def test_a_setting_reaches_the_stages_that_it_affects(tmp_path, base, change, recomputed):
    before, after = (Store(tmp_path).stages(plan_one(arguments), False) for arguments in (base, [*base, change]))
    assert [name for name in before if before[name] != after[name]] == recomputed.split()


def test_data_counts_by_its_content_not_its_place(tmp_path):
    def changed():
        stages = Store(tmp_path).stages(plan_one([f"data.root={tmp_path}"]), False)
        return [name for name in stages if stages[name] != original[name]]

    original = Store(tmp_path).stages(plan_one([]), False)
    scene = shutil.copytree(ensure_scene(plan_one([]).data.root, "teapot"), tmp_path / "teapot")
    assert changed() == []
    for folder, expected in [("mask", ["score"]), ("images", list(original))]:
        first, second, *_ = sorted((scene / folder).iterdir())
        shutil.copy(second, first)
        assert changed() == expected


def test_an_edited_loss_is_never_reused_unless_the_user_accepts_it(copy, tmp_path):
    package, program = copy
    arguments = [*BRIEF, f"out={tmp_path / 'runs'}"]
    call("run", *arguments, program=program)
    loss = package / "losses/photometric.py"
    edit(loss, '"""The image loss."""', '"""Reworded."""  # and a comment')
    edit(package / "harness/report/table.py", '"unfinished"', '"pending"')
    edit(package / "mesh/grid.py", "BLOCK_VOXELS = 16", "BLOCK_VOXELS = 8")
    assert "0 to train" in call("run", *arguments, "dry_run=true", program=program)

    edit(loss, "return with_gradients", "return 2 * with_gradients")
    accepted = call("run", *arguments, "older_code=accept", program=program)
    assert "Training" not in accepted and "done by older code (train, evaluate)" in accepted
    again = call("run", *arguments, program=program)
    assert "Training" in again and "older code" not in again
    assert len({result["metrics"]["psnr_train"] for result in results(tmp_path / "runs").values()}) == 2


def test_a_sweep_runs_the_code_as_it_was_at_launch_and_outlives_its_command(copy, tmp_path):
    package, program = copy
    output = call("run", *BRIEF, "seed=0,1", "wait=false", f"out={tmp_path / 'runs'}", program=program)
    assert "queued" in output
    (package / "losses/photometric.py").write_text("raise RuntimeError")
    wait_for(lambda: len(results(tmp_path / "runs")) == 2)
    assert "2 done" in call("status", tmp_path / "runs")


def test_kernels_older_than_their_source_are_refused(copy, tmp_path):
    package, program = copy
    shutil.copytree(CONF.parent / "csrc", package.parent / "csrc")
    edit(package.parent / "csrc/math/blend.h", "0.99f", "0.98f")
    message = call("run", *BRIEF, f"out={tmp_path}", program=program, status=1)
    assert "blend.h has changed since the kernels were built" in message


def test_two_sweeps_that_want_one_stage_compute_it_once(tmp_path):
    common = [*TINY, "train.iterations=2000", f"out={tmp_path}"]
    racers = [start("run", *common), start("run", *common), start("run", *common, "data.lpips=true,false")]
    assert sum(finish(racer).count("2000/2000") for racer in racers) == 1
    assert len(results(tmp_path)) == 3


def test_a_dry_run_writes_nothing_and_a_run_s_files_outlive_the_store(tmp_path):
    assert "2 runs: 2 to train" in call("run", *BRIEF, "seed=0,1", "dry_run=true", f"out={tmp_path}")
    assert not list(tmp_path.iterdir())
    call("run", *BRIEF, f"out={tmp_path}")
    (run,) = only_sweep(tmp_path).runs
    before = outputs(run)
    shutil.rmtree(tmp_path / "store")
    assert outputs(run) == before and "Training" not in call("run", *BRIEF, f"out={tmp_path}")
