"""The losses of a short seeded run of each recipe. A change that moves them changes users' numbers."""

import pytest

from surfel import configure
from surfel.backend import usable_cpu_kernels
from surfel.train.trainer import Trainer
from tests.support import photographed_scene

# Every rule acts within 60 steps. Over many more, the back ends' roundings would lead to other surfels.
SHORT = [
    "device=cpu", "train.iterations=61", "schedule.sh_interval=10", "schedule.densify_after=5",
    "schedule.densify_interval=20", "schedule.densify_before=50", "schedule.position_decay=60",
]  # fmt: skip
LATE = ["warmup.dist=10", "warmup.normal=25"]
OWN = {
    "code": [*LATE, "schedule.reset_interval=45"],
    "paper": ["schedule.reset_interval=45", "schedule.prune_interval=40"],
    "3dgs": ["schedule.reset_interval=45"],
    # Stereo picks among near ties, so with it each back end would start from other surfels.
    "best": [*LATE, "loss.multiview.after=10", "train.start.points=sparse", "train.densify.prune_opacity=0.3"],
}
# The count of surfels, and each weighted term's mean over steps 1 to 50, and 51 to 60. All but `best` are 0.1.0's.
GOLDEN = {
    "code": [
        {"surfels": 682, "photometric": 0.222516, "distortion": 0.055783, "normal": 0.024052},
        {"surfels": 682, "photometric": 0.314268, "distortion": 0.001516, "normal": 0.049941},
    ],
    "paper": [
        {"surfels": 589, "photometric": 0.229095, "distortion": 0.070140, "normal": 0.010791},
        {"surfels": 589, "photometric": 0.317886, "distortion": 0.000264, "normal": 0.001130},
    ],
    "3dgs": [{"surfels": 1200, "photometric": 0.221751}, {"surfels": 1200, "photometric": 0.270882}],
    "best": [
        {"surfels": 562, "photometric": 0.242853, "normal": 0.019782, "multiview": 0.019753},
        {"surfels": 562, "photometric": 0.225567, "normal": 0.034090, "multiview": 0.015597},
    ],
}
ROUNDING = 2e-4  # twice the greatest difference between the back ends


@pytest.mark.parametrize("recipe", OWN)
@pytest.mark.parametrize("kernels", usable_cpu_kernels())
def test_the_losses_have_not_moved(monkeypatch, kernels, recipe):
    monkeypatch.setenv("SURFEL_CPU_KERNELS", kernels)
    trainer = Trainer(photographed_scene(views=12), configure(f"recipe={recipe}", *OWN[recipe], *SHORT))
    list(trainer.run())
    parts = {"distortion": trainer.settings.dist, "normal": trainer.settings.normal, **trainer.settings.loss}
    weights = {name: part.weight for name, part in parts.items()}
    for row, golden in zip(trainer.watch.curves, GOLDEN[recipe], strict=True):
        weighted = {name: weights.get(name, 1) * row[name] for name in row.keys() - {"step", "loss"}}
        assert weighted == pytest.approx(golden, abs=ROUNDING)
