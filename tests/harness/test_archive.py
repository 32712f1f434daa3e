"""A sweep's results in one file."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from surfel.errors import SurfelError
from surfel.harness.report.archive import archive
from surfel.harness.store.packing import pack, unpack
from surfel.harness.store.sweep import Sweep, find_run
from tests.harness.sweeps import write_sweep
from tests.harness.tiny import FIRST_STORE

KEYS = st.sampled_from(["a", "b", "a/b", "", "like"])
VALUES = st.recursive(
    st.sampled_from([None, 1, 1.0, True, "x" * 30, [1]]), lambda inner: st.dictionaries(KEYS, inner), max_leaves=6
)
CURVE = "step,loss\n50,0.11068976029753685\n"


@settings(max_examples=60)
@given(st.lists(st.tuples(st.booleans(), VALUES), max_size=5))
def test_packing_loses_no_value_type_or_order(drawn):
    records = [{"name": str(number), "config": value} for number, (_, value) in enumerate(drawn)]
    packed = pack((kind, record) for (kind, _), record in zip(drawn, records, strict=True))
    assert json.dumps(unpack(json.loads(json.dumps(packed)))) == json.dumps(records)


@pytest.fixture
def kept(tmp_path):
    outcomes = [0.1 + 0.2, 1.0, "Killed.", None]
    fields = {"config": {"train": {"a_long_key": "for all", "n": 1}}, "curves": {"distance": [1.5]}}
    sweep = write_sweep(tmp_path / "sweep", [({"k": str(n)}, "x", 0, x, fields) for n, x in enumerate(outcomes)])
    (sweep.runs[1].folder / "curves.csv").write_text(CURVE)
    return archive(sweep, tmp_path / "kept")


def test_an_archive_is_one_file_that_says_each_setting_once(tmp_path, kept):
    (file,) = kept.folder.iterdir()
    assert file.read_text().count("a_long_key") == 1
    first, second, failed, missing = (run.result() for run in kept.runs)
    assert (first.metrics, second.curves) == ({"chamfer": 0.1 + 0.2}, {"distance": [1.5]})
    assert (failed.reason, missing, failed.config["train"]["n"]) == ("Killed.", None, 1)
    assert [run.curves() for run in kept.runs] == [None, CURVE, None, None]
    assert (archive(kept, tmp_path / "again").folder / file.name).read_bytes() == file.read_bytes()


def test_an_archived_run_can_be_named(kept):
    assert find_run(f"{kept.folder}/k=1").result().metrics == {"chamfer": 1.0}
    with pytest.raises(SurfelError, match="kept/k=3"):
        find_run(str(kept.folder))


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('{"format": 1', '{"format": 2', "newer version"),
        ("\n]}", "", "is damaged"),
        ('"like":"k=0"', '"like":"gone"', "is damaged"),
        ('"name":"k=1"', '"name":"k=0"', "there twice"),
    ],
)
def test_a_damaged_archive_is_named(kept, old, new, message):
    (file,) = kept.folder.iterdir()
    file.write_text(file.read_text().replace(old, new))
    with pytest.raises(SurfelError, match=rf"archive\.json.*{message}"):
        Sweep.load(kept.folder)


def test_the_first_version_s_sweeps_can_be_archived_whole(tmp_path):
    sweeps = [Sweep.load(file.parent) for file in FIRST_STORE.glob("out/*/sweep.json")]
    assert any(run.is_done() for sweep in sweeps for run in sweep.runs)
    for sweep in sweeps:
        for old, new in zip(sweep.runs, archive(sweep, tmp_path / sweep.folder.name).runs, strict=True):
            figures = [(x := run.result()) and (x.metrics, x.curves, x.scoring, x.versions) for run in (old, new)]
            assert figures[0] == figures[1] and old.curves() == new.curves()
