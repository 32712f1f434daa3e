"""A sweep on a real SLURM, started on loopback for these tests."""

import os
import shutil
import signal
import socket
import subprocess
import tempfile
from pathlib import Path

import pytest
import torch

from surfel import SurfelError, backend
from surfel.harness.launch import sweep as launching
from surfel.harness.plan.compose import plan
from surfel.harness.store.job import read_receipt
from tests.harness.commands import TINY, call, finish, only_sweep, outputs, start, wait_for, worker_of

HERE = Path(__file__).parent
SWEEP = [*TINY, "train.iterations=1500", "seed=0,1,2"]
CLUSTER = ["cluster=slurm", "cluster.partition=main", "cluster.cpus=2", "cluster.memory_gb=2"]


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return str(server.getsockname()[1])


@pytest.fixture(scope="module", autouse=True)
def slurm():
    if os.geteuid() != 0 or not shutil.which("slurmctld"):
        if os.environ.get("CI"):
            pytest.fail("CI must run these tests")
        pytest.skip("starting SLURM needs its daemons, and root")
    with tempfile.TemporaryDirectory() as folder, pytest.MonkeyPatch.context() as patch:
        patch.setenv("SLURM_CONF", f"{folder}/slurm.conf")
        try:
            subprocess.run([HERE / "up.sh", folder, free_port(), free_port()], check=True)
            yield
        finally:
            subprocess.run([HERE / "down.sh", folder])


def ask(*command):
    return subprocess.check_output(command, text=True)


def test_a_preempted_a_warned_and_a_killed_job_each_end_as_if_uninterrupted(tmp_path):
    out = tmp_path / "out dir (é)"
    arguments = [*SWEEP, *CLUSTER, f"out={out}", "checkpoint_seconds=0.001"]
    submitter = start("run", *arguments)
    runs = only_sweep(out).runs
    paused = {}

    def pause_those_in_training():
        for run in runs:
            if run not in paused and run.stages["train"].checkpoint.exists():
                paused[run] = worker_of(run)
                os.kill(paused[run], signal.SIGSTOP)
        return len(paused) == 3

    wait_for(pause_those_in_training)
    ids = {run: read_receipt(run)["id"] for run in runs}
    assert len({job.partition("_")[0] for job in ids.values()}) == 1, "one array"
    os.killpg(submitter.pid, signal.SIGHUP)  # the user logs out
    finish(submitter, 128 + signal.SIGHUP)
    assert "3 running" in call("run", *arguments, "wait=false")

    ask("sbatch", "--partition=urgent", "--cpus-per-task=4", "--mem=10", "--output=/dev/null", "--wrap=true")
    preempted = wait_for(lambda: next((run for run in runs if "Saved a checkpoint" in run.log.read_text()), None))
    warned, killed = (run for run in runs if run is not preempted)
    ask("scancel", "--signal=USR2", ids[warned])
    ask("scancel", "--signal=CONT", ids[warned])
    os.kill(paused[killed], signal.SIGKILL)

    wait_for(lambda: not ask("squeue", "--noheader"))
    report = call("status", out, status=1)
    assert "2 done, 1 failed" in report and ids[killed] in report and read_receipt(killed)["log"] in report
    assert {run: read_receipt(run)["id"] for run in runs} == ids, "they requeued themselves"
    call("run", *arguments)

    call("run", *SWEEP, f"out={tmp_path / 'whole'}", "cluster.cpu_jobs=2")
    for run, whole in zip(runs, only_sweep(tmp_path / "whole").runs, strict=True):
        assert "Resuming at step" in run.log.read_text() and outputs(run) == outputs(whole)
    assert "Saved a checkpoint" in warned.log.read_text()


def gpus_of(run):
    return "gres:gpu:1" in ask("scontrol", "show", "job", read_receipt(run)["id"]).replace("gres/gpu", "gres:gpu")


def test_a_refusal_is_explained_and_a_job_on_the_cpu_takes_no_gpu(tmp_path):
    arguments = [*TINY, "train.iterations=2", "cluster=slurm", f"out={tmp_path}"]
    assert "SLURM refused the jobs" in call("run", *arguments, "cluster.partition=nowhere", status=1)
    assert "done" in call("run", *arguments)
    assert not gpus_of(only_sweep(tmp_path).runs[0])


def test_a_job_asks_for_one_gpu_unless_this_installation_could_not_use_it(tmp_path, monkeypatch):
    monkeypatch.setattr(launching, "stop_on_signals", lambda: None)
    planned = plan(
        [
            "data.downscale=8",
            "until=train",
            "cluster=slurm",
            "cluster.sbatch.hold=true",
            "wait=false",
            f"out={tmp_path}",
        ]
    )
    for cuda, has_kernels, lack in [(None, True, "a CPU build"), ("12.4", False, "kernels are not built")]:
        monkeypatch.setattr(torch.version, "cuda", cuda)
        monkeypatch.setattr(backend, "has_kernels", lambda name, built=has_kernels: built)
        with pytest.raises(SurfelError, match=lack):
            launching.run_sweep(planned)
    monkeypatch.setattr(backend, "has_kernels", lambda name: True)
    (run,) = launching.run_sweep(planned).runs
    assert gpus_of(run) and run.settings.device == "cuda"
    ask("scancel", read_receipt(run)["id"])
