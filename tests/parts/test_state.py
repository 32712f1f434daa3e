"""Whatever a part keeps between steps survives a resume, or stops the run."""

import io
import pickle
import textwrap

import pytest
import torch

from surfel import SurfelError
from surfel.train.checkpoint import DamagedCheckpointError, restore_checkpoint, save_checkpoint
from surfel.train.trainer import Trainer
from tests.support import photographed_scene, same, settings, trained, write

HEAD = "import collections, functools, itertools, random\nimport numpy as np\nimport torch\n"
# Each defines `factor(step)`, which scales a term, and depends on the steps before.
SAVED = {
    "a global": """
        calls = 0
        def factor(step):
            global calls
            calls += 1
            return calls
    """,
    "a global dictionary of tensors": """
        seen = {}
        def factor(step):
            seen[step.view.name] = seen.get(step.view.name, 0) + step.maps.alpha.detach()
            return seen[step.view.name].mean()
    """,
    "a default argument": """
        def factor(step, history=[]):
            history.append(step.number)
            return len(history)
    """,
    "a closure": """
        def counter():
            count = 0
            def factor(step):
                nonlocal count
                count += 1
                return count
            return factor
        factor = counter()
    """,
    "a function's attribute": """
        def factor(step):
            factor.calls = getattr(factor, "calls", 0) + 1
            return factor.calls
    """,
    "a class's attribute": """
        class Tally:
            total = 0
        def factor(step):
            Tally.total += 1
            return Tally.total
    """,
    "an object of the user's, a deque and an array": """
        class Average:
            def __init__(self):
                self.last, self.sum = collections.deque(maxlen=3), np.zeros(2)
        average = Average()
        def factor(step):
            average.last.append(np.float32(step.number))
            average.sum += 1
            return float(sum(average.last) + average.sum[0])
    """,
    "another module": """
        from .. import shared
        def factor(step):
            shared.counts[step.view.index] += 1
            return sum(shared.counts.values())
    """,
    "the global generators": """
        def factor(step):
            return torch.rand(()) + random.random() + np.random.rand()
    """,
    "a generator made at the start": """
        ours, torchs, pythons = np.random.default_rng(1), torch.Generator().manual_seed(1), random.Random(1)
        def factor(step):
            return ours.random() + torch.rand((), generator=torchs) + pythons.random()
    """,
    "a network with its own optimiser": """
        net = torch.nn.Sequential(torch.nn.Linear(3, 4), torch.nn.BatchNorm1d(4), torch.nn.Dropout())
        adam = torch.optim.Adam(net.parameters())
        decay = torch.optim.lr_scheduler.ExponentialLR(adam, 0.9)
        def factor(step):
            adam.zero_grad()
            error = (net(step.view.photo.flatten(0, 1)) - 1).square().mean()
            error.backward()
            adam.step()
            decay.step()
            return error.detach()
    """,
}
REFUSED = {
    "a Python generator": "numbers = (n for n in range(9999))\ndef factor(step): return next(numbers)",
    "a counter": "numbers = itertools.count()\ndef factor(step): return next(numbers)",
    "an iterator": "numbers = iter(range(9999))\ndef factor(step): return next(numbers)",
    "the surfels' own tensor": "kept = {}\ndef factor(step):\n    kept[0] = step.surfels.means.detach()\n    return 1",
    "an object made later": """
        kept = []
        def factor(step):
            if not kept:
                kept.append(torch.nn.BatchNorm1d(3))
            kept[0](step.view.photo.flatten(0, 1))
            return kept[0].running_mean.sum()
    """,
}


@pytest.fixture(scope="module")
def scene():
    return photographed_scene(views=3, width=21, height=14, points=37)


def with_loss(folder, source, *more):
    loss = "\ndef loss(step):\n    return factor(step) * step.maps.alpha.mean()\n"
    files = {"loss/mine.py": HEAD + textwrap.dedent(source) + loss, "loss/mine.yaml": "weight: 0.01"}
    write(folder, files | {"shared.py": "import collections\ncounts = collections.defaultdict(int)"})
    return settings(f"plugins={folder}", "loss=[mine]", *more)


def resumed_at_every_step(scene, chosen, checkpoint):
    trainer = Trainer(scene, chosen)
    while trainer.next_step < chosen.train.iterations:
        next(trainer.run(hurry=lambda: True))
        save_checkpoint(checkpoint, trainer, 0)
        restore_checkpoint(checkpoint, trainer := Trainer(scene, chosen))
    return trainer


@pytest.mark.parametrize("kind", SAVED)
def test_state_survives_a_resume(scene, tmp_path, kind):
    chosen = with_loss(tmp_path, SAVED[kind], "train.iterations=8")
    assert same(trained(scene, chosen), resumed_at_every_step(scene, chosen, tmp_path / "state.npz").surfels)


@pytest.mark.parametrize("kind", REFUSED)
def test_state_that_cannot_be_saved_stops_even_a_calm_run(scene, tmp_path, kind):
    with pytest.raises(SurfelError, match=r"cannot be saved|Keep a `.clone\(\)`"):
        trained(scene, with_loss(tmp_path, REFUSED[kind], "train.iterations=120"))


def test_what_is_made_once_on_first_use_is_no_state(scene, tmp_path):
    source = """
        @functools.cache
        def kernel(): return torch.ones(3)
        networks = {}
        def factor(step):
            if not networks:
                networks["blur"] = torch.nn.AvgPool2d(3)
            return networks["blur"](step.maps.alpha[None]).mean() * kernel().sum()
    """
    chosen = with_loss(tmp_path, source, "train.iterations=6")
    assert same(trained(scene, chosen), resumed_at_every_step(scene, chosen, tmp_path / "state.npz").surfels)


def test_a_module_s_parameters_buffers_and_extras_survive_densification(scene, tmp_path):
    source = """
        import torch
        class Loss(torch.nn.Module):
            def __init__(self, scene):
                super().__init__()
                self.head = torch.nn.Linear(5, 3)
                self.register_buffer("average", torch.zeros(()))
                self.calls = 0
            def extras(self, surfels):
                return {"code": torch.randn(len(surfels), 5)}
            def features(self, surfels):
                return surfels.extras["code"]
            def forward(self, step):
                error = (self.head(step.maps.features) - step.view.photo).abs().mean()
                self.average, self.calls = 0.5 * self.average + error.detach(), self.calls + 1
                return error * self.average / self.calls
    """
    write(tmp_path, {"loss/mine.py": textwrap.dedent(source), "loss/mine.yaml": "weight: 1\nlr: 0.01"})
    eventful = ["schedule.densify_after=0", "schedule.densify_interval=4", "train.iterations=11"]
    chosen = settings(f"plugins={tmp_path}", "loss=[mine]", *eventful)
    first, calm = Trainer(scene, chosen).model(), Trainer(scene, chosen)
    list(calm.run())
    ours, theirs = calm.model(), resumed_at_every_step(scene, chosen, tmp_path / "state.npz").model()
    assert len(ours.surfels) > 37 and same(ours.surfels, theirs.surfels)
    for name, values in ours.learned.items():
        assert torch.equal(values, theirs.learned[name]) and not torch.equal(values, first.learned[name]), name


def test_loading_a_checkpoint_runs_no_code(scene, tmp_path):
    class Trap:
        def __reduce__(self):
            return (tmp_path / "ran").mkdir, ()

    trainer = Trainer(scene, settings())
    pickle.dump(Trap(), file := io.BytesIO())
    trainer.part_state.save = lambda _: {"pickle": torch.frombuffer(bytearray(file.getvalue()), dtype=torch.uint8)}
    save_checkpoint(tmp_path / "state.npz", trainer, 0)
    with pytest.raises(DamagedCheckpointError):
        restore_checkpoint(tmp_path / "state.npz", Trainer(scene, settings()))
    assert not (tmp_path / "ran").exists()
