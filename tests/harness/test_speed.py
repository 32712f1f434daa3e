"""The benchmark runs and reports its ratios. What they are is no business of a test."""

import json

from surfel import backend
from surfel.harness.verbs.timing.benchmark import Case
from surfel.harness.verbs.timing.tasks import STEP, TASKS
from surfel.train.start import initial_surfels
from surfel.train.trainer import Trainer
from tests.harness.commands import call
from tests.support import photographed_scene, settings


def test_it_compares_the_back_ends_within_one_run(tmp_path):
    sizes = ["--widths", "40", "--views", "2", "--rounds", "1", "--json", tmp_path / "speed.json"]
    output = call("speed", "data.downscale=8", "train.iterations=5", "device=cpu", *sizes)
    (figures,) = json.loads((tmp_path / "speed.json").read_text())
    scalar, *_, single, _ = figures["ms"].values()
    over_scalar, _ = figures["ratios"].values()
    assert over_scalar["step"] == scalar["step"] / single["step"]
    assert figures["size"] == "40x30" and figures["hits_per_pixel"] > 1 and "2 threads over 1" in output


def test_each_timing_of_a_step_is_a_new_pass_over_the_views(monkeypatch):
    """Taking a 50th step twice would close an empty row of the loss curve."""
    advance, reached = Trainer.advance, []
    monkeypatch.setattr(Trainer, "advance", lambda self, stop: advance(self, stop) or reached.append(self.next_step))
    scene = photographed_scene(views=50, width=8, height=8, points=8)
    task = TASKS[STEP](initial_surfels(scene, 0), scene, settings())
    task()
    task()
    assert reached[1:] == [reached[0] + 50]


def test_a_step_takes_the_kernels_of_the_case_that_is_timed(monkeypatch):
    scene = photographed_scene(views=3, width=8, height=8, points=8)
    task, load, loaded = TASKS[STEP](initial_surfels(scene, 0), scene, settings()), backend._load, []
    monkeypatch.setattr(backend, "_load", lambda name: loaded.append(name) or load(name))
    with Case("narrowest", cpu_kernels=backend.usable_cpu_kernels()[0]).selected():
        task()
    assert {*loaded} == {backend.usable_cpu_kernels()[0]}
