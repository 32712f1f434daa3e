import csv

from surfel.harness.report.table import Table
from surfel.harness.store.result import Result


def result(scene, status="done"):
    figures = {"metrics": {"psnr_train": 30.126}, "surfels": 5, "seconds": {"train": 1.2}}
    return {"data.scene": scene}, Result(status=status, axes={}, config={}, **figures)


def test_names_stay_text_and_a_failed_run_shows_no_figure(tmp_path):
    Table([result("50%_<b>&|"), result("=1+1"), result("007_a", "failed")]).save(tmp_path)
    assert list(csv.reader((tmp_path / "table.csv").read_text().splitlines()))[1:] == [
        ["50%_<b>&|", "30.126", "5", "1.2", "done"],
        ["'=1+1", "30.126", "5", "1.2", "done"],
        ["007_a", "", "", "", "failed"],
    ]
    rows = [line.split() for line in (tmp_path / "table.md").read_text().splitlines()[2:]]
    assert [row[1] for row in rows] == [r"50%\_\<b\>\&\|", "=1+1", "007_a"]
    assert rows[0][3] == "30.13" and "30.13" not in rows[2]
