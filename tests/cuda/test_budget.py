"""Training with buffers whose size the host guesses. The CPU kernels size theirs exactly, so they skip these."""

import ctypes
import sys

import pytest
import torch

from surfel import SurfelError, backend, budget, render, train_model
from surfel.train.start import initial_surfels
from surfel.train.trainer import Trainer
from tests.parts.examples import write_ideas, write_labels
from tests.support import photographed_scene, random_scene, same, settings, trained

EVENTFUL = [
    "warmup=none", "schedule.densify_after=0", "schedule.densify_interval=8", "schedule.sh_interval=3",
    "schedule.reset_interval=20", "train.densify.prune_opacity=0.001", "train.densify.prune_size=9",
]  # fmt: skip


@pytest.fixture(autouse=True)
def gpu_kernels_only(request, device):
    if request.node.callspec.params["device"] not in ("cuda", "emulated"):
        pytest.skip("not a GPU back end")


@pytest.fixture
def scene():
    return photographed_scene(views=3, width=21, height=14, points=37)


@pytest.mark.parametrize("dist", ["dist=ndc_sq", "dist=l1"])
def test_overflows_and_replays_change_no_bit(device, scene, monkeypatch, dist):
    chosen = settings(*EVENTFUL, dist, "train.iterations=25")
    overflows = []
    settle = budget.Budget.settle
    monkeypatch.setattr(budget.Budget, "settle", lambda self: overflows.append(settle(self)) or overflows[-1])
    monkeypatch.setattr(budget, "HEADROOM", 20)
    roomy = trained(scene, chosen, device)
    assert set(overflows) == {1, None}

    monkeypatch.setattr(budget, "HEADROOM", 1)
    monkeypatch.setattr(budget.Budget, "refit", lambda self, growth: None)
    tight = trained(scene, chosen, device)
    assert set(overflows) - {1, 9, 17, 21, None}, "none fell in the middle of a run of steps"
    assert len(roomy) > 37 and same(roomy, tight)


@pytest.mark.parametrize("parts", ["strategy=grow strategy.every=8", "loss=[correction,semantic]"])
def test_the_manual_s_parts_end_the_same_when_steps_are_replayed(device, scene, monkeypatch, tmp_path, parts):
    write_labels(tmp_path, {view.name: view.image[..., 0] > 60 for view in scene.views})
    words = [f"plugins={write_ideas(tmp_path)}", f"data.root={tmp_path}", "data.scene=null", *parts.split()]
    chosen = settings(*EVENTFUL, *words, "train.iterations=25", f"device={device}")
    overflows = []
    settle = budget.Budget.settle
    monkeypatch.setattr(budget.Budget, "settle", lambda self: overflows.append(settle(self)) or overflows[-1])
    monkeypatch.setattr(budget, "HEADROOM", 20)
    roomy = train_model(scene, chosen)
    assert set(overflows) == {1, None}

    # The buffers shrink at each check, so they overflow again and again.
    monkeypatch.setattr(budget, "HEADROOM", 1)
    monkeypatch.setattr(budget.Budget, "refit", lambda self, growth: setattr(self, "capacities", [30, 0]))
    tight = train_model(scene, chosen)
    assert len(set(overflows)) > 3 and len(roomy.surfels) > 37 and same(roomy.surfels, tight.surfels)
    assert all(torch.equal(values, tight.learned[name]) for name, values in roomy.learned.items())


def test_a_buffer_one_short_is_reported_and_an_exact_one_gives_the_same_frame(device):
    surfels, camera = random_scene(0)
    surfels = surfels.to(device).map(torch.Tensor.requires_grad_)
    plan = budget.Budget(device)
    plan.capacities = [10**5, 10**6]
    render(surfels, camera, distortion="l1", budget=plan)
    _, slots, hits = plan.status.tolist()
    for plan.capacities, overflow in [([slots - 1, hits], 1), ([slots, hits - 1], 1), ([slots, hits], None)]:
        plan.status.zero_()
        maps = render(surfels, camera, distortion="l1", budget=plan)
        maps.distortion.sum().backward()
        assert plan.settle() == overflow
    assert torch.equal(maps.distortion, render(surfels, camera, distortion="l1").distortion)


def test_a_step_never_waits_for_the_device(device, scene):
    trainer = Trainer(scene, settings("warmup=none", "dist=l1"), initial_surfels(scene, 0).to(device))
    trainer.advance(4)
    if device.type == "cuda":
        with torch.cuda.device(device):
            torch.cuda._sleep(2 * 10**9)  # about a second
    else:
        waits = ctypes.c_int.in_dll(ctypes.CDLL(sys.modules["_emulated"].__file__), "emulator_synchronisations")
        render(trainer.surfels, scene.views[0].camera)
        assert waits.value > 0
        waits.value = 0
    with torch.no_grad():
        trainer.take_step(4)
    assert not torch.cuda.current_stream(device).query() if device.type == "cuda" else waits.value == 0


def test_running_out_of_memory_names_the_surfels_and_the_image(device, monkeypatch):
    def refuse(*_):
        raise torch.cuda.OutOfMemoryError

    surfels, camera = random_scene(0)
    monkeypatch.setattr(backend.Workspace, "allocate", refuse)
    with pytest.raises(SurfelError, match="Out of memory with 60 surfels at 45x37"):
        render(surfels.to(device), camera)


def test_kernels_run_on_torch_s_current_stream(device):
    if device.type != "cuda":
        pytest.skip("the emulator has one stream")
    surfels, camera = random_scene(0)
    surfels, background = surfels.to(device), torch.zeros(3, device=device)
    expected = render(surfels, camera).color
    late = surfels.map(torch.zeros_like)
    torch.cuda.synchronize(device)
    with torch.cuda.device(device), torch.cuda.stream(torch.cuda.Stream(device)):
        torch.cuda._sleep(10**8)
        for name, tensor in late.tensors().items():
            tensor.copy_(getattr(surfels, name))
        assert torch.equal(render(late, camera, background=background).color, expected)
