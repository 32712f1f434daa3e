"""The dense start, against the closed forms of its scenes."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial import KDTree

from surfel import Model, configure, extract_mesh
from surfel.stereo.axes import find_axes
from surfel.stereo.seeds import Seeds, Stereo, thinned
from surfel.surfels import BACKDROP, rotation_matrices
from surfel.train.start import first_model, initial_surfels
from tests.stereo.places import FOCAL, ball, corner, is_plain
from tests.support import photographed_scene

CPU = torch.device("cpu")
PIXEL = 3 / FOCAL


def started(scene, *overrides, device=CPU):
    settings = configure("recipe=best", *overrides)
    return Model.of(first_model(scene, settings, device).surfels, scene, settings, {})


def stereo_of(scene, *overrides):
    return Stereo(scene, configure("recipe=best", *overrides).train, CPU, np.random.default_rng(0))


def same(first, second):
    return all(map(torch.equal, first.surfels.parameters().values(), second.surfels.parameters().values()))


def test_a_ball_gets_surfels_on_it_and_the_sky_a_backdrop(device):
    scene, depths = ball()
    model = started(scene, device=device)
    solid = model.without_backdrop().surfels
    assert (solid.means.norm(dim=1) - 1).abs().quantile(0.95) < PIXEL
    assert (rotation_matrices(solid.quats)[:, :, 2] * solid.means).sum(1).abs().median() > 0.98
    assert model.surfels.means[model.surfels.extras[BACKDROP] > 0].norm(dim=1).min() > 15
    on_ball = depths[4].isfinite()
    assert (model.without_backdrop().render(scene.views[4]).alpha > 0.3)[on_ball].float().mean() > 0.85
    assert model.render(scene.views[4]).alpha[~on_ball].median() > 0.3


def test_the_backdrop_is_not_meshed_even_when_read_from_its_file(tmp_path):
    scene, settings = ball()[0], configure("data=folder", "data.root=.", "mesh.max_depth=1000", "mesh.max_faces=1500")
    started(scene, "train.start.opacity=0.95").save(tmp_path / "surfels.ply")
    mesh = extract_mesh(Model.load(tmp_path / "surfels.ply", scene, settings), scene, settings)
    assert 1000 < len(mesh.faces) <= 1500
    assert np.abs(np.linalg.norm(mesh.vertices, axis=1) - 1).max() < 0.3


def test_only_a_built_place_has_axes():
    axes = find_axes(stereo_of(corner()[0], "train.start.planes=false").views, np.random.default_rng(0))
    assert np.abs(axes).max(axis=1).min() > np.cos(np.radians(1.5))
    assert not any(filled.any() for filled in stereo_of(ball()[0]).filled)


@pytest.mark.parametrize(("planes", "least", "most"), [("true", 0.75, 1), ("false", 0, 0.35)])
def test_plain_walls_take_their_depth_from_their_edges(planes, least, most):
    scene, depths = corner()
    view = stereo_of(scene, f"train.start.planes={planes}").views[4]
    right = view.known & ((1 / view.inverse_depths - depths[4]).abs() < 3 * PIXEL)
    assert least < right[is_plain(view.camera.unproject(depths[4]))].float().mean() < most
    assert right.sum() > 0.95 * view.known.sum()


def test_the_start_follows_the_seed_and_not_the_threads(threads):
    models = []
    for count, seed in [(1, 0), (3, 0), (1, 1)]:
        threads(count)
        models.append(started(corner()[0], f"seed={seed}"))
    assert same(*models[:2])
    assert not same(*models[::2])


def test_what_is_under_a_mask_changes_nothing():
    scene, mask = corner()[0], torch.ones(72, 96, dtype=torch.bool)
    mask[45:60, 20:70] = False

    def painted(value):
        views = [
            replace(view, image=view.image.masked_fill(~mask[..., None], value), mask=mask) for view in scene.views
        ]
        return started(replace(scene, views=tuple(views), ignores_masked=True))

    assert same(painted(0), painted(255))


@pytest.mark.parametrize("points", ["sparse", "stereo"])
def test_the_start_keeps_to_the_budget(points):
    scene, random = ball()[0], torch.Generator().manual_seed(0)
    many = torch.nn.functional.normalize(torch.randn(5000, 3, generator=random), dim=1)
    scene = replace(scene, points=many, point_colors=torch.randint(256, (5000, 3), generator=random).byte())
    assert 400 < len(started(scene, f"train.start.points={points}", "train.densify.max_surfels=900").surfels) <= 900


def test_photos_with_nothing_to_match_leave_the_scenes_points(caplog):
    scene = photographed_scene(3, width=5, height=4)
    assert torch.equal(started(scene).surfels.means, scene.points)
    assert "Stereo found almost no surface" in caplog.text


def test_equal_points_have_the_sizes_that_a_search_of_all_gives():
    scene = photographed_scene(1)
    points = torch.cat([scene.points, scene.points[:1].repeat(400, 1), scene.points[1:2]])
    surfels = initial_surfels(replace(scene, points=points, point_colors=torch.zeros_like(points).byte()), 0)
    gaps = torch.cdist(points.double(), points.double(), compute_mode="donot_use_mm_for_euclid_dist")
    expected = gaps.sort(1).values[:, 1:4].square().mean(1).clamp(min=1e-7).sqrt()
    assert torch.allclose(surfels.log_scales[:, 0].exp().double(), expected, rtol=1e-5)


@given(seed=st.integers(0, 1000), count=st.integers(1, 2000))
def test_thinning_leaves_every_sample_near_a_seed_and_no_two_seeds_in_a_cell(seed, count):
    random = np.random.default_rng(seed)
    spacings = 0.05 * 4 ** random.random(count)
    samples = Seeds(*random.uniform(-0.5, 0.5, (3, count, 3)), spacings)
    seeds = thinned(samples)
    assert (KDTree(seeds.positions).query(samples.positions)[0] < 6**0.5 * spacings).all()  # a cell's diagonal
    cells = np.column_stack([np.floor(seeds.positions / seeds.spacings[:, None]), seeds.spacings])
    assert len(np.unique(cells, axis=0)) == len(cells)
