from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from surfel import SurfelError
from surfel.harness.plan.compose import plan
from surfel.harness.plan.groups import options_by_group

DTU = ["data=dtu", "data.root=/dtu", "data.scene=scan24"]


def only(*arguments):
    (run,) = plan(list(arguments))
    return run.settings


def test_dtu_takes_the_release_s_settings():
    settings = only(*DTU)
    assert (settings.dist.form, settings.dist.weight, settings.ndc.far) == ("ndc_sq", 1000, 100)
    assert (settings.normal.weight, settings.warmup.dist, settings.warmup.normal) == (0.05, 3000, 7000)
    assert (settings.mesh.voxel, settings.mesh.truncation, settings.mesh.max_depth) == (0.004, 0.016, 3)
    assert (settings.train.iterations, settings.data.downscale, settings.mesh.depth) == (30000, 2, "median")


def test_stopping_early_moves_no_milestone():
    assert only(*DTU, "schedule=15k") == only(*DTU, "train.iterations=15000")


def test_quick_leaves_time_to_recover_from_each_reset():
    schedule = only().schedule
    assert schedule.densify_interval >= 100 and schedule.reset_interval % schedule.densify_interval == 0


def test_mesh_depth_follows_depth_unless_set():
    assert only("depth=expected").mesh.depth == "expected"
    settings = only("mesh.depth=expected")
    assert (settings.depth.kind, settings.mesh.depth) == ("median", "expected")


@pytest.mark.parametrize("choice", [f"{group}={name}" for group, names in options_by_group().items() for name in names])
def test_every_option_composes(choice):
    assert only(choice, "data.root=/data", "data.scene=scan1").data.folder == Path("/data/scan1")


def test_a_sweep_is_the_product_of_its_axes():
    runs = plan(["dist=glob(*,exclude=none)", "seed=range(2)", "data.scene=2024_01_15,007", "until=mesh"])
    assert [run.label for run in runs[:3]] == [
        "dist=l1 seed=0 data.scene=2024_01_15",
        "dist=l1 seed=0 data.scene=007",
        "dist=l1 seed=1 data.scene=2024_01_15",
    ]
    last = runs[-1].settings
    assert (len(runs), last.dist.weight, last.seed, last.data.scene) == (8, 1000, 1, "007")


@given(name=st.text("aé =,()~[]{}$:\\'*#", min_size=1, max_size=12).map("x{}x".format))
def test_any_path_is_taken_as_typed(name):
    assert only("data=folder", f"data.root=/{name}", f"out=/{name}").data.root == Path("/", name)


def test_hydra_s_quotes_and_a_home_folder_are_understood():
    assert only("data=folder", "data.root='~/a,b'").data.root == Path.home() / "a,b"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("dsit=l1", "dsit is not a setting. Did you mean dist?"),
        ("dist.wieght=1", "Did you mean dist.weight?"),
        ("+dist.wieght=1", "Did you mean dist.weight?"),
        ("iterations=5", "Did you mean train.iterations?"),
        ("dist=ndc_sq,ndcsq", "dist=ndcsq is not one of l1, ndc_sq, none. Did you mean ndc_sq?"),
        ("until=mseh", "until=mseh: Input should be 'score', 'mesh' or 'train'"),
        ("dist.weight=abc", "dist.weight=abc"),
        ("dist.weight=-1", "dist.weight=-1"),
        ("dist.weight=nan", "finite"),
        ("dist.weight=true", "cannot be true"),
        ("train.iterations=1.5", "train.iterations=1.5"),
        ("seed=-1", "seed=-1"),
        ("device=gpu", "device=gpu"),
        ("dist=none dist.weight=3", "turns that loss off"),
        ("data=dtu", "needs data.root and data.scene"),
        ("dist", "write KEY=VALUE"),
        ("dist=l1,", "Cannot read"),
        ("out=", "empty value"),
        ("dist=l1 dist=none", "given twice"),
        ("seed=range(1000000000)", "limit"),
        ("dist=ndc_sq,none dist.weight=0", "[dist=ndc_sq] and [dist=none] have the same effective settings"),
        ("dist=l1 ndc=far100,far1000", "same effective settings"),
        ("normal=none depth=median,expected until=train", "same effective settings"),
    ],
)
def test_mistakes_get_one_clear_line(arguments, message):
    with pytest.raises(SurfelError) as caught:
        plan(arguments.split())
    assert message in str(caught.value) and "\n" not in str(caught.value)
