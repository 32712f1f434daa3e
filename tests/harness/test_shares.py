"""How local jobs share the cores."""

import pytest

from surfel.harness.config import Cluster, Launch
from surfel.harness.launch import shares
from surfel.harness.plan.inputs import InputFiles
from surfel.harness.store.job import Job
from tests.harness.commands import call
from tests.harness.tiny import on_scan, placed

ONE_THREAD = {"OMP_NUM_THREADS": "1"}


@pytest.mark.parametrize(
    ("jobs", "cores", "most", "earlier_threads", "count"),
    [
        (4, 2, 9, set(), 2),
        (3, 2, 9, set(), 1),  # the third would leave a core idle
        (1, 8, 9, set(), 1),
        (4, 64, 99, set(), 4),
        (100, 64, 5, set(), 5),
        (4, 2, 0, set(), 1),
        (4, 2, 9, {2}, 1),
        (1, 2, 9, {1}, 2),  # the last of a stopped sweep gets what the others had
        (1, 64, 99, {1}, 1),  # but not at any price
    ],
)
def test_the_count_of_jobs(jobs, cores, most, earlier_threads, count):
    assert shares.fastest_count(jobs, cores, most, earlier_threads) == count


def test_what_keeps_jobs_from_sharing(tmp_path, monkeypatch):
    def slots(*words, cpu_jobs=None):
        sweep = placed("seed=0,1", f"out={tmp_path / 'out'}", *words)
        launch = Launch(cluster=Cluster(cpu_jobs=cpu_jobs))
        return shares.cpu_slots([Job(sweep, [run], launch, tmp_path, {}) for run in sweep.runs], InputFiles())

    monkeypatch.setattr(shares, "_cores", lambda: 2)
    monkeypatch.setattr(shares, "job_memory", lambda: 8e9)
    assert slots() == [{}]
    monkeypatch.delenv("OMP_NUM_THREADS")
    assert slots() == [ONE_THREAD] * 2
    assert slots(cpu_jobs=1) == slots(f"plugins={tmp_path}") == [{}]
    monkeypatch.setattr(shares, "job_memory", lambda: 4e9)
    assert slots() == [{}] and slots(cpu_jobs=2) == [ONE_THREAD] * 2


def test_jobs_beside_each_other_name_their_runs_and_show_no_bar(tmp_path):
    text = call("run", *on_scan("seed=0,1", "train.iterations=2", "cluster.cpu_jobs=2", f"out={tmp_path}"))
    assert "2 jobs at a time" in text and "Run 1 of 2" in text and "Run 2 of 2" in text and "step/s" not in text
