"""Which edits of the source compute a stage again, and which do not."""

import ast
import csv
import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from surfel.config.folders import CONF, SWEEPS
from surfel.harness.launch import sweep as launch
from surfel.harness.plan import canonical
from surfel.harness.plan.compose import plan
from surfel.harness.plan.place import Placer
from surfel.harness.plan.source import PACKAGE, Source
from tests.harness.commands import call, results, wait_for
from tests.harness.tiny import ALL, edit, on_scan, recomputed, stages
from tests.support import write


def form(code):
    return canonical.python_tree(ast.parse(code))


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("def f():\n 'Says.'\n return (1+2)  # why", "def f():\n    return 1 + 2"),
        ("raise ValueError('bad')", "raise ValueError(f'{len(x)} is bad, ' 'so stop')"),
        ("raise E('a' + ', '.join(x)) from e", "raise E('b' + ' or '.join(x)) from e"),
        ("assert x, 'bad'", "assert x, f'very bad: {x}'"),
        ("logger.info('At %d', step)", "logger.info('Now at step %d.', step)"),
        ("print(f'loss {x}')", "print(f'The loss is {x}.')"),
        ("warnings.warn('a', stacklevel=2)", "warnings.warn('b', stacklevel=2)"),
    ],
)
def test_comments_and_messages_do_not_count(one, other):
    assert form(one) == form(other)


@pytest.mark.parametrize(
    "code",
    [
        "prompt = 'A photo of a @.'",
        "names = 'red green @'.split()",
        "x = f'the {y} of @'",
        "x = f'{y:@}'",
        "x = log.get('@')",
        "log.append('@')",
        "x = logger.info('@')",
        "print(model.use('@'))",
        "print(f'drew {torch.rand(@)}')",
        "logger.info('%s', state.update(mode='@'))",
        "print('@', file=weights)",
        "assert mode == '@', 'bad'",
        "raise Found(@)",
        "if mode == '@':\n raise E('bad')",
        "def f(x='@'): 'Says.'",
        "x = {**y, '@': None}",
    ],
)
def test_a_text_or_a_call_that_could_change_a_number_counts(code):
    assert form(code.replace("@", "1")) != form(code.replace("@", "2"))


def test_values_that_python_finds_equal_or_empty_are_told_apart():
    values = ["0", "0.0", "False", "None", "''", "b''", "[]", "()", "'None'", "...", "f''"]
    assert len({json.dumps(form(f"x = {value}")) for value in values}) == len(values)


@pytest.mark.parametrize(
    ("code", "counts"),
    [
        ("int a; // @\n", False),
        ("int /* @\n*/ a;", False),
        ('if (a) throw std::runtime_error("bad; @");', False),
        ('if (a) throw error("bad"); int b = @;', True),
        ('if (a > @) throw error("bad");', True),
        ('asm("ex@.approx.f32 %0, %1;" : "=f"(y) : "f"(x));', True),
        ('job.attr("far@");', True),
        ('f("//", @);', True),
        ("f('\"', @, '\"');", True),
        ('#include "math/@.h"', True),
    ],
)
def test_what_counts_in_the_kernels(code, counts):
    one, other = (canonical.c_tokens(code.replace("@", digit).encode()) for digit in "12")
    assert (one != other) == counts


HASH_ALL = """
import ast, hashlib, json, pathlib, runpy, sys
tree = runpy.run_path(sys.argv[1])["python_tree"]
for file in sorted(pathlib.Path(sys.argv[2]).rglob("*.py")):
    print(file, hashlib.sha256(json.dumps(tree(ast.parse(file.read_bytes())), sort_keys=True).encode()).hexdigest())
"""


@pytest.mark.parametrize("version", sorted({"3.11", "3.12", "3.13"} - {"{}.{}".format(*sys.version_info)}))
def test_another_python_gives_each_of_our_modules_the_same_digest(version):
    found = [*Path.home().glob(f".pyenv/versions/{version}.*/bin/python"), *Path("/usr/bin").glob(f"python{version}")]
    if not found:
        pytest.skip(f"there is no Python {version}")
    ours, theirs = (
        subprocess.check_output([python, "-I", "-c", HASH_ALL, canonical.__file__, PACKAGE], text=True).splitlines()
        for python in (sys.executable, found[0])
    )
    assert ours == theirs and len(ours) > 100


def test_a_training_covers_no_loader_mesher_or_other_back_end():
    source = Source(None)
    source.closure("cpu", "surfel.harness.stages.train", "surfel.plugins.strategy.adaptive")
    assert {"surfel.train.trainer", "surfel.losses.photometric", "csrc/math/blend.h"} < source.modules.keys()
    others = r"surfel\.(sfm|demo|mesh|metrics|config|errors|data\.(formats|load))|csrc/cuda"
    assert not [name for name in source.modules if re.match(others, name)]
    source.closure("cuda", "surfel.harness.stages.train")
    assert any(name.endswith(".cu") for name in source.modules)


def checkout(folder):
    """A copy of the package that a test may edit, and the program that runs `run` from it."""
    package = Source(None).freeze(folder) / "surfel"
    assert not (package / "tests").exists(), "it copied the whole checkout"
    for each in (CONF, SWEEPS):
        shutil.copytree(each, package / each.name, dirs_exist_ok=True)
    shutil.copytree(package / "_built_from", package.parent / "csrc")
    return package, ["-P", package / "harness/launch/bootstrap.py", "surfel.harness.cli", "run"]


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    out = tmp_path_factory.mktemp("runs")
    call("run", *(words := on_scan("recipe=best", "train.iterations=20", "until=train", f"out={out}")))
    return words


def test_comments_errors_the_gpu_s_kernels_and_the_other_stages_retrain_nothing(trained, tmp_path):
    package, program = checkout(tmp_path)
    edit(next((package.parent / "csrc/cuda").glob("*.cu")), "#include", "// A comment.\nint unused;\n#include")
    edit(package.parent / "csrc/math/blend.h", "#include", "// A comment.\n#include")
    edit(package / "losses/photometric.py", '"""The image loss."""', '"""Reworded."""  # and a comment')
    edit(package / "train/start.py", "training needs at least", "it cannot train on fewer than")
    edit(package / "backend.py", "Out of memory with", "No memory is left for")
    edit(package / "plugins/loss/multiview.py", "Asks nearby", "Asks near")
    edit(package / "harness/report/table.py", '"unfinished"', '"pending"')
    edit(package / "mesh/grid.py", "BLOCK_VOXELS = 16", "BLOCK_VOXELS = 8")
    edit(package / "data/images.py", "DEFAULT_MAX_WIDTH = 1600", "DEFAULT_MAX_WIDTH = 1700")  # the scene stays the same
    assert "0 to train" in call("run", *trained, "dry_run=true", program=program)


@pytest.mark.parametrize(
    ("file", "old", "new"),
    [
        ("train/start.py", "NEIGHBOURS = 3", "NEIGHBOURS = 4"),
        ("plugins/strategy/adaptive.py", "SPLIT_SHRINK = 1.6", "SPLIT_SHRINK = 1.5"),
        ("losses/multiview.py", "import torch\n", "import torch\nSCALE = 2\n"),
        ("data/load.py", "torch.from_numpy(colors)", "torch.from_numpy(colors // 2)"),
    ],
)
def test_a_changed_constant_of_ours_trains_again(trained, tmp_path, file, old, new):
    package, program = checkout(tmp_path)
    edit(package / file, old, new)
    assert "1 to train" in call("run", *trained, "dry_run=true", program=program)


def test_kernels_older_than_their_source_are_refused_and_once_built_train_again(trained, tmp_path):
    package, program = checkout(tmp_path)
    edit(package.parent / "csrc/math/blend.h", "0.99f", "0.98f")
    assert "blend.h has changed since the kernels were built" in call("run", *trained, program=program, status=1)
    edit(package / "_built_from/math/blend.h", "0.99f", "0.98f")
    assert "1 to train" in call("run", *trained, "dry_run=true", program=program)


def test_an_edited_loss_is_reused_only_if_accepted_and_a_job_runs_the_code_as_it_was_at_launch(trained, tmp_path):
    package, program = checkout(tmp_path)
    out = shutil.copytree(trained[-1].removeprefix("out="), tmp_path / "runs")
    words, (first,) = [*trained[:-1], f"out={out}"], results(out)
    edit(package / "losses/photometric.py", "height, dssim_weight, contrast", "height, 2 * dssim_weight, contrast")
    accepted = call("run", *words, "older_code=accept", program=program)
    assert "Training" not in accepted and "done by older code (train, evaluate)" in accepted

    before = results(out)
    assert "queued" in call("run", *words, "wait=false", program=program)
    (package / "losses/photometric.py").write_text("raise RuntimeError")
    (again,) = wait_for(lambda: results(out).keys() - before.keys())
    assert results(out)[again]["metrics"]["psnr_train"] != before[first]["metrics"]["psnr_train"]
    assert "in surfel.losses.photometric\n" in call("diff", first, again)


LOSS = "{}\ndef loss(step, **options):\n    return K * step.maps.alpha.mean()\n"


@pytest.fixture
def lab(tmp_path, monkeypatch):
    """A folder on Python's path, whose modules are forgotten afterwards."""
    (tmp_path / "lab").mkdir()
    monkeypatch.syspath_prepend(tmp_path / "lab")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "lab"))
    yield tmp_path / "lab"
    for name in [name for name in sys.modules if name.startswith("mylab")]:
        del sys.modules[name]


@pytest.mark.parametrize(
    ("imports", "edited", "others"),
    [
        ("K = 1", "ideas/loss/foo.py", {}),
        ("from mylab import K", "lab/mylab.py", {}),
        ("import mylab.nets.head as head", "lab/mylab/nets/head.py", {}),
        ("import mylab.nets", "lab/mylab/__init__.py", {"lab/mylab/nets.py": ""}),
        ("import mylab", "lab/mylab_two.py", {"lab/mylab.py": "import mylab_two"}),
        ("def later():\n    import mylab", "lab/mylab.py", {}),
        ("from mylab import *", "lab/mylab/b.py", {"lab/mylab/__init__.py": "__all__ = ['b']"}),
        ("import importlib\nimportlib.import_module('mylab')", "lab/mylab.py", {}),
        ("", "lab/mylab/nets.py", {"ideas/loss/foo.yaml": "weight: 1\nnet: {_target_: mylab.nets.Head}"}),
        ("import sys\nsys.path.append(__file__[:-11] + 'third')\nimport mylab", "ideas/third/mylab.py", {}),
        ("K = 1", "ideas/loss/foo.py", {"ideas/loss/foo/weights.txt": "1"}),
        ("from ..normal import K", "ideas/normal.py", {"ideas/normal/mine.yaml": "weight: 1"}),
        ("from .. import mesh", "ideas/mesh.py", {"ideas/mesh/fine.yaml": "voxel: 1"}),
        ("from ..nets.head import K", "ideas/nets/head.py", {}),
        ("from ..nets import K", "ideas/nets/deep/k.py", {"ideas/nets/__init__.py": "from .deep.k import K"}),
    ],
)
def test_whatever_a_loss_imports_counts_by_its_code(tmp_path, lab, imports, edited, others):
    files = {edited: "K = 1", "ideas/loss/foo.py": LOSS.format(imports), "ideas/loss/foo.yaml": "weight: 1"}
    write(tmp_path, files | others | {"ideas/loss/other.py": "K = 1"})
    words = f"plugins={tmp_path}/ideas", "loss=[foo]"
    before = stages(*words)
    edit(tmp_path / "ideas/loss/other.py", "K = 1", "K = 2")
    edit(tmp_path / edited, "K = 1", "'''Says.'''\nK = 1  # why\n")
    assert stages(*words) == before
    edit(tmp_path / edited, "K = 1", "K = 2")
    assert stages(*words)["train"] != before["train"]


def test_a_part_s_error_does_not_count_but_the_files_that_it_keeps_or_names_do(tmp_path):
    check = "def check():\n    raise ValueError('Bad.')"
    loss = {"loss/foo.py": LOSS.format(check), "loss/foo.yaml": f"weight: 1\nfile: {tmp_path}/named.txt"}
    words = f"plugins={write(tmp_path, loss | {'loss/foo/kept.txt': '1', 'named.txt': '1'})}", "loss=[foo]"
    seen = {stages(*words)["train"]}
    edit(tmp_path / "loss/foo.py", "Bad.", "Worse, and at greater length.")
    assert stages(*words)["train"] in seen
    for name in ("loss/foo/kept.txt", "named.txt"):
        edit(tmp_path / name, "1", "2")
        seen.add(stages(*words)["train"])
    assert len(seen) == 3


OWN_DATA = """
from dataclasses import dataclass
import surfel

@dataclass(frozen=True, eq=False)
class Labelled(surfel.Scene):
    label: int = 0

class Benchmark(surfel.Benchmark):
    def load(self, background):
        scene = super().load(background)
        return RESULT

    def score(self, mesh):
        return {"size": 1}
"""


@pytest.mark.parametrize(
    ("result", "old", "new", "expected"),
    [
        ("scene", '"size": 1', '"size": 2', "score"),
        ("surfel.Scene(scene.views[1:], scene.points, scene.point_colors)", "[1:]", "[2:]", ALL),
        ("Labelled(**vars(scene), label=1)", "label=1", "label=2", ALL),
    ],
)
def test_a_user_s_benchmark_counts_by_the_scene_that_it_loads(tmp_path, result, old, new, expected):
    def stages_from(name, code):
        return stages(f"plugins={write(tmp_path / name, {'data/own.py': code, 'data/own.yaml': '{}'})}", "data=own")

    code = OWN_DATA.replace("RESULT", result)
    assert recomputed(stages_from("a", code), stages_from("b", code.replace(old, new))) == expected


def test_a_job_runs_the_user_s_modules_as_they_were_hashed(tmp_path, lab, monkeypatch):
    loss = LOSS.format("import mylab\nfrom ..nets.head import K\nK = K * mylab.K").replace("mean()", "mean().sign()")
    files = {"loss/foo.py": loss, "loss/foo.yaml": "weight: 1", "nets/head.py": "K = 2"}
    write(lab, {"mylab.py": "K = 3"})
    words = on_scan(f"plugins={write(tmp_path / 'ideas', files)}", "loss=[foo]", "until=train", f"out={tmp_path}/runs")
    freeze = Source.freeze

    def edit_and_freeze(source, parent):
        edit(lab / "mylab.py", "3", "50")
        edit(tmp_path / "ideas/nets/head.py", "2", "70")
        return freeze(source, parent)

    monkeypatch.setattr(Source, "freeze", edit_and_freeze)
    monkeypatch.setattr(launch, "stop_on_signals", lambda: None)
    hashed = Placer(plan(words)).sweep().runs[0].stages
    (run,) = launch.run_sweep(plan(words)).runs
    assert run.stages == hashed != Placer(plan(words)).sweep().runs[0].stages
    assert {float(row["foo"]) for row in csv.DictReader(run.file("curves.csv").read_text().splitlines())} == {6}


def test_what_a_part_s_options_name_counts_unless_the_part_writes_it(tmp_path):
    source = (
        "from pathlib import Path\n"
        "def loss(step, maps, log, prompt):\n"
        "    with open(log, 'a') as file, open(f'{maps}/cache', 'w'):\n"
        "        print(step.number, file=file)\n"
        "    return float(Path(maps, 'deep/k').read_text()) * step.maps.alpha.mean()\n"
    )
    keys = f"weight: 1\nmaps: {tmp_path}/maps\nlog: log.txt\nprompt: a/{'b' * 5000}"
    write(tmp_path, {"ideas/loss/foo.py": source, "ideas/loss/foo.yaml": keys, "maps/deep/k": "1"})
    words = on_scan("plugins=ideas", "loss=[foo]", "train.iterations=3", "until=train")
    call("run", *words, cwd=tmp_path)
    assert "0 to train" in call("run", *words, "dry_run=true", cwd=tmp_path)
    edit(tmp_path / "maps/deep/k", "1", "2")
    assert "1 to train" in call("run", *words, "dry_run=true", cwd=tmp_path)
