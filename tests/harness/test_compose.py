from dataclasses import replace
from operator import attrgetter
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from surfel import SurfelError
from surfel.config.groups import SWEEPS, options_by_group, yaml_names
from surfel.data.demo import SCENES
from surfel.harness.plan.compose import plan, plan_one

DTU = ["data=dtu", "data.root=/dtu", "data.scene=scan24"]


def only(*arguments):
    return plan_one(list(arguments))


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
    runs, *_ = plan(["dist=glob(*,exclude=none)", "seed=range(2)", "data.scene=2024_01_15,007", "until=mesh"])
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
        ("cluster.partition=a", "cluster.partition is not a setting"),
        ("older_code=acept", "Did you mean accept?"),
        ("wait=true,false seed=1,2", "must share"),
        ("data.tau=0.1", "data=demo does not use data.tau"),
        ("sweep=axse", "Did you mean axes?"),
        ("sweep=axes dist=l1", "dist tells the rows of axes.yaml apart"),
        ("data=m360 data.root=/d data.scene=room dist=ndc_sq,none", "same effective settings"),
        ("recipe=3dgs signal=code,paper", "same effective settings"),
        ("seed=-1", "seed=-1"),
        ("device=gpu", "device=gpu"),
        ("dist=none dist.weight=3", "turns that loss off"),
        ("data=dtu", "This run needs data.root and data.scene"),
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


ROWS = {
    "dist_weight": ("dist.weight", 0, 100),
    "ndc": ("ndc.far", 100, 1000),
    "warmup": ("warmup.normal", 7000, 0),
    "normal": ("normal.form", "code", "paper"),
    "median": ("raster.median", "last", "deepest"),
    "filter_centre": ("raster.filter_centre", "box", "projected"),
    "filter_depth": ("raster.filter_depth", "hit", "centre"),
    "signal": ("raster.signal", "surface", "surface_and_filter"),
    "normal_rays": ("normal.rays", "shifted", "exact"),
    "prune": ("schedule.prune_interval", 100, 3000),
    "truncation": ("mesh.truncation", 0.016, 0.02),
    "fusion_centre": ("mesh.principal_point", "exact", "shifted"),
}
PAPER = [f"{group}={ {'ndc': 'far1000', 'warmup': 'none'}.get(group, 'paper') }" for group in ROWS]
TNT = ["data=tnt", "data.root=/tnt", "data.scene=Barn"]


@pytest.mark.parametrize(("group", "choice"), list(zip(ROWS, PAPER, strict=True)))
def test_each_row_of_paper_against_code_moves_alone(group, choice):
    def values(*arguments):
        settings = only(*TNT, *arguments)
        return {name: attrgetter(key)(settings) for name, (key, _, _) in ROWS.items()}

    assert values(choice) == {name: row[2 if name == group else 1] for name, row in ROWS.items()}
    assert values("recipe=paper")[group] == ROWS[group][2]


def test_the_paper_s_recipe_is_all_the_rows_and_the_command_line_beats_it():
    assert only(*TNT, "recipe=paper") == replace(only(*TNT, *PAPER), recipe="paper")
    room = ["data=m360", "data.root=/m360", "data.scene=room"]
    assert [only(*room, *more).depth.kind for more in ([], ["recipe=paper"])] == ["expected", "median"]
    settings = only(*room, "recipe=paper", "depth=expected", "dist=none")
    assert (settings.depth.kind, settings.dist.weight) == ("expected", 0)


def test_3dgs_has_three_scales_and_no_regularisers():
    settings = only(*DTU, "recipe=3dgs")
    assert (settings.train.primitive, settings.train.densify.prune_opacity) == ("gaussian", 0.005)
    assert (settings.dist.weight, settings.normal.weight, settings.mesh.depth) == (0, 0, "expected")


def test_scenes_have_their_benchmark_s_own_settings():
    runs, *_ = plan(["data=tnt", "data.root=/tnt", "data.scene=all"])
    found = {run.axes["data.scene"]: (run.settings.data.tau, run.settings.mesh.truncation) for run in runs}
    assert (len(found), found["Ignatius"], found["Courthouse"]) == (6, (0.003, 0.016), (0.025, 0.024))
    assert only(*TNT[:2], "data.scene=Courthouse", "mesh.voxel=0.01", "data.tau=1").mesh.truncation == 0.04
    runs, *_ = plan(["data=m360", "data.root=/m360", "data.scene=garden,room"])
    assert [(run.settings.data.photos, run.settings.data.holdout) for run in runs] == [("images_4", 8), ("images_2", 8)]
    lego = only("data=blender", "data.root=/nerf", "data.scene=lego")
    assert (lego.train.background, lego.dist.weight, lego.normal.weight) == ("white", 0, 0)


SWEEP = """# Not a grid.
overrides: [data=dtu, data.root=/dtu]
rows:
  - name: full
  - name: 50%_<b>& é
    overrides: [dist=l1, depth=expected]
scenes: [2024_01_15, 007]
seeds: [3]
"""


@pytest.mark.parametrize(("newline", "encoding"), [("\n", "utf-8"), ("\r\n", "utf-8-sig")])
def test_a_sweep_file_lists_rows_scenes_and_seeds(tmp_path, newline, encoding):
    (tmp_path / "my sweep.yaml").write_text(SWEEP, encoding, newline=newline)
    runs, *_ = plan([f"sweep={tmp_path}/my sweep.yaml", "data.root=/elsewhere"])
    assert [(run.axes["row"], str(run.settings.data.folder), run.settings.dist.form) for run in runs] == [
        (row, f"/elsewhere/{scene}", form)
        for row, form in [("full", "ndc_sq"), ("50%_<b>& é", "l1")]
        for scene in ("2024_01_15", "007")
    ]
    assert {run.settings.seed for run in runs} == {3}


def test_a_sweep_file_runs_on_other_data(tmp_path):
    (tmp_path / "s.yaml").write_text(SWEEP)
    runs, *_ = plan([f"sweep={tmp_path}/s.yaml", "data=demo"])
    assert {run.settings.data.scene for run in runs} == set(SCENES)
    assert all(run.settings.data.root.name == "demo" for run in runs)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "rows is not set"),
        ("rows: [{name: a}, {name: a}]", "a name of its own"),
        ("rows: [{name: a}]\nseed: [1]", "seed is not a setting"),
        ("rows: [{name: a}", "line 1"),
        ("rows: !!python/object/apply:os.getpid []", "at least one row"),
    ],
)
def test_a_bad_sweep_file_is_named(tmp_path, text, message):
    (tmp_path / "s.yaml").write_text(text)
    with pytest.raises(SurfelError, match=rf"s\.yaml.*{message}"):
        plan([f"sweep={tmp_path}/s.yaml"])


@pytest.mark.parametrize("name", yaml_names(SWEEPS))
def test_every_sweep_file_composes(name):
    runs, *_ = plan([f"sweep={name}", "data.root=/data"])
    assert len({run.axes["row"] for run in runs}) >= 1 and len(runs) > 1
