"""The GPU check must fail on wrong answers, and lose nothing to a stage that fails. CI also rehearses it whole."""

import os
import signal
import subprocess
import sys
import time
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path

import pytest
import torch

from surfel import Maps, render
from tests.support import photographed_scene, random_scene, settings

CHECKOUT = Path(__file__).parents[1]
with pytest.MonkeyPatch.context() as patch:
    patch.syspath_prepend(CHECKOUT / "tools")
    from gpu_check import answers, cli, files, models, peer, plan, process, rehearsal, results, runner
    from gpu_check.job import Job


@pytest.fixture
def job(tmp_path, monkeypatch):
    monkeypatch.setenv("SURFEL_CPU_KERNELS", "default")
    return Job("stage", tmp_path / "results.jsonl", on_cpu=True)


def failures(job):
    failed = {each["name"] for each in results.read(job.results_file) if each.get("passed") is False}
    assert job.has_failed == bool(failed)
    return failed


@pytest.fixture
def spoil(monkeypatch):
    """Makes `surfel.render` wrong on the side that is checked, and leaves it right on the reference."""

    def spoil(change):
        def wrong(*arguments, **options):
            maps = render(*arguments, **options)
            if os.environ["SURFEL_CPU_KERNELS"]:
                change(maps)
            return maps

        monkeypatch.setattr("surfel.render", wrong)

    return spoil


def one_pixel(value):
    def change(maps):
        maps.alpha.data[0, 0] = value

    return change


def steeper_distortion(maps):
    maps.distortion = maps.distortion + 0.01 * (maps.distortion - maps.distortion.detach())


def last_column(maps):
    maps.color.data[:, -1] *= 0.9


def jitter(maps):
    maps.normal.data += 1e-6 * torch.rand_like(maps.normal)


@pytest.mark.parametrize(
    ("change", "caught"),
    [
        (lambda maps: None, None),
        (last_column, "x: color"),
        (steeper_distortion, "x: distortion by means"),
        (one_pixel(torch.nan), "x: alpha"),
        (one_pixel(100), "x: alpha"),
        (jitter, "x: the same bits twice"),
    ],
)
def test_a_wrong_render_fails(job, spoil, change, caught):
    spoil(change)
    answers.compare_renders(job, "x", *random_scene(0))
    assert caught in failures(job) if caught else not failures(job)


@pytest.mark.parametrize("is_wrong", [False, True])
def test_a_training_that_is_repeatable_but_wrong_fails(job, monkeypatch, is_wrong):
    def trainer(scene, chosen, *surfels):
        if is_wrong and os.environ["SURFEL_CPU_KERNELS"]:
            chosen = replace(chosen, train=replace(chosen.train, dssim_weight=0.8))
        return models.Trainer(scene, chosen, *surfels)

    monkeypatch.setattr(answers, "Trainer", trainer)
    answers.compare_trainings(job, "x", photographed_scene(), settings("train.iterations=8"))
    assert "x: the same bits twice" not in failures(job)
    assert "x: first moves of means" in failures(job) if is_wrong else not failures(job)


def test_a_training_that_learns_nothing_is_under_the_floor(job, monkeypatch):
    scene = photographed_scene()
    monkeypatch.setattr(models, "load_scene", lambda job: scene)
    monkeypatch.setattr(models, "RECIPES", ())
    job.sizes = replace(job.sizes, quick_steps=60, least_psnr=19)
    answers.training(job)
    assert not failures(job)
    job.sizes = replace(job.sizes, quick_steps=1)
    answers.training(job)
    assert failures(job) == {"schedule=quick: PSNR"}


@pytest.mark.parametrize("shift", [0, 1])
def test_a_peer_s_picture_that_is_a_pixel_off_fails(job, shift):
    def draw(camera):
        maps = render(surfels, camera)
        return Maps(**{name: getattr(maps, name).roll(shift, 1) for name in ("color", "alpha", "normal")})

    surfels, _ = random_scene(0)
    peer.compare_pictures(job, surfels, photographed_scene(), draw)
    assert len(failures(job)) == 6 * shift


def test_a_failed_check_is_the_stage_s_exit_status_and_does_not_stop_it(tmp_path):
    program = """if True:
        from gpu_check import plan, worker
        plan.stage = lambda job: [job.check_range("wrong", 2, most=1), job.record("later", figure=3)]
        worker.main("stage", "plan.stage", "results.jsonl", "--on-cpu")
    """
    path = os.pathsep.join([str(CHECKOUT / "tools"), *sys.path])
    done = subprocess.run([sys.executable, "-c", program], cwd=tmp_path, env=os.environ | {"PYTHONPATH": path})
    wrong, later = results.read(tmp_path / "results.jsonl")
    assert done.returncode == 1 and not wrong["passed"] and later["figure"] == 3


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Runs stages whose functions are shell commands. Returns whether all passed, and how each ended."""
    monkeypatch.setattr(runner, "SCRATCH", tmp_path / "scratch")
    monkeypatch.setattr(files, "unpack_wheels", lambda: None)
    monkeypatch.setattr(signal, "signal", lambda *_: None)
    monkeypatch.setattr(runner.Runner, "command", lambda self, stage: ["bash", "-c", stage.function])
    monkeypatch.setenv("HERE", str(tmp_path))

    def run(*stages, build="true", gsplat="true"):
        monkeypatch.setattr(runner, "COMPILE_GSPLAT", plan.Stage("compile", gsplat, 60))
        passed = runner.Runner(tmp_path / "out/first", on_cpu=False).run(plan.Stage("build", build, 60), list(stages))
        return passed, {each["stage"]: each["outcome"] for each in results.read(tmp_path / "out/first.jsonl")}

    return run


def state(pid_file):
    """The letter by which Linux tells what a process is doing, or Z if it is gone."""
    stat = Path(f"/proc/{pid_file.read_text().strip()}/stat")
    return stat.read_text().rpartition(")")[2].split()[0] if stat.exists() else "Z"


def test_a_stage_that_fails_crashes_or_hangs_fails_the_command_but_not_the_next_stage(run, tmp_path, capsys):
    fine = plan.Stage("fine", "true", 60)
    assert run(fine) == (True, {"build": "passed", "fine": "passed"})
    wrong, crash = plan.Stage("wrong", "echo why; exit 1", 60), plan.Stage("crash", "kill -KILL $$", 60)
    passed, outcomes = run(wrong, crash, plan.Stage("hang", "sleep 600", 0.1), fine)
    assert not passed and list(outcomes.values()) == ["passed", "failed", "failed", "out of time", "passed"]
    assert "wrong| why" in (tmp_path / "out/first.log").read_text() and "why" in capsys.readouterr().out


@pytest.mark.usefixtures("run")
@pytest.mark.parametrize("status", [0, 1])
def test_the_rehearsal_fails_if_a_stage_of_either_command_does(tmp_path, monkeypatch, status):
    def in_process(command, cwd):
        monkeypatch.setattr(sys, "argv", command[1:])
        with pytest.raises(SystemExit) as stop:
            cli.main()
        return subprocess.CompletedProcess(command, stop.value.code)

    build = plan.Stage("build", "true", 60)
    monkeypatch.setitem(plan.COMMANDS, "first", [build, plan.Stage("right", "true", 60)])
    monkeypatch.setitem(plan.COMMANDS, "second", [build, plan.Stage("answer", f"exit {status}", 60)])
    monkeypatch.setattr(cli, "FILES", tmp_path)
    monkeypatch.setattr(files, "checkout_files", list)
    monkeypatch.setattr(files, "stage", lambda *_: None)
    monkeypatch.setattr(rehearsal, "bare_python", lambda *_: "python")
    monkeypatch.setattr(subprocess, "run", in_process)
    with pytest.raises(SystemExit, match="rehearsal of `second` failed") if status else nullcontext():
        rehearsal.rehearse()


def test_nothing_that_a_stage_started_outlives_it(run, tmp_path):
    run(plan.Stage("ninja", 'set -m; sleep 600 & echo $! > "$HERE/pid"', 60))
    while state(tmp_path / "pid") == "R":
        time.sleep(0.01)
    assert state(tmp_path / "pid") == "Z"


def test_only_the_build_is_needed_by_the_others(run):
    ours, beside = plan.Stage("ours", "true", 60), plan.Stage("beside", "true", 60, needs_gsplat=True)
    assert run(ours, beside, build="false") == (False, {"build": "failed"})
    passed, outcomes = run(ours, beside, gsplat="false")
    assert not passed and outcomes == {"build": "passed", "ours": "passed", "compile": "failed", "beside": "no gsplat"}


def test_gsplat_compiles_beside_the_other_stages_but_not_beside_a_timed_one(run):
    gsplat = 'echo $$ > "$HERE/pid"; until [ -e "$HERE/seen" ]; do sleep 0.01; done'
    build = 'until [ -s "$HERE/pid" ]; do sleep 0.01; done'
    watch = 'until grep -q "^State:.[TD]" /proc/$(cat "$HERE/pid")/status; do sleep 0.01; done; touch "$HERE/seen"'
    stages = plan.Stage("timed", watch, 60, is_timed=True), plan.Stage("beside", "true", 60, needs_gsplat=True)
    assert run(*stages, build=build, gsplat=gsplat)[0]


def test_the_command_s_limit_cuts_a_stage_s_own(run, monkeypatch):
    monkeypatch.setattr(runner.Runner, "_seconds_left", lambda self: next(left))
    left = iter([60, 60, 0.1, 0.1, 0])
    _, outcomes = run(plan.Stage("slow", "sleep 600", 600), plan.Stage("late", "true", 60))
    assert outcomes == {"build": "passed", "slow": "out of time", "late": "out of time"}


def test_a_flood_of_output_leaves_two_files_that_can_be_fetched(run, tmp_path):
    run(plan.Stage("flood", "yes $(printf %0999d 0) | head -n 3000", 60))
    sizes = [file.stat().st_size for file in (tmp_path / "out").iterdir()]
    assert len(sizes) == 2 and max(sizes) < 1.01 * process.MAX_LOG_BYTES
    assert all((len(stages) + 2) * process.MAX_LOG_BYTES < 16 * 2**20 for stages in plan.COMMANDS.values())


def test_the_checkout_and_the_staged_files_may_not_exceed_the_limit_together(tmp_path):
    for name, size in {"half": 32 * 2**20, "byte": 1}.items():
        with (tmp_path / name).open("wb") as file:
            file.truncate(size)
    files.check_size([tmp_path / "half"], [tmp_path / "half"])
    with pytest.raises(SystemExit, match="over the limit of 64"):
        files.check_size([tmp_path / "half", tmp_path / "byte"], [tmp_path / "half"])


def test_the_rehearsal_s_python_has_only_what_it_is_given(tmp_path):
    python = rehearsal.bare_python(tmp_path, ["jinja2"])
    program = "import jinja2, markupsafe; from importlib.util import find_spec as has; print(has('av'), has('open3d'))"
    assert subprocess.run([python, "-I", "-c", program], capture_output=True, text=True).stdout == "None None\n"
