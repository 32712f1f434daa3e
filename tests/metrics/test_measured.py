import tracemalloc
from dataclasses import replace

import numpy as np
import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from surfel.camera import Camera
from surfel.data.colmap import read_cameras, read_images
from surfel.errors import SurfelError
from surfel.mesh.mesh import Mesh
from surfel.metrics import measured
from surfel.metrics.measured import Reference
from surfel.metrics.surface import Surface
from tests.mesh.shapes import camera_at, joined, sheet

TAU = 0.01
EYES = np.array([[-0.1, 0, 0], [0.1, 0, 0]])
CAMERAS = [camera_at(eye, width=4000, height=3000, focal=4000) for eye in EYES]


def square(side=1.0, x=0.0, z=0.0, cells=3):
    """The default is the reference: a unit square that both cameras see whole, from a distance of 2."""
    return sheet(cells, side, (x, 0, 2 + z))


def moved(mesh, scale=1.0, shift=0.0):
    return replace(mesh, vertices=mesh.vertices * scale + shift)


def shares(precision, recall):
    return {"f1": 2 * precision * recall / (precision + recall), "precision": precision, "recall": recall}


def has(metrics, expected, tolerance=0.004):
    return {name: metrics[name] for name in expected} == pytest.approx(expected, abs=tolerance)


@pytest.fixture
def quick(monkeypatch):
    monkeypatch.setattr(measured, "SAMPLES", 20_000)
    monkeypatch.setattr(measured, "ROUND_SAMPLES", 20_000)


@pytest.fixture
def reference(quick):
    return Reference(square(), CAMERAS, TAU)


@pytest.mark.parametrize(("name", "shifted_f1"), [("fountain", 0.764), ("sokrates", 0.622), ("redkitchen", None)])
def test_a_real_reference_scores_one_against_itself_and_less_when_moved(shared, name, shifted_f1):
    folder = shared / "data/measured" / name
    (lens,) = read_cameras(folder / "sparse/0/cameras.txt").values()
    fx, fy, cx, cy = lens.pinhole
    cameras = [
        Camera([[fx, 0, cx], [0, fy, cy], [0, 0, 1]], image.world_to_camera, lens.width, lens.height)
        for image in read_images(folder / "sparse/0/images.txt")
    ]
    mesh, tau = (
        Mesh.load(folder / "truth/mesh.ply"),
        yaml.safe_load((folder / "truth/protocol.yaml").read_text())["tau"],
    )
    reference = Reference(mesh, cameras, tau)
    metrics = reference.score(mesh).metrics
    assert metrics["f1"] == 1 and metrics["chamfer"] < tau / 1000
    if shifted_f1:
        assert reference.score(moved(mesh, shift=tau)).metrics["f1"] == pytest.approx(shifted_f1, abs=0.005)


@pytest.mark.parametrize(
    ("offset", "f1", "accuracy", "completion"),
    [(0.9, 1, 0.9, 0.9), (-1.1, 0, 1.1, 1.1), (2.9, 0, 2.9, 2.9), (3.1, 0, 5, 3.1), (-8, 0, 5, 5), (8, 0, 5, 5)],
)
def test_a_parallel_plane_is_at_its_offset_up_to_the_cap(reference, offset, f1, accuracy, completion):
    scores = reference.score(square(z=offset * TAU, cells=1))
    assert list(scores.metrics) == ["f1", "precision", "recall", "chamfer", "accuracy", "completion"]
    lengths = np.array([(accuracy + completion) / 2, accuracy, completion]) * TAU
    assert list(scores.metrics.values()) == pytest.approx([f1, f1, f1, *lengths], rel=1e-4)
    assert scores.curves()["precision"][-1] == (accuracy < 5)


def test_a_floater_in_front_counts_by_its_area_and_not_by_its_faces(reference):
    metrics = reference.score(joined(square(), square(0.5, z=-0.3, cells=40))).metrics
    assert has(metrics, shares(1 / 1.25, 1))
    assert metrics["accuracy"] == pytest.approx(5 * TAU * 0.25 / 1.25, rel=0.01)


def test_what_is_hidden_behind_the_reference_or_beside_it_does_not_count(reference):
    behind, beside, behind_the_cameras = square(z=0.04), square(0.3, x=0.8, z=-0.1), square(z=-4)
    assert reference.score(joined(square(), behind, beside, behind_the_cameras)).metrics["f1"] == 1


def test_a_part_of_the_reference_that_it_hides_itself_need_not_be_reconstructed(quick):
    hidden, just_seen = square(0.5, z=1.5 * TAU), square(0.5, z=0.9 * TAU)
    assert Reference(joined(square(), hidden), CAMERAS, TAU).score(square()).metrics["recall"] == 1
    metrics = Reference(joined(square(), just_seen), CAMERAS, TAU).score(square(z=-0.5 * TAU)).metrics
    assert has(metrics, shares(1, 1 / 1.25))


def test_a_partial_mesh_recalls_its_area_and_a_rim_of_tau(reference):
    assert has(reference.score(square(0.5)).metrics, shares(1, 0.25 + 2 * TAU + np.pi * TAU**2), 0.008)


def test_a_small_part_among_floaters_is_a_low_score_and_no_error(reference):
    metrics = reference.score(joined(square(0.1), square(0.3, z=-0.1))).metrics
    assert has(metrics, shares(0.1, 0.12**2))


@pytest.mark.parametrize("side", [1.5, 1e6])
def test_a_mesh_beyond_a_partial_reference_loses_nothing(reference, side):
    scores = reference.score(square(side, cells=1))
    assert scores.metrics["f1"] == 1 and len(scores.points) >= measured.SAMPLES
    np.testing.assert_allclose(np.ptp(scores.points, axis=0), [1, 1, 0], atol=0.003)


def test_what_only_one_view_observes_does_not_count(quick):
    # Each view spans 1.6 at the wall, so they share x from -0.3 to 0.3, and y from -0.6 to 0.6.
    cameras = [camera_at((x, 0, 0), width=800, height=600, focal=1000) for x in (-0.5, 0.5)]
    reference = Reference(square(3), cameras, TAU)
    assert has(reference.score(square(3, x=1.5)).metrics, shares(1, (0.3 + TAU) / 0.6), 0.008)
    assert np.isnan(reference.distances(np.array([[0.29, 0, 2], [0.31, 0, 2]]))).tolist() == [False, True]


def test_a_point_is_judged_by_the_ray_through_its_pixel_s_centre(quick):
    # A pixel is 0.1 wide at the square, whose edges are at x = -0.47 and 0.53.
    cameras = [camera_at(eye, width=20, height=20, focal=20) for eye in EYES]
    distances = Reference(square(x=0.03), cameras, TAU).distances(np.array([[-0.49, 0, 2], [0.52, 0, 2]]))
    np.testing.assert_allclose(distances, [0.02, np.nan], atol=1e-6)


def test_distances_are_capped_and_nan_where_not_observed(reference):
    points = np.array([[0, 0, 2.02], [0, 0, 1.5], [0, 0, 2.04], [0.6, 0, 2], [0, 0, -2]])
    np.testing.assert_allclose(reference.distances(points), [0.02, 0.05, np.nan, np.nan, np.nan], atol=1e-6)
    assert reference.distances(points[:0]).shape == (0,)


@settings(max_examples=8)
@given(st.floats(-9, 9), st.lists(st.floats(-1e7, 1e7), min_size=3, max_size=3))
def test_the_score_is_the_same_anywhere_and_at_any_scale(reference, exponent, shift):
    scale, mesh = 10**exponent, joined(square(0.7, z=0.5 * TAU), square(0.2, z=-0.3))
    shift = np.array(shift) * scale
    cameras = [camera_at(eye * scale + shift, width=4000, height=3000, focal=4000) for eye in EYES]
    there = Reference(moved(square(), scale, shift), cameras, TAU * scale).score(moved(mesh, scale, shift))
    here = reference.score(mesh)
    assert there.metrics["f1"] == pytest.approx(here.metrics["f1"], abs=2e-4)
    assert there.metrics["chamfer"] / scale == pytest.approx(here.metrics["chamfer"], rel=2e-4)
    np.testing.assert_allclose((there.points[0] - shift) / scale, here.points[0], atol=1e-6)


def test_scoring_again_is_identical(reference):
    mesh = joined(square(0.7), square(0.2, z=-0.3))
    first = vars(reference.score(mesh))
    np.testing.assert_equal(vars(reference.score(mesh)), first)
    np.testing.assert_equal(vars(Reference(square(), CAMERAS, TAU).score(mesh)), first)


def test_memory_does_not_grow_with_the_photos(quick):
    def peak(count, width):
        eyes = np.linspace(*EYES, count)
        cameras = [camera_at(eye, width=width, height=width * 2 // 3, focal=width) for eye in eyes]
        tracemalloc.start()
        Reference(square(), cameras, TAU).score(square())
        size = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return size

    peak(2, 60)  # imports Open3D
    assert peak(500, 6000) < 1.5 * peak(2, 60)


@pytest.mark.parametrize(("scale", "shift"), [(1000, 0), (100, 0), (0.001, (0, 0, 2)), (1, (5, 0, 0)), (-1, 0), (2, 0)])
def test_a_mesh_in_other_units_or_coordinates_is_an_error(reference, scale, shift):
    with pytest.raises(SurfelError, match=r"[Tt]he mesh is .*coordinates and units"):
        reference.score(moved(square(), scale, shift))


@pytest.mark.parametrize(("scale", "shift"), [(1000, 0), (100, 0), (0.001, 0), (0.001, (0, 0, 2)), (1, 5), (-1, 0)])
@pytest.mark.parametrize("tau_is_scaled", [False, True])
def test_a_reference_in_other_units_or_coordinates_is_an_error(quick, scale, shift, tau_is_scaled):
    with pytest.raises(SurfelError, match=r"reference.*units of the scene's cameras"):
        Reference(moved(square(), scale, shift), CAMERAS, TAU * abs(scale) ** tau_is_scaled)


@pytest.mark.parametrize("tau", [0, -1, np.nan, np.inf, TAU * 1000, TAU / 1000, 1e-300])
def test_an_absurd_tau_is_an_error(quick, tau):
    with pytest.raises(SurfelError, match=r"^tau "):
        Reference(square(), CAMERAS, tau)


def test_a_point_cloud_or_a_single_view_is_an_error(reference):
    cloud = replace(square(), faces=np.empty((0, 3), int))
    with pytest.raises(SurfelError, match="point cloud"):
        Reference(cloud, CAMERAS, TAU)
    with pytest.raises(SurfelError, match="mesh has no faces"):
        reference.score(cloud)
    with pytest.raises(SurfelError, match="at least 2 views"):
        Reference(square(), CAMERAS[:1], TAU)


@given(st.integers(0, 1000))
def test_clipping_keeps_the_area_that_samples_find_in_the_box(seed):
    random = np.random.default_rng(seed)
    surface = Surface(random.normal(size=(30, 3)), random.integers(30, size=(40, 3)))
    low, high = -random.uniform(0.2, 2, 3), random.uniform(0.2, 2, 3)
    points = surface.sample(20_000, random)
    inside = ((points > low) & (points < high)).all(axis=1)
    assert surface.clipped(low, high).area / surface.area == pytest.approx(inside.mean(), abs=0.015)
