"""What sbatch is given, as stand-ins for SLURM's commands see it."""

import os
import shlex
import subprocess

import pytest

from surfel import SurfelError
from surfel.harness.launch import slurm
from surfel.harness.plan.compose import plan
from surfel.harness.store.job import Job
from tests.harness.sweeps import write_sweep
from tests.support import write


@pytest.fixture
def commands(tmp_path, monkeypatch):
    """Puts shell scripts in place of SLURM's commands."""
    monkeypatch.setenv("PATH", f"{tmp_path / 'bin'}:{os.environ['PATH']}")
    monkeypatch.chdir(tmp_path)

    def install(**scripts):
        for file in write(tmp_path / "bin", {name: f"#!/bin/bash\n{text}" for name, text in scripts.items()}).iterdir():
            file.chmod(0o755)

    return install


@pytest.fixture
def submit(tmp_path, commands):
    """Returns the flags of the script."""
    commands(sbatch='cp "$1" script; env > environment; echo Submitted batch job 7', srun="")
    sweep = write_sweep(tmp_path / "sweep", [("a", "x", 0, None)])

    def submit(*words):
        launch = plan(words, tmp_path).launch
        slurm.submit([Job(sweep, sweep.runs, launch, tmp_path, {})], launch.cluster)
        lines = (tmp_path / "script").read_text().splitlines()
        return {shlex.split(line)[1].removeprefix("--") for line in lines if line.startswith("#SBATCH")}

    return submit


@pytest.mark.parametrize(
    ("words", "added", "removed"),
    [
        ("cluster.memory_gb=null", "", "mem=15G"),
        ("hydra.launcher.mem_gb=null", "", "mem=15G"),
        ("cluster.sbatch.mem=false cluster.sbatch.requeue=null cluster.sbatch.exclusive=false", "", "mem=15G requeue"),
        ("cluster.sbatch.mem-per-cpu=4G", "mem-per-cpu=4G", "mem=15G"),
        ("hydra.launcher.mem_per_gpu=20G", "mem-per-gpu=20G", "mem=15G"),
        ("cluster.sbatch.gpus-per-node=a100:1", "gpus-per-node=a100:1", "gres=gpu:1"),
        (
            "cluster.sbatch.cpus-per-task=8 cluster.sbatch.time=1-0",
            "cpus-per-task=8 time=1-0",
            "cpus-per-task=4 time=120",
        ),
        ("cluster.sbatch.wckey=2024_01 cluster.sbatch.exclusive=true", "wckey=2024_01 exclusive", ""),
        ("cluster.constraint=a|b&c", "constraint=a|b&c", ""),
    ],
)
def test_a_site_adds_replaces_and_removes_flags(submit, words, added, removed):
    usual, own = submit("cluster=slurm"), submit("cluster=slurm", *words.split())
    assert (own - usual, usual - own) == ({*added.split()}, {*removed.split()})
    assert not [flag for flag in usual if flag.startswith("wckey")]


@pytest.mark.parametrize("word", ["cluster.sbatch.comment=a\ntouch b", "cluster.account=a b", "cluster.qos=it's"])
def test_a_value_that_would_leave_its_line_is_refused(word):
    with pytest.raises(SurfelError, match=word.partition("=")[0]):
        plan(["cluster=slurm", word])


@pytest.mark.parametrize(
    "words",
    [
        "cluster=lab",
        "cluster=slurm|cluster.setup=module load cuda/12.4; module load $HOME",
        "hydra/launcher=submitit_slurm|hydra.launcher.setup=[module load cuda/12.4,'module load $HOME']",
    ],
)
def test_a_site_s_lines_run_before_the_task(tmp_path, submit, commands, words):
    write(tmp_path, {"cluster/lab.yaml": "defaults: [slurm]\nsetup:\n- module load cuda/12.4\n- module load $HOME"})
    submit(*words.split("|"))
    commands(module='echo "$@" >> order', srun="echo srun >> order")
    subprocess.run(["bash", "script"], check=True)
    assert (tmp_path / "order").read_text().splitlines() == ["load cuda/12.4", f"load {os.environ['HOME']}", "srun"]


def test_an_enclosing_allocation_stays_behind_and_the_user_s_own_defaults_do_not(tmp_path, submit, monkeypatch):
    names = "SLURM_JOB_ID SLURM_MEM_PER_CPU SRUN_CPUS_PER_TASK SLURM_CONF SBATCH_ACCOUNT SBATCH_PARTITION"
    for name in names.split():
        monkeypatch.setenv(name, "outer")
    before = dict(os.environ)
    assert submit("cluster=slurm", "cluster.partition=gpu") > {"account=outer", "partition=gpu"}
    passed = [line for line in (tmp_path / "environment").read_text().splitlines() if line.endswith("=outer")]
    assert passed == ["SLURM_CONF=outer"] and os.environ == before


@pytest.mark.parametrize(
    ("status", "job", "refusal", "expected"),
    [
        (143, "RUNNING PreemptTime=2027-01-01", 0, "requeue 7_0"),
        (143, "RUNNING PreemptTime=2027-01-01", 1, "requeue 7_0 sleep"),
        (143, "COMPLETING PreemptTime=2027-01-01", 0, ""),  # cancelled in its grace time
        (143, "RUNNING PreemptEligibleTime=2027-01-01 PreemptTime=None", 0, ""),
        (0, "RUNNING PreemptTime=2027-01-01", 0, ""),
    ],
)
def test_only_an_unfinished_job_in_its_grace_time_requeues_itself(
    tmp_path, submit, commands, status, job, refusal, expected
):
    submit("cluster=slurm")
    scontrol = f'[ $1 = show ] && echo JobState={job} || {{ echo "$@" >> done; exit {refusal}; }}'
    commands(srun=f"touch done; exit {status}", scontrol=scontrol, sleep="echo sleep >> done")
    ids = {"SLURM_JOB_ID": "8", "SLURM_ARRAY_JOB_ID": "7", "SLURM_ARRAY_TASK_ID": "0"}
    assert subprocess.run(["bash", "script"], env=os.environ | ids).returncode == status
    assert (tmp_path / "done").read_text().split() == expected.split()
