"""A sweep on a real SLURM, started on loopback for these tests."""

import os
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from pathlib import Path

import pytest
import torch

from surfel import SurfelError, backend
from surfel.harness.launch import sweep as launching
from surfel.harness.plan.compose import plan
from surfel.harness.store.job import read_receipt
from surfel.harness.store.state import states, summary
from tests.harness.commands import TINY, call, finish, only_sweep, outputs, start, wait_for, worker_of
from tests.support import write

HERE = Path(__file__).parent
TRAINING = [*TINY, "train.iterations=1000"]
FOUR_ALIKE = "train.densify.max_surfels=range(1000000,1000004)"  # none comes near its limit
SITE = """kind: slurm
partition: main
cpus: 2
memory_gb: null
sbatch: {comment: two words}
setup: ['echo "set up with $OMP_NUM_THREADS threads"', export OMP_NUM_THREADS=1]
"""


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


def described(run):
    return ask("scontrol", "show", "job", read_receipt(run)["id"]).replace("gres/gpu", "gres:gpu")


def preempt_one_of(runs):
    """By a job that needs the cores of one, and keeps them. Returns the run, and that job's id."""
    flags = ["--parsable", "--partition=urgent", "--cpus-per-task=2", "--mem=10", "--output=/dev/null"]
    urgent = ask("sbatch", *flags, "--wrap=sleep 600").strip()
    run = wait_for(lambda: next((run for run in runs if "Saved a checkpoint" in run.log.read_text()), None))
    wait_for(lambda: ask("squeue", "--noheader", f"--jobs={urgent}", "--states=RUNNING"))
    return run, urgent


def test_jobs_that_are_preempted_warned_and_killed_each_end_as_if_uninterrupted(tmp_path, monkeypatch):
    out = tmp_path / "out dir (é)"
    site = ["--config-dir", write(tmp_path / "site", {"cluster/lab.yaml": SITE}), "cluster=lab"]
    arguments = [*TRAINING, FOUR_ALIKE, *site, f"out={out}", "checkpoint_seconds=0.001"]
    with monkeypatch.context() as patch:
        # An enclosing allocation's, with which srun would refuse to start the task.
        for name, value in {
            "JOB_ID": "999",
            "MEM_PER_CPU": "99999",
            "NTASKS": "16",
            "CPU_BIND": "mask_cpu:0x0",
        }.items():
            patch.setenv(f"SLURM_{name}", value)
        submitter = start("run", *arguments)
    runs = only_sweep(out).runs
    paused = {}

    def pause_those_in_training():
        for run in runs:
            if run not in paused and run.stages["train"].checkpoint.exists():
                paused[run] = worker_of(run)
                os.kill(paused[run], signal.SIGSTOP)
        return len(paused) == 4

    wait_for(pause_those_in_training)
    ids = {run: read_receipt(run)["id"] for run in runs}
    assert len({job.partition("_")[0] for job in ids.values()}) == 1, "one array"
    assert "gres:gpu" not in described(runs[0]) and "Comment=two words" in described(runs[0])
    assert "set up with 2 threads" in Path(read_receipt(runs[0])["log"]).read_text()
    os.killpg(submitter.pid, signal.SIGHUP)  # the user logs out
    finish(submitter, 128 + signal.SIGHUP)
    assert "4 running" in call("run", *arguments, "wait=false")

    with_grace, first = preempt_one_of(runs)  # which does not wait for the end of up.sh's GraceTime
    assert "JobState=PENDING" in described(with_grace)
    ask("scontrol", "update", "PartitionName=main", "GraceTime=0")
    without_grace, second = preempt_one_of({*runs} - {with_grace})
    warned, killed = {*runs} - {with_grace, without_grace}
    ask("scancel", "--signal=USR2", ids[warned])
    ask("scancel", "--signal=CONT", ids[warned])
    os.kill(paused[killed], signal.SIGKILL)
    ask("scancel", first, second)

    call("run", *TRAINING, f"out={tmp_path / 'whole'}")  # while they wait in the queue
    wait_for(lambda: time.sleep(0.5) or not ask("squeue", "--noheader"))
    report = call("status", out, status=1)
    assert "3 done, 1 failed" in report and ids[killed] in report and read_receipt(killed)["log"] in report
    assert {run: read_receipt(run)["id"] for run in runs} == ids, "they requeued themselves"
    call("run", *arguments)

    (whole,) = only_sweep(tmp_path / "whole").runs
    for run in runs:
        assert "Resuming at step" in run.log.read_text() and outputs(run) == outputs(whole)
    assert "Saved a checkpoint" in warned.log.read_text()


@pytest.fixture
def launch(tmp_path, monkeypatch):
    """In this process, of a job that stays in the queue."""
    monkeypatch.setattr(launching, "stop_on_signals", lambda: None)
    held = ["data.downscale=8", "until=train", "cluster=slurm", "cluster.sbatch.hold=true", f"out={tmp_path}"]
    return lambda *words: launching.run_sweep(plan([*held, *words]))


def test_a_refusal_is_explained_and_a_job_cancelled_in_the_queue_is_stopped_everywhere(launch, monkeypatch, tmp_path):
    with pytest.raises(SurfelError, match="SLURM refused the jobs"):
        launch("device=cpu", "cluster.partition=nowhere")
    wait = launching._wait

    def cancel_and_wait(sweep):
        ask("scancel", read_receipt(sweep.runs[0])["id"])
        return wait(sweep)

    monkeypatch.setattr(launching, "_wait", cancel_and_wait)
    sweep = launch("device=cpu")
    monkeypatch.setenv("PATH", str(tmp_path))
    assert summary(states(sweep)) == "1 stopped"


def test_a_job_asks_for_one_gpu_unless_it_could_not_use_it(launch, monkeypatch):
    for cuda, has_kernels, lack in [(None, True, "a CPU build"), ("12.4", False, "kernels are not built")]:
        monkeypatch.setattr(torch.version, "cuda", cuda)
        monkeypatch.setattr(backend, "has_kernels", lambda name, built=has_kernels: built)
        with pytest.raises(SurfelError, match=lack):
            launch("wait=false")
    monkeypatch.setattr(backend, "has_kernels", lambda name: True)
    with pytest.raises(SurfelError, match="only the one GPU"):
        launch("wait=false", "device=cuda:1")
    (run,) = launch("wait=false").runs
    assert "gres:gpu:1" in described(run) and run.settings.device == "cuda"
    ask("scancel", read_receipt(run)["id"])
