"""Sweeps from Python."""

import signal

import pytest

from surfel import SurfelError, harness
from tests.harness.commands import results
from tests.harness.tiny import edit, on_scan
from tests.support import write


@pytest.fixture(autouse=True)
def one_thread(monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "1")


def test_run_gives_a_row_a_run_with_failures_and_reads_edited_code_when_called_again(tmp_path):
    loss = "from ..common import K\ndef loss(step, draw):\n    return K / (1 - draw) * step.maps.alpha.mean()"
    ideas = write(tmp_path, {"loss/mine.py": loss, "loss/mine.yaml": "weight: 1\ndraw: ${seed}", "common.py": "K = 1"})
    words = on_scan(f"plugins={ideas}", "loss=[mine]", "until=train", "train.iterations=30", f"out={tmp_path}/runs")
    handler = signal.getsignal(signal.SIGINT)
    table = harness.run([*words, "loss.mine.weight=0.5,2e-2", "seed=0"])
    assert table["loss.mine.weight"].tolist() == [0.5, 0.02] and table.status.tolist() == ["done"] * 2
    stored = {str(folder): result["metrics"]["psnr_train"] for folder, result in results(tmp_path / "runs").items()}
    assert dict(zip(table.folder, table.psnr_train, strict=True)) == stored

    edit(ideas / "common.py", "1", "9")
    again = harness.run([*words, "loss.mine.weight=0.5", "seed=0,1"])
    assert again.status.tolist() == ["done", "failed"] and "ZeroDivisionError" in again.reason[1]
    assert again.psnr_train.isna().tolist() == [False, True] and again.psnr_train[0] != table.psnr_train[0]
    assert signal.getsignal(signal.SIGINT) == handler

    both = harness.results(tmp_path / "runs")
    assert sorted(both["loss.mine.weight"]) == [0.02, 0.5, 0.5, 0.5] and both.sweep.nunique() == 2
    assert {both[name].dtype.kind for name in ("seed", "loss.mine.weight", "psnr_train", "surfels")} == {"i", "f"}


def test_a_mistake_is_raised_and_a_dry_run_has_no_rows(tmp_path):
    with pytest.raises(SurfelError, match="Did you mean depth"):
        harness.run(["dpeth=median"])
    with pytest.raises(SurfelError, match="Give a list"):
        harness.run("dist=l1")
    assert harness.run(on_scan("dry_run=true", "until=train", f"out={tmp_path}")).empty
    with pytest.raises(SurfelError, match="no results"):
        harness.results(tmp_path)
