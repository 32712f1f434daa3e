"""What a user of Hydra types."""

import json
import re
from datetime import date
from pathlib import Path

import pytest
import yaml

from surfel import SurfelError, configure
from surfel.config.folders import default_choices, option_names
from surfel.config.schema import leaves, plain
from surfel.harness.plan.compose import plan
from surfel.harness.verbs import run
from tests.support import write

GLOBAL = "# @package _global_\n"
EXPERIMENTS = {
    "experiment/a.yaml": f"{GLOBAL}defaults:\n- override /dist: l1\n- override /recipe: best\nseed: 3\n",
    "experiment/b.yaml": f"{GLOBAL}defaults:\n- a\n- override /data: dtu\ndata: {{root: /dtu, scene: 2024_01}}\n",
    "experiment/deep/c.yaml": f"{GLOBAL}recipe: best\nloss: {{multiview: {{weight: 2}}}}\n",
    "experiment/d.yaml": f"{GLOBAL}recipe: best\nloss: []\n",
    "dist/heavy.yaml": "defaults: [l1]\nweight: 5\n",
}
SITE = f"""{GLOBAL}defaults:
- override /hydra/launcher: submitit_slurm
hydra:
  run: {{dir: /single}}
  sweep: {{dir: /many, subdir: '${{hydra.job.num}}'}}
  job_logging: {{root: {{level: INFO}}}}
  launcher: {{account: 2024_012, timeout_min: 30, gpus_per_node: 1, additional_parameters: {{exclude: n1}}}}
"""


@pytest.fixture
def printed(capsys):
    """The configs that `--cfg job` prints."""

    def configs(*words):
        run.main(["--cfg", "job", *map(str, words)])
        return list(yaml.safe_load_all(capsys.readouterr().out))

    return configs


def test_an_experiment_chooses_options_and_sets_keys_and_the_command_line_beats_it(tmp_path, printed):
    folder = ["--config-dir", write(tmp_path, EXPERIMENTS)]
    assert printed(*folder, "+experiment=a") == printed("recipe=best", "dist=l1", "seed=3")
    assert printed(*folder, "experiment=a.yaml", "dist=none", "seed=4") == printed("recipe=best", "seed=4")
    scan = ["data=dtu", "data.root=/dtu", "data.scene=2024_01"]
    assert printed(*folder, "+experiment=b") == printed(*scan, "recipe=best", "dist=l1", "seed=3")
    assert printed(*folder, "+experiment=deep/c") == printed("recipe=best", "loss.multiview.weight=2")
    assert printed(*folder, "+experiment=d") == printed("recipe=best", "loss=[]")
    assert printed(*folder, "dist=heavy") == printed("dist=l1", "dist.weight=5")


def test_experiments_are_swept(tmp_path):
    runs = plan(["+experiment=glob(*,exclude=b)", "+depth=median,expected"], write(tmp_path, EXPERIMENTS), True).runs
    assert [each.axes["experiment"] for each in runs[::2]] == ["a", "d", "deep/c"]
    assert [each.settings.seed for each in runs] == [3, 3, 0, 0, 0, 0]
    assert [each.settings.depth.kind for each in runs] == ["median", "expected"] * 3


def test_an_experiment_can_name_a_sweep_file(tmp_path):
    write(tmp_path, {"experiment/a.yaml": f"{GLOBAL}sweep: best"})
    assert len(plan(["+experiment=a"], tmp_path).runs) == len(plan(["sweep=best"]).runs) == 24


def test_submitit_s_keys_are_the_cluster_s():
    theirs = "partition=a,b qos=q timeout_min=30 cpus_per_task=8 mem_gb=64 array_parallelism=9 max_num_timeout=2 "
    theirs += "gres=gpu:a100:1 gpus_per_node=1 nodes=1 tasks_per_node=1 name=x exclude=n[1-3],n7"
    ours = "partition=a,b qos=q minutes=30 cpus=8 memory_gb=64 max_running=9 max_requeues=2 gpu_type=a100 "
    ours += "sbatch.exclude=n[1-3],n7"
    launch = plan(["hydra/launcher=submitit_slurm", *(f"hydra.launcher.{word}" for word in theirs.split())]).launch
    assert launch == plan(["cluster=slurm", *(f"cluster.{word}" for word in ours.split())]).launch
    assert (launch.cluster.partition, launch.cluster.minutes, launch.cluster.gpu_type) == ("a,b", 30, "a100")
    assert plan(["hydra/launcher=submitit_local"]).launch == plan([]).launch


@pytest.mark.parametrize(("multirun", "out"), [(False, "/single"), (True, "/many")])
def test_hydra_s_folders_are_out_whether_typed_or_in_a_file(tmp_path, multirun, out):
    assert plan(["hydra.run.dir=/single", "hydra.sweep.dir=/many"], None, multirun).launch.out == Path(out)
    assert plan(["hydra.sweep.dir=/many"], None, multirun).launch.out == Path("/many")
    launch = plan(["+experiment=site"], write(tmp_path, {"experiment/site.yaml": SITE}), multirun).launch
    assert (launch.out, launch.cluster.kind, launch.cluster.account) == (Path(out), "slurm", "2024_012")
    assert (launch.cluster.minutes, launch.cluster.sbatch) == (30, {"exclude": "n1"})


def test_an_interpolation_works_anywhere(monkeypatch, printed):
    for name, value in {"SCANS": "/scans", "SEED": "7", "FORM": "l1", "MINUTES": "30"}.items():
        monkeypatch.setenv(name, value)
    words = """data=dtu data.root=${oc.env:SCANS}/dtu data.scene=scan${seed} seed=${oc.env:SEED} dist=${oc.env:FORM}
        mesh_file=/theirs/${data.scene}.ply dist.weight=${normal.weight} train.iterations=${times:${schedule.steps},0.5}
        hydra.run.dir=${hydra:runtime.cwd}/${now:%Y}/${recipe} cluster=slurm cluster.minutes=${oc.env:MINUTES}
        cluster.account=${oc.env:NO_SUCH_NAME,lab}"""
    expected = """data=dtu data.root=/scans/dtu data.scene=scan7 seed=7 dist=l1 mesh_file=/theirs/scan7.ply
        dist.weight=0.05 train.iterations=15000 cluster=slurm cluster.minutes=30 cluster.account=lab"""
    assert printed(*words.split()) == printed(*expected.split(), f"out={date.today().year}/code")
    swept = printed("seed=1,2", "data.scene=chair,mortar", "init=/${data.scene}/${seed}.ply")
    assert [each["init"] for each in swept] == ["/chair/1.ply", "/mortar/1.ply", "/chair/2.ply", "/mortar/2.ply"]


@pytest.mark.parametrize(
    ("words", "answer"),
    [
        ("hydra/sweeper=optuna", "harness.run"),
        ("hydra.sweeper.n_trials=5", "harness.run"),
        ("dist.weight=interval(0,1)", "harness.run"),
        ("hydra/launcher=joblib", "submitit_slurm"),
        ("hydra.launcher.signal_delay_s=4", "--cfg job"),
        ("hydra.launcher.gpus_per_node=4", "one GPU"),
        ("hydra.launcher.partition=a", "not a setting of cluster=local"),
        ("hydra.job.chdir=true", "current folder"),
        ("hydra.output_subdir=null hydra.verbose=true", "log.txt"),
        ("hydra.searchpath=[file:///a]", "--config-dir"),
        ("hydra.run.dir=a out=b", "given twice"),
        ("out=${hydra:job.name}", "Name a setting"),
        ("~dist", "Set it to null"),
        ("+experiment=a", "--config-dir"),
        ("--config-name mine", "+experiment=NAME"),
        ("--config-path=conf", "--config-dir"),
        ("--config-dir /no/such/folder", "There is no folder"),
        ("--info", "--cfg job"),
    ],
)
def test_any_other_habit_is_answered_with_its_equivalent(printed, words, answer):
    with pytest.raises(SurfelError, match=re.escape(answer)):
        printed(*words.split())


@pytest.mark.parametrize(
    ("text", "answer"),
    [
        ("seed: 1", "@package _global_"),
        (f"{GLOBAL}dist: l1", "override /dist: l1"),
        (f"{GLOBAL}seed: 1\nseed: 2", "duplicate key seed"),
        (f"{GLOBAL}train: {{iteratons: 5}}", "train.iteratons is not a setting"),
        (f"{GLOBAL}loss: {{multiview: {{nosie: 1}}}}", "Did you mean noise?"),
        (f"{GLOBAL}plugins: /", "only the command line"),
        (f"{GLOBAL}hydra: {{sweeper: {{params: {{seed: '0,1'}}}}}}", "KEY=a,b"),
        (f"{GLOBAL}defaults:\n- override /hydra/sweeper: optuna", "harness.run"),
        (f"{GLOBAL}defaults:\n- override /hydra/launcher: mine", "cluster/SITE.yaml"),
        (f"{GLOBAL}defaults:\n- override /dist: l2", "dist/l2"),
    ],
)
def test_nothing_in_an_experiment_is_passed_over(tmp_path, text, answer):
    write(tmp_path, {"experiment/a.yaml": text, "hydra/launcher/mine.yaml": "partition: gpu"})
    with pytest.raises(SurfelError, match=re.escape(answer)):
        plan(["+experiment=a"], tmp_path)


def as_word(key, value):
    """In Hydra's grammar."""
    text = value if isinstance(value, str) else json.dumps(value, separators=(",", ":"))
    return f"{key}={text}"


@pytest.mark.parametrize(
    "words",
    [
        "",
        "data=folder data.root=/photos device=cpu cluster=slurm tracker=wandb",
        "data=tnt data.root=/tnt data.scene=Barn recipe=paper mesh=poisson",
    ],
)
def test_every_key_that_is_printed_can_be_set(tmp_path, printed, words):
    (config,) = printed(*words.split())
    typed = dict(word.split("=") for word in words.split())
    keys = dict(leaves(config))
    assert len(keys) > 100
    everything = [as_word(key, value) for key, value in (typed | keys).items()]
    assert printed(*everything) == [config]
    for key, value in keys.items() if not words else ():
        assert printed(as_word(key, value)) == [config], key
    write(tmp_path, {"experiment/saved.yaml": GLOBAL + yaml.safe_dump(config)})
    assert printed("--config-dir", tmp_path, "+experiment=saved") == [config]


def choices(group):
    return [f"{group}={name}" for name in option_names(group)]


@pytest.mark.parametrize(
    "words",
    [
        *(word for group in default_choices() if group not in ("cluster", "tracker") for word in choices(group)),
        *(f"{recipe} {data}" for recipe in choices("recipe") for data in ("data=folder", "data=blender")),
        "recipe=best signal=code dist=ndc_sq schedule=15k effort=cpu",
        "+experiment=b normal=paper",
        "+experiment=deep/c dist=heavy",
        "+experiment=d",
    ],
)
def test_the_library_merges_as_hydra_does(tmp_path, words):
    """With a folder of the user's, the command line composes through Hydra."""
    words = [*words.split(), "data.root=/d", "data.scene=a", "device=cpu", f"plugins={write(tmp_path, EXPERIMENTS)}"]
    assert plain(configure(*words)) == plan(words).runs[0].config


@pytest.mark.parametrize(
    "words",
    [
        "dist=ndc_sq,l1 depth=median,expected seed=0,1,2",
        "dist=ndc_sq,l1 tracker=wandb tracker.project=surfel tracker.entity=TEAM",
        "plugins=ideas loss=[],[smooth]",
        "plugins=ideas loss=[smooth] loss.smooth.weight=0.1,0.5,2 seed=0,1,2",
        "plugins=ideas recipe=best loss=[multiview,smooth] cluster=site",
        "sweep=table5 data.root=DTU cluster=slurm wait=false",
        "data=dtu data.root=DTU data.scene=scan24 mesh_file=theirs.ply",
        "data=dtu data.root=DTU data.scene=scan24 surfels_file=point_cloud.ply mesh.depth=median,expected",
        "data=folder data.root=PATH out=mine data.downscale=null data.max_pixels=9999 cluster.cpu_jobs=2",
    ],
)
def test_the_commands_of_the_first_manual_compose(tmp_path, monkeypatch, words):
    smooth = "weight: 0.5\nafter: ${warmup.normal}\nsharpness: 20"
    site = "kind: slurm\npartition: gpu\naccount: null\ncpus: 4\nminutes: 120"
    write(tmp_path / "ideas", {"loss/smooth.py": "", "loss/smooth.yaml": smooth, "cluster/site.yaml": site})
    monkeypatch.chdir(tmp_path)
    runs = plan(words.split()).runs
    assert len({json.dumps(each.config) for each in runs}) == len(runs) > 0
