"""The table with a row for each run, and the differences between two configs."""

import csv
import subprocess
import sys

from hypothesis import given
from hypothesis import strategies as st

from surfel.harness.report.table import data_frame, run_table, save_table
from surfel.harness.store.differences import differences, flat
from tests.harness.sweeps import MEASURED, write_sweep


def test_names_stay_text_and_a_failed_run_shows_no_figure(tmp_path):
    fields = {"surfels": 5, "seconds": {"train": 1.2}, "protocol": None, "threshold": None}
    outcomes = {"50%_<b>&|": {"psnr_train": 30.126}, "=1+1": {"psnr_train": 30.126}, "007_a": "Killed."}
    save_table(write_sweep(tmp_path, [({"data.scene": x}, x, 0, outcomes[x], fields) for x in outcomes]))
    assert list(csv.reader((tmp_path / "table.csv").read_text().splitlines())) == [
        ["data.scene", "psnr_train", "surfels", "train_seconds", "status"],
        ["50%_<b>&|", "30.126", "5", "1.2", "done"],
        ["'=1+1", "30.126", "5", "1.2", "done"],
        ["007_a", "", "", "", "failed"],
    ]
    rows = [line.split() for line in (tmp_path / "table.md").read_text().splitlines()[2:]]
    assert [row[1] for row in rows] == [r"50%\_\<b\>\&\|", "=1+1", "007_a"]
    assert rows[0][3] == "30.13" and "30.13" not in rows[2]


def test_a_job_writes_its_table_without_pandas_scipy_or_matplotlib(tmp_path):
    write_sweep(tmp_path, [("a", "x", 0, 1.0)])
    script = """
import pathlib, sys
from surfel.harness.store.sweep import Sweep
before = set(sys.modules)
from surfel.harness.report.table import save_table
save_table(Sweep.load(pathlib.Path()))
assert not {"pandas", "scipy", "matplotlib"} & (set(sys.modules) - before)
"""
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)
    assert "1.000" in (tmp_path / "table.md").read_text()


def test_runs_that_compute_the_same_say_so(tmp_path):
    table = run_table(write_sweep(tmp_path, [(row, "x", 0, 1.0, {"stages": row[0]}) for row in ("a1", "b", "a2")]))
    assert table.header[-2:] == ["status", "note"]
    assert [row[-2:] for row in table.rows()] == [["done", None], ["done", None], ["done", "same as row=a1"]]


def test_each_scene_s_threshold_is_given_and_never_in_mm(tmp_path):
    lines = [("a", x, 0, {"chamfer": tau / 4}, MEASURED | {"threshold": tau}) for x, tau in [("x", 0.001), ("y", 25)]]
    text = run_table(write_sweep(tmp_path, lines)).text()
    assert all(part in text for part in ("0.0002500", "6.250", "within 0.001.", "within 25.")) and "mm" not in text


def test_the_data_frame_has_a_row_for_each_run_and_loses_no_column_to_a_name(tmp_path):
    lines = [
        ({"depth": "x", "seed": "3"}, "a", 3, {"depth": 1, "status": 2, "f1": 0.5}),
        ({"depth": "y"}, "a", 4, None),
    ]
    sweeps = [write_sweep(tmp_path / "one", lines), write_sweep(tmp_path / "two", [("r", "b", 0, "Killed.")])]
    frame = data_frame(sweeps)
    assert frame.iloc[0].dropna().to_dict() == {
        "depth": "x", "seed": 3, "sweep": "one", "row": "depth=x", "scene": "a", "status": "done",
        "folder": str(tmp_path / "one/000"), "metric.depth": 1, "metric.status": 2, "f1": 0.5,
    }  # fmt: skip
    assert list(frame["status"]) == ["done", "unfinished", "failed"] and frame["reason"][2] == "Killed."
    assert run_table(sweeps[0]).header == ["depth", "seed", "f1", "metric.depth", "metric.status", "status"]


def test_keys_are_those_that_users_type():
    config = {"loss": {"multiview": {"weight": 1, "options": {"noise": 2}}}, "metric": {"mine": {"options": {}}}}
    assert flat(config) == {"loss.multiview.weight": 1, "loss.multiview.noise": 2, "metric.mine": {}}
    assert differences({"loss": {}, "metric": {}, "init": None}, config) == {
        "loss.multiview.weight": (None, 1), "loss.multiview.noise": (None, 2), "metric.mine": (None, {}),
    }  # fmt: skip


def configs(values):
    return st.dictionaries(st.sampled_from("ab"), values)


CONFIGS = configs(st.recursive(st.integers(0, 2), configs, max_leaves=5))


@given(a=CONFIGS, b=CONFIGS)
def test_configs_differ_just_when_there_are_differences_and_either_way_round(a, b):
    assert bool(differences(a, b)) == (a != b)
    assert differences(b, a) == {key: pair[::-1] for key, pair in differences(a, b).items()}


def test_times_from_unlike_threads_or_devices_say_so(tmp_path):
    def notes(name, *origins):
        fields = [{"provenance": {"stages": {"train": origin}}, "seconds": {"train": 9}} for origin in origins]
        lines = [("row", "scan", seed, 1.0, each) for seed, each in enumerate(fields)]
        return run_table(write_sweep(tmp_path / name, lines)).text()

    cpu, gpu = {"device": "CPU", "kernels": "avx2", "threads": 2}, {"device": "H100", "kernels": "cuda", "threads": 2}
    assert "OMP_NUM_THREADS=1" in notes("threads", cpu, cpu | {"threads": 1})
    assert "cannot be compared" in notes("devices", cpu, gpu)
    assert "cannot be compared" not in notes("alike", cpu, cpu) + notes("gpus", gpu, gpu | {"threads": 1})
