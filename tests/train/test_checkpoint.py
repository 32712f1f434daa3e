import numpy as np
import pytest

from surfel import SurfelError
from surfel.train.checkpoint import DamagedCheckpointError, restore_checkpoint, save_checkpoint
from surfel.train.trainer import Trainer
from tests.support import photographed_scene, same, settings, trainer_on

EVENTFUL = [
    "warmup.dist=5", "warmup.normal=12", "schedule.densify_after=0", "schedule.densify_interval=8",
    "schedule.sh_interval=4", "schedule.reset_interval=12", "train.densify.prune_opacity=0.001",
    "train.densify.prune_size=9", "train.iterations=20",
]  # fmt: skip


@pytest.fixture(scope="module")
def scene():
    return photographed_scene(views=3, width=21, height=14, points=37)


@pytest.mark.parametrize("primitive", ["primitive=surfel", "primitive=gaussian"])
def test_stopping_and_resuming_at_every_step_changes_no_bit(device, scene, tmp_path, primitive):
    chosen = settings(*EVENTFUL, primitive)
    whole = trainer_on(device, scene, chosen)
    assert list(whole.run()) == [9, 13, 17, 20]

    resumed = trainer_on(device, scene, chosen)
    for step in range(2, 21):
        assert next(resumed.run(hurry=lambda: True)) == step
        save_checkpoint(tmp_path / "state.npz", resumed, seconds=step)
        resumed = trainer_on(device, scene, chosen)
        assert restore_checkpoint(tmp_path / "state.npz", resumed) == step
    assert len(whole.surfels) > 37 and resumed.watch.curves == whole.watch.curves != []
    assert same(whole.surfels, resumed.surfels)


def test_damaged_pickled_and_future_files_are_refused(scene, tmp_path):
    path, trainer = tmp_path / "state.npz", Trainer(scene, settings())
    save_checkpoint(path, trainer, 0)
    whole = path.read_bytes()
    for damaged in (b"", whole[: len(whole) // 2], whole[:5000] + b"\xff" * 8 + whole[5008:]):
        path.write_bytes(damaged)
        with pytest.raises(DamagedCheckpointError):
            restore_checkpoint(path, trainer)
    np.savez(path, state=np.array([print]))
    with pytest.raises(DamagedCheckpointError):
        restore_checkpoint(path, trainer)
    np.savez(path, state=np.frombuffer(b'{"format": 99}', np.uint8))
    with pytest.raises(SurfelError, match="format 99"):
        restore_checkpoint(path, trainer)
