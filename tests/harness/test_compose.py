"""From words to settings."""

from dataclasses import replace
from operator import attrgetter
from pathlib import Path

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from surfel import SurfelError, configure
from surfel.config.folders import SWEEPS, yaml_names
from surfel.demo import SCENES
from surfel.harness.plan.compose import plan
from surfel.harness.plan.effective import effective_settings
from surfel.harness.store.differences import changes
from tests.support import random_scene, write

DTU = ["data=dtu", "data.root=/dtu", "data.scene=scan24"]
FOLDER = ["data=folder", "data.root=/photos", "device=cpu"]


def only(*arguments):
    (run,) = plan(list(arguments)).runs
    return run.settings


def each(*arguments):
    return [run.settings for run in plan(list(arguments)).runs]


def test_dtu_takes_the_release_s_settings():
    settings = only(*DTU)
    assert (settings.dist.form, settings.dist.weight, settings.ndc.far) == ("ndc_sq", 1000, 100)
    assert (settings.normal.weight, settings.warmup.dist, settings.warmup.normal) == (0.05, 3000, 7000)
    assert (settings.mesh.voxel, settings.mesh.truncation, settings.mesh.max_depth) == (0.004, 0.016, 3)
    assert (settings.train.iterations, settings.data.downscale, settings.mesh.depth) == (30000, 2, "median")


def test_stopping_early_moves_no_milestone():
    assert effective_settings(only(*DTU, "schedule=15k")) == effective_settings(only(*DTU, "train.iterations=15000"))


def test_quick_leaves_time_to_recover_from_each_reset():
    schedule = only().schedule
    assert schedule.densify_interval >= 100 and schedule.reset_interval % schedule.densify_interval == 0


def test_mesh_depth_follows_depth_unless_set():
    assert only("depth=expected").mesh.depth == "expected"
    settings = only("mesh.depth=expected")
    assert (settings.depth.kind, settings.mesh.depth) == ("median", "expected")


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
        ("data.tau=0.1 data.scene=all", "data=demo does not use data.tau"),
        ("filter=narrow", "Use raster.filter_variance."),
        ("reset=none", "Use schedule.reset_interval."),
        ("ending=settled", "Use schedule.position_decay and schedule.densify_before."),
        ("preset.voxel=0.1", "Did you mean mesh.voxel?"),
        ("mesh.octree_depth=7", "a setting of mesh=poisson, not of mesh=tsdf"),
        ("mesh=tsdf mesh.method=poisson", "contradicts mesh=tsdf"),
        ("loss=multiview", "as in loss=[a,b]"),
        ("loss=[multiview,multiview]", "each extra loss once"),
        ("loss=[multiveiw]", "Did you mean multiview?"),
        ("loss.multiview.weight=1", "no effect without loss=[multiview]"),
        ("recipe=best loss.multiview.nosie=1", "Did you mean loss.multiview.noise?"),
        ("recipe=best loss.multiview=3", "loss must list"),
        ("recipe=best loss.multiview.after=true", "loss.multiview.after cannot be true"),
        ("seed=${nothing}", "In seed: Interpolation key 'nothing' not found"),
        ("data.downscale=2 data.max_pixels=999", "Give one of them"),
        ("sweep=axse", "Did you mean axes?"),
        ("sweep=axes dist=l1", "dist tells the rows of axes.yaml apart"),
        ("data=m360 data.root=/d data.scene=room ndc=far100,far1000", "same effective settings"),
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
        ("dist=ndc_sq,none dist.weight=0", "same effective settings, as [dist=ndc_sq] and [dist=none] do"),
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
        ("", "at least one row"),
        ("rows: [{name: a}, {name: a}]", "a name of its own"),
        ("rows: [{name: a}]\nseed: [1]", "seed is not a setting"),
        ("rows: [{name: a}", "line 1"),
        ("overrides: [dist=l1]\nrows: [{name: a}]\noverrides: [seed=1]", "line 3: `overrides` is given twice"),
        ("rows: [{name: a}]\nrows: [{name: b}]", "line 2: `rows` is given twice"),
        ("rows:\n- name: a\n  overrides: [dist=l1]\n  overrides: []", "line 4: `overrides` is given twice"),
        ("rows:\n  - name: a\n    name: b\n    overrides: [dist=l1]", "line 3: `name` is given twice"),
        ("rows:\n  - name: a\n  name: b", "line 3"),
        ("rows:\n- name: a\nname: b\noverrides: [dist=l1]", "line 3: `name` stands outside any row"),
        ("rows:\n  - {name: a}\n    {name: b}", "line 3"),
        ("rows:\n- name: a\n  overrides:\n  - dist=l1\n    seed=2", "line 4: .* runs over several lines"),
        ("rows: [{name: a}]\nscenes:\n  - chair\n    teapot", "line 3: .* runs over several lines"),
        ("rows: [{name: a, overrides: [dist=l1, dist=none]}]", "dist is given twice"),
        ("rows: [{name: a}]\nseeds: [1, 1]", "a value twice"),
        ("rows: [{name: a}]\nmetrics: [chamfre]", "Did you mean chamfer"),
        ("rows: [{name: a, overrides: [plugins=/]}]", "only the command line"),
        ('rows: [{name: a, tex: "\\textbf{a}"}]', "needs single quotes"),
        ("rows: [{name: a, tex: '$a'}]", "unmatched"),
        ("rows: [{name: a, tex: '}a{'}]", "unmatched"),
        ("rows: [{name: a, tex: '50% of'}]", "unescaped"),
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
    assert len({run.row for run in runs}) > 1


@pytest.mark.parametrize(("data", "weight"), [("tnt", 100), ("m360", 100), ("blender", 1000), ("dtu", 1000)])
def test_a_form_that_is_asked_for_gets_a_weight_that_works(tmp_path, data, weight):
    scene = [f"data={data}", "data.root=/d", "data.scene=a"]
    assert [(run.dist.form, run.dist.weight) for run in each(*scene, "dist=ndc_sq,l1,none")] == [
        ("ndc_sq", weight), ("l1", 0.3), ("none", 0),
    ]  # fmt: skip
    assert [run.normal.weight for run in each(*scene, "normal=code,paper,none")] == [0.05, 0.05, 0]
    assert only(*scene, "recipe=best", "dist=ndc_sq").dist.weight == weight
    assert only(*scene, "dist=ndc_sq", "dist.weight=7").dist.weight == 7
    assert only(*scene).dist.weight == only(*scene, "recipe=code").dist.weight == (1000 if data == "dtu" else 0)

    write(tmp_path, {"experiment/a.yaml": "# @package _global_\ndefaults:\n- override /normal: code"})
    paper = [*scene, "recipe=paper", f"plugins={tmp_path}"]
    assert only(*paper).normal.weight == (0 if data == "blender" else 0.05)
    assert only(*paper, "+experiment=a").normal.weight == 0.05


@pytest.fixture
def plugins(tmp_path):
    keys = "weight: 1\ntag: ${data.scene}-${seed}\ndraw: ${seed}\nout: 3\nmode: auto\nmany: []\n"
    keys += "priors:\n  depth: depths/${data.scene}_${seed}\n  normal: 2024_01\n"
    return f"plugins={write(tmp_path, {'loss/mine.py': '', 'loss/mine.yaml': keys})}"


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        ("loss=[mine]", ["mine multiview"]),
        ("loss=[multiview,mine]", ["mine multiview"]),
        ("loss=[]", [""]),
        ("loss=[],[mine]", ["multiview", "mine multiview"]),
        ("loss=[mine],[]", ["mine multiview", "multiview"]),
        ("loss=[],[multiview]", ["", "multiview"]),
        ("loss=[],[mine] recipe=code", ["", "mine"]),
    ],
)
def test_a_loss_adds_to_the_recipe_s(plugins, words, expected):
    assert [" ".join(run.loss) for run in each(*FOLDER, plugins, *words.split())] == expected


def test_one_thing_changes_when_a_loss_is_added(plugins):
    plain, mine = (plan([*FOLDER, plugins, *words]).runs[0].config for words in ([], ["loss=[mine]"]))
    assert changes(plain, mine) == {"loss.mine": "added"}


@pytest.mark.parametrize(("baseline", "expected"), [("plain", ""), ("empty", "multiview")])
def test_in_a_sweep_file_an_empty_list_keeps_the_recipe_s_losses_only_as_the_baseline(
    tmp_path, plugins, baseline, expected
):
    rows = "- {name: plain}\n- {name: empty, overrides: ['loss=[]']}\n- {name: more, overrides: ['loss=[mine]']}"
    write(tmp_path, {"s.yaml": f"baseline: {baseline}\nrows:\n{rows}"})
    runs = each(*FOLDER, plugins, f"sweep={tmp_path}/s.yaml")
    assert [" ".join(run.loss) for run in runs] == ["multiview", expected, "mine multiview"]


def test_a_loss_s_file_reads_the_run_s_own_seed_and_scene(plugins):
    runs = each(plugins, "loss=[mine]", "seed=7,8", "data.scene=all")
    assert len(runs) == 8
    for run in runs:
        loss, scene = run.loss["mine"], run.data.scene
        assert (loss.options["tag"], loss.options["draw"]) == (f"{scene}-{run.seed}", run.seed)
        assert loss.priors["depth"] == f"depths/{scene}_{run.seed}"
    typed = ["loss.mine.tag=a", "loss.mine.draw=0", "loss.mine.priors.depth=d"]
    runs = each(plugins, "loss=[mine]", "seed=7,8", *typed, "loss.mine.many=['a',${seed}]")
    assert [run.loss["mine"].options["many"] for run in runs] == [["a", 7], ["a", 8]]


def test_a_part_s_options_are_read_as_hydra_reads_them_and_its_folders_stay_text(plugins):
    loss = only(plugins, "loss=[mine]", "loss.mine.mode=20").loss["mine"]
    assert (loss.options["out"], loss.options["mode"], loss.priors["normal"]) == (3, 20, "2024_01")
    runs = each(plugins, "loss=[mine]", "loss.mine.priors.other=1_0,1e3")
    assert [run.loss["mine"].priors["other"] for run in runs] == ["1_0", "1e3"]


@pytest.mark.parametrize("name", ["2024_012", "012", "1e3", "1.10", "0x1F"])
def test_a_site_s_names_stay_text(tmp_path, name):
    site = f"kind: slurm\naccount: {name}\nconstraint: {name}\ncpus: 8\nsbatch: {{comment: {name}, exclusive: true}}"
    write(tmp_path, {"cluster/site.yaml": site})
    ours = f"cluster=slurm cluster.account={name} cluster.constraint={name} cluster.sbatch.comment={name}"
    hydra_s = f"account={name} constraint={name} comment={name} cpus_per_task=8 additional_parameters.exclusive=true"
    for words in [
        [*ours.split(), "cluster.cpus=8", "cluster.sbatch.exclusive=true"],
        ["hydra/launcher=submitit_slurm", *(f"hydra.launcher.{word}" for word in hydra_s.split())],
        [f"plugins={tmp_path}", "cluster=site"],
    ]:
        cluster = plan(words).launch.cluster
        assert (cluster.account, cluster.constraint, cluster.cpus) == (name, name, 8)
        assert cluster.sbatch == {"comment": name, "exclusive": True}


def test_a_part_s_name_chooses_it_as_its_group_does(tmp_path):
    assert only("mesh.method=poisson") == only("mesh=poisson")
    assert only("data.kind=dtu", *DTU[1:]) == only(*DTU)
    write(tmp_path, {"experiment/a.yaml": "# @package _global_\nmesh: {method: unbounded}"})
    assert only(f"plugins={tmp_path}", "+experiment=a").mesh == only("mesh=unbounded").mesh


def test_the_effort_follows_the_device_however_that_is_named(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.setenv("DEVICE", "cpu")
    words = ["device=auto", "device=${oc.env:DEVICE}", "cluster.kind=slurm", "hydra/launcher=submitit_slurm"]
    assert [only(*FOLDER[:2], word).effort for word in words] == ["cpu", "cpu", "gpu", "gpu"]


def test_a_typed_group_beats_the_rules_in_a_model_s_file(tmp_path):
    paper, file = configure("recipe=paper").raster, tmp_path / "a.ply"
    replace(random_scene(0)[0], raster=paper).save(file)
    runs = each(*FOLDER, f"surfels_file={file}", "median=code,paper")
    assert [run.raster for run in runs] == [replace(paper, median="last"), paper]


@pytest.mark.parametrize(
    ("word", "message"),
    [("loss.multiview.weight=1", "no effect"), ("seed=0,1", "seed=0,1"), ("out=x", "not a setting"), ("x", "KEY=")],
)
def test_the_library_refuses_what_it_would_ignore(word, message):
    with pytest.raises(SurfelError, match=message):
        configure(word)
