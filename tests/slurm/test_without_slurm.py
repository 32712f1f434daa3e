"""A cluster's sweep, seen from a machine that has its files but no squeue."""

import shutil

import pytest

from surfel.files import write_json
from surfel.harness.config import Cluster, Launch
from surfel.harness.store.job import FORMAT, RECEIPT, Job
from surfel.harness.store.state import states
from surfel.harness.verbs import status
from tests.harness.sweeps import write_sweep


@pytest.mark.parametrize(("ticket", "shown"), [("stopped", "stopped"), ("started", "stopped"), ("queued", "unknown")])
def test_a_job_is_shown_as_it_left_itself_and_is_never_waited_for(tmp_path, monkeypatch, capsys, ticket, shown):
    sweep = write_sweep(tmp_path, [("a", "x", 0, None)])
    Job(sweep, sweep.runs, Launch(cluster=Cluster("slurm")), tmp_path, {}).save(ticket)
    write_json(sweep.runs[0].folder / RECEIPT, {"format": FORMAT, "id": "7_0", "log": str(tmp_path / "7.out")})
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(SystemExit):
        status.main([str(tmp_path)])
    assert f"1 {shown}" in capsys.readouterr().out and not states(sweep)[sweep.runs[0]].is_active


def test_a_job_is_waited_for_while_slurm_does_not_answer(tmp_path, monkeypatch):
    sweep = write_sweep(tmp_path, [("a", "x", 0, None)])
    write_json(sweep.runs[0].folder / RECEIPT, {"format": FORMAT, "id": "7_0", "log": str(tmp_path / "7.out")})
    (tmp_path / "squeue").symlink_to(shutil.which("false"))
    monkeypatch.setenv("PATH", str(tmp_path))
    (state,) = states(sweep).values()
    assert state.kind == "unknown" and state.is_active
