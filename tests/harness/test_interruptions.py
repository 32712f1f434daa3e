"""Signals, kills and a full disk: each must end in the bits of an uninterrupted run."""

import json
import os
import random
import signal
import subprocess
import sys
import time

import numpy as np
import pytest
import torch

from surfel import backend
from surfel.files import PARTIAL, is_locked
from surfel.harness.cli import run_verb
from surfel.harness.launch import local, shares
from surfel.harness.launch import sweep as launching
from tests.harness.commands import TINY, call, finish, only_sweep, outputs, results, start, wait_for, worker_of

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="finds its workers in /proc")
LONG = [*TINY, "train.iterations=4000"]


@pytest.fixture(scope="module")
def uninterrupted(tmp_path_factory):
    out = tmp_path_factory.mktemp("whole")
    call("run", *LONG, f"out={out}")
    return outputs(only_sweep(out).runs[0])


def saved_step(run):
    try:
        with np.load(run.stages["train"].checkpoint) as file:
            assert all(file[name].size for name in file.files)
            return json.loads(file["state"].tobytes())["next_step"]
    except FileNotFoundError:
        return 1


def previewed_step(run):
    return max((int(file.stem[-6:]) for file in run.stages["train"].folder.glob("previews/render-*")), default=0)


def test_each_signal_saves_a_checkpoint(tmp_path, uninterrupted):
    arguments, reached = [*LONG, f"out={tmp_path}"], 0
    for number, to_whom in [(signal.SIGINT, os.killpg), (signal.SIGTERM, os.kill), (signal.SIGUSR2, os.kill)]:
        process = start("run", *arguments)
        (run,) = only_sweep(tmp_path).runs
        wait_for(lambda: previewed_step(run) > reached)  # noqa: B023
        to_whom(process.pid, number)
        assert "Saved a checkpoint" in finish(process, 128 + number)
        reached = saved_step(run)
        assert reached > previewed_step(run) and "1 stopped" in call("status", tmp_path)
    assert f"Resuming at step {reached}." in call("run", *arguments)
    assert outputs(run) == uninterrupted and not run.stages["train"].checkpoint.exists()


def test_twenty_kills_lose_at_most_one_interval_each_and_leave_no_broken_file(tmp_path, uninterrupted):
    arguments, moments = [*LONG, f"out={tmp_path}", "checkpoint_seconds=0.001"], random.Random(0)
    steps = [1]
    for _ in range(20):
        process = start("run", *arguments)
        (run,) = only_sweep(tmp_path).runs
        if moments.random() < 0.8:  # otherwise somewhere in the start-up
            wait_for(lambda: saved_step(run) > steps[-1])  # noqa: B023
            time.sleep(moments.uniform(0, 0.05))
        else:
            time.sleep(moments.uniform(0, 1.5))
        os.killpg(process.pid, signal.SIGKILL)
        finish(process, -signal.SIGKILL)
        steps.append(saved_step(run))
        assert steps[-1] >= max(steps[-2], previewed_step(run) - 49)
        assert all(isinstance(json.loads(file.read_text()), dict) for file in tmp_path.rglob("[!.]*.json"))
    assert steps[-1] > 600  # through several densifications
    call("run", *arguments)
    assert outputs(run) == uninterrupted and not list(tmp_path.rglob(f"{PARTIAL}*"))


def test_a_half_written_checkpoint_is_not_trusted(tmp_path, uninterrupted):
    process = start("run", *LONG, f"out={tmp_path}")
    (run,) = only_sweep(tmp_path).runs
    wait_for(lambda: previewed_step(run))
    process.terminate()
    finish(process, 128 + signal.SIGTERM)
    os.truncate(run.stages["train"].checkpoint, 100_000)
    assert "is damaged" in call("run", *LONG, f"out={tmp_path}")
    assert outputs(run) == uninterrupted


@pytest.fixture
def small_disk(tmp_path):
    if subprocess.run(["mount", "-t", "tmpfs", "-o", "size=100m", "tmpfs", tmp_path], capture_output=True).returncode:
        pytest.skip("mounting a small disk needs root")
    yield tmp_path
    subprocess.run(["umount", tmp_path], check=True)


def test_a_full_disk_stops_the_run_at_its_last_checkpoint(small_disk, uninterrupted):
    arguments = [*LONG, f"out={small_disk / 'runs'}", "checkpoint_seconds=0.001"]
    process = start("run", *arguments)
    (run,) = only_sweep(small_disk / "runs").runs
    wait_for(lambda: saved_step(run) > 400)
    os.killpg(process.pid, signal.SIGSTOP)
    subprocess.run(["dd", "if=/dev/zero", f"of={small_disk / 'ballast'}", "bs=4k"], capture_output=True)
    os.killpg(process.pid, signal.SIGCONT)
    message = finish(process, 1)
    assert "No space left on device" in message and "Traceback" not in message
    assert (step := saved_step(run)) > 400
    (small_disk / "ballast").unlink()
    assert f"Resuming at step {step}." in call("run", *arguments)
    assert outputs(run) == uninterrupted and not list(small_disk.rglob(f"{PARTIAL}*"))


def test_of_six_jobs_one_raises_and_one_is_killed(tmp_path):
    rows = [*(f"seed={seed}" for seed in range(5)), "train.densify.prune_opacity=0.999999"]
    (tmp_path / "six.yaml").write_text("rows:\n" + "".join(f"- {{name: {row}, overrides: [{row}]}}\n" for row in rows))
    arguments = [*TINY, "train.iterations=320", f"sweep={tmp_path / 'six.yaml'}", f"out={tmp_path}"]
    process = start("run", *arguments, "cluster.cpu_jobs=2")
    *_, killed, raising = only_sweep(tmp_path).runs
    wait_for(lambda: is_locked(killed.lock))
    os.kill(worker_of(killed), signal.SIGKILL)
    for text in (finish(process, 1), call("status", f"out={tmp_path}", status=1)):
        assert "4 done, 2 failed" in text and "killed by SIGKILL" in text and "pruned all" in text
        assert str(killed.log) in text and str(raising.log) in text
    assert "pruned all" in raising.log.read_text()
    again = call("run", *arguments, status=1)
    assert again.count("Run ") == 2 and "5 done, 1 failed" in again


def test_stopped_after_three_of_six_and_repeated_in_another_order(tmp_path):
    common = [*TINY, "train.iterations=20", f"out={tmp_path}"]
    process = start("run", "seed=0,1,2", "dist=none,l1", *common)
    fourth = only_sweep(tmp_path).runs[3]
    wait_for(lambda: is_locked(fourth.lock))
    os.killpg(process.pid, signal.SIGINT)
    finish(process, 130)
    assert "3 done, 3 stopped" in call("status", tmp_path)
    assert call("run", *reversed(common), "dist=l1,none", "seed=2,1,0").count("20/20") == 3
    assert len(results(tmp_path)) == 6


def test_six_jobs_on_two_gpus_take_turns(tmp_path, monkeypatch):
    """The scheduler is told of two GPUs. The real workers use the CPU."""
    started, real_start = [], local._start

    def recording(job, slot, alone):
        assert all(process.poll() is not None for gpu, process in started if gpu == slot["CUDA_VISIBLE_DEVICES"])
        started.append((slot["CUDA_VISIBLE_DEVICES"], real_start(job, slot | {"CUDA_VISIBLE_DEVICES": ""}, alone)))
        return started[-1][1]

    monkeypatch.setattr(local, "_start", recording)
    monkeypatch.setattr(launching, "gpu_slots", lambda device: shares.gpu_slots("cuda"))
    monkeypatch.setattr(launching, "stop_on_signals", lambda: None)
    monkeypatch.setattr(backend, "choose_device", lambda name: torch.device("cuda"))
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 2)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "5,7")
    run_verb("run", [*TINY, "train.iterations=2", "seed=range(6)", f"out={tmp_path}"])
    assert {gpu for gpu, _ in started} == {"5", "7"} and len({process.pid for _, process in started}) == 6
    assert [result["status"] for result in results(tmp_path).values()] == ["done"] * 6
