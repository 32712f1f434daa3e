from types import SimpleNamespace

import pytest
import torch

from surfel import Gaussians, SurfelError, render
from surfel.backend import Workspace
from surfel.plugins.strategy.adaptive import Strategy
from surfel.surfels import rotation_matrices
from surfel.train.adam import Adam
from surfel.train.step import Step
from tests.support import disks, pinhole, settings

HIGH, LOW = 2.1e-4, 1.9e-4


def densifier_for(surfels, scores, *overrides):
    """The strategy, in a scene of extent 1, after four views in which the surfels had these mean screen gradients."""
    strategy, optimizer = Strategy(SimpleNamespace(extent=1.0), settings(*overrides)), Adam(surfels)
    statistics = 4 * torch.stack([torch.as_tensor(scores).expand(len(surfels)), torch.ones(len(surfels))], 1)
    return SimpleNamespace(
        optimizer=optimizer,
        densifies_at=strategy.densifies_at,
        resets_at=strategy.resets_at,
        densify=torch.no_grad()(lambda step: strategy.densify(optimizer, statistics, step)),
        reset_opacities=torch.no_grad()(lambda: strategy.reset_opacities(optimizer)),
    )


def test_the_release_s_milestones():
    densifier = densifier_for(disks([0, 0, 1], 0.1, 0.5), 0.0)
    steps = range(1, 30001)
    assert list(filter(densifier.densifies_at, steps)) == list(range(600, 15000, 100))
    assert list(filter(densifier.resets_at, steps)) == [3000, 6000, 9000, 12000]
    on_white = densifier_for(disks([0, 0, 1], 0.1, 0.5), 0.0, "train.background=white")
    assert list(filter(on_white.resets_at, steps)) == [500, 3000, 6000, 9000, 12000]


def test_the_statistic_averages_over_the_views_that_saw_a_surfel(device):
    totals = torch.zeros(3, 2, device=device)
    for pulls, radii in [([[3.0, 4], [0, 0], [0, 0]], [5, 3, 0]), ([[0, -1.0], [0, 0], [0, 0]], [5, 0, 0])]:
        maps = SimpleNamespace(radii=torch.tensor(radii, device=device).int())
        gradients = SimpleNamespace(workspace=Workspace(device))
        step = SimpleNamespace(maps=maps, gradients=gradients, screen_gradients=torch.tensor(pulls, device=device))
        Step.add_screen_gradients(step, totals)
    assert totals.tolist() == [[6, 2], [0, 1], [0, 0]]


def test_an_event_clones_splits_and_prunes_in_order():
    # By their colour: 0 splits, 1 is cloned, 2 stays, 3 would be cloned but is faint, 4 splits, 5 is too large,
    # and 6 splits into children that are just small enough.
    sizes = [0.02, 0.009, 0.02, 0.009, 0.011, 0.11, 0.15]
    surfels = disks(torch.zeros(7, 3), [[0.001, size] for size in sizes], [0.5, 0.5, 0.051, 0.049, 0.5, 0.5, 0.5])
    surfels.sh[:, 0, 0] = torch.arange(7.0)
    densifier = densifier_for(surfels, [HIGH, HIGH, LOW, HIGH, HIGH, LOW, HIGH])
    optimizer = densifier.optimizer
    optimizer.first_moments["sh"][:, 0, 0] = optimizer.second_moments["sh"][:, 0, 0] = 10 + torch.arange(7.0)
    densifier.densify(3100)

    assert optimizer.surfels.sh[:, 0, 0].tolist() == [1, 2, 1, 0, 4, 6, 0, 4, 6]
    assert (
        optimizer.first_moments["sh"][:, 0, 0].tolist()
        == optimizer.second_moments["sh"][:, 0, 0].tolist()
        == [11, 12] + [0] * 7
    )
    expected_sizes = [0.009, 0.02, 0.009, *[size / 1.6 for size in (0.02, 0.011, 0.15)] * 2]
    assert optimizer.surfels.log_scales[:, 1].exp().tolist() == pytest.approx(expected_sizes, rel=1e-5)
    assert optimizer.surfels.means.any(dim=1).tolist() == [False] * 3 + [True] * 6


def test_children_are_drawn_from_the_parent_s_gaussian_in_its_plane():
    quat = torch.tensor([0.9, 0.3, -0.7, 0.4])
    densifier = densifier_for(disks(torch.ones(4000, 3), (0.05, 0.02), 0.5, quat), HIGH)
    densifier.densify(600)
    local = (densifier.optimizer.surfels.means.detach() - 1) @ rotation_matrices(quat)
    assert local.std(0).tolist() == pytest.approx([0.05, 0.02, 0], rel=0.03, abs=1e-6)
    assert abs(torch.corrcoef(local[:, :2].T)[0, 1]) < 0.04


def test_size_prunes_only_after_the_first_reset_and_never_by_pixels():
    wide_on_screen_and_large_in_world = disks([[0, 0, 1], [0, 0, 1]], [[0.02, 0.02], [0.2, 0.2]], 0.99)
    assert render(wide_on_screen_and_large_in_world, pinhole(99, 99, 500)).radii[0] >= 30
    for step, left in [(3000, 2), (3100, 1)]:
        densifier = densifier_for(wide_on_screen_and_large_in_world, 0.0)
        densifier.densify(step)
        assert len(densifier.optimizer.surfels) == left
        assert densifier.optimizer.surfels.log_scales[0, 0].exp().item() == pytest.approx(0.02)


def test_a_reset_caps_opacities_and_forgets_their_moments():
    densifier = densifier_for(disks(torch.zeros(2, 3), 0.1, [0.9, 0.002]), 0.0)
    optimizer = densifier.optimizer
    for moments in (*optimizer.first_moments.values(), *optimizer.second_moments.values()):
        moments.fill_(1)
    densifier.reset_opacities()
    assert optimizer.surfels.opacity_logits.sigmoid().tolist() == pytest.approx([0.01, 0.002], rel=1e-5)
    assert not optimizer.first_moments["opacity_logits"].any() and not optimizer.second_moments["opacity_logits"].any()
    assert optimizer.first_moments["quats"].all()


def test_pruning_everything_names_the_rules():
    densifier = densifier_for(disks(torch.zeros(3, 3), [[0.01], [0.01], [0.5]], [0.01, 0.01, 0.9]), 0.0)
    with pytest.raises(SurfelError, match=r"Step 3100 pruned all 3 surfels: 2 for an opacity .* 1 for a size"):
        densifier.densify(3100)


def test_the_paper_prunes_faint_surfels_only_every_3000_steps():
    for step, left in [(2900, 2), (3000, 1), (3100, 2)]:
        densifier = densifier_for(disks(torch.zeros(2, 3), 0.01, [0.5, 0.04]), 0.0, "prune=paper")
        densifier.densify(step)
        assert len(densifier.optimizer.surfels) == left


def test_a_3d_gaussian_s_children_leave_its_plane():
    flat = disks(torch.zeros(4000, 3), 1.0, 0.5)
    scales = torch.tensor([0.01, 0.02, 0.05]).log().repeat(4000, 1)
    densifier = densifier_for(Gaussians(**flat.tensors() | {"log_scales": scales}), HIGH)
    densifier.densify(600)
    assert densifier.optimizer.surfels.means.std(0).tolist() == pytest.approx([0.01, 0.02, 0.05], rel=0.03)


@pytest.mark.parametrize(
    ("most", "expected"), [(None, [0, 1, 2, 3, 0, 1, 3]), (6, [0, 1, 2, 3, 1, 3]), (3, [0, 1, 2, 3])]
)
def test_under_a_budget_the_strongest_signals_go_first(most, expected):
    surfels = disks(torch.zeros(4, 3), 0.001, 0.5)
    surfels.sh[:, 0, 0] = torch.arange(4.0)
    densifier = densifier_for(surfels, [HIGH, 3 * HIGH, LOW, 2 * HIGH], f"train.densify.max_surfels={most or 'null'}")
    densifier.densify(600)
    assert densifier.optimizer.surfels.sh[:, 0, 0].tolist() == expected


def test_without_resets_no_surfel_is_pruned_for_its_size():
    densifier = densifier_for(disks([0, 0, 1], 0.5, 0.9), 0.0, "schedule.reset_interval=null", "train.background=white")
    densifier.densify(9000)
    assert len(densifier.optimizer.surfels) == 1 and not any(map(densifier.resets_at, range(1, 30001)))
