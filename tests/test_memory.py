"""The memory that a job has, and what its stages give back."""

import os
import resource
import weakref
from dataclasses import replace

import pytest

from surfel import memory
from surfel.harness.stages import evaluate, mesh, score
from surfel.harness.stages.inputs import Inputs
from surfel.harness.store.stage import Stage, copy_file
from surfel.pipeline import open_benchmark
from tests.harness.tiny import FIRST_STORE, placed
from tests.support import write

MB = 2**20
NO_LIMIT = str(2**63 - 4096)


@pytest.mark.parametrize(
    ("groups", "files", "variables", "expected"),
    [
        ("0::/job/step/task", {"job/memory.max": 300 * MB, "job/step/memory.max": "max"}, {}, 300),
        ("0::/", {"memory.max": 200 * MB}, {"MEM_PER_NODE": 900}, 200),
        ("4:memory:/a:b\n1:cpu:/", {"memory/a:b/memory.limit_in_bytes": 100 * MB}, {}, 100),
        ("4:memory:/docker/outside", {"memory/memory.limit_in_bytes": 400 * MB}, {}, 400),
        ("4:memory:/", {"memory/memory.limit_in_bytes": NO_LIMIT}, {"MEM_PER_NODE": 500}, 500),
        ("0::/", {}, {"MEM_PER_CPU": 100, "CPUS_ON_NODE": 6}, 600),
        ("0::/", {}, {"MEM_PER_GPU": 350, "GPUS_ON_NODE": 2}, 700),
        ("0::/", {}, {"MEM_PER_NODE": 0}, 1000),
        (None, {}, {"MEM_PER_NODE": 5000}, 1000),
    ],
)
def test_a_job_has_the_least_that_anything_allows(tmp_path, monkeypatch, groups, files, variables, expected):
    write(tmp_path, {name: f"{text}\n" for name, text in files.items()} | ({"own": groups} if groups else {}))
    monkeypatch.setattr(memory, "OWN_CGROUPS", tmp_path / "own")
    monkeypatch.setattr(memory, "CGROUPS", tmp_path)
    monkeypatch.setattr(os, "environ", {f"SLURM_{name}": str(value) for name, value in variables.items()})
    monkeypatch.setattr(os, "sysconf", {"SC_PHYS_PAGES": 1000, "SC_PAGE_SIZE": MB}.get)
    assert memory.job_memory() == expected * MB
    monkeypatch.setattr(resource, "getrlimit", lambda kind: (50 * MB, -1))
    assert memory.job_memory() == 50 * MB


def test_the_photos_and_the_model_are_gone_by_the_time_of_scoring(tmp_path, monkeypatch):
    (run,) = placed(f"out={tmp_path}").runs
    run = replace(run, stages={name: Stage(tmp_path / f"{name}-0/0") for name in run.stages})
    copy_file(FIRST_STORE / "out/dist-38cb8eb1/dist=l1/surfels.ply", run.stages["train"].folder / "surfels.ply")
    inputs = Inputs(run, open_benchmark(run.settings), 120)
    metrics = evaluate.compute(inputs, run.stages["evaluate"])
    mesh.compute(inputs, run.stages["mesh"])
    held = [weakref.ref(each) for each in (inputs.model, *(view.image for view in inputs.scene.views))]
    monkeypatch.setattr(inputs.benchmark, "score", lambda mesh: {"alive": sum(each() is not None for each in held)})
    assert score.compute(inputs, run.stages["score"])["metrics"] == {"alive": 0}
    assert evaluate.compute(inputs, run.stages["evaluate"]) == metrics, "a later stage loads them again"
