"""The shapes and their ground truth, against closed forms."""

import numpy as np
import pytest
from scipy.io import loadmat
from scipy.sparse.csgraph import connected_components
from scipy.spatial import cKDTree

from surfel import ply
from surfel.demo import SCENES, objects
from surfel.demo.materials import plain
from surfel.demo.rig import surround
from surfel.demo.shapes import tube
from surfel.demo.solid import Solid
from surfel.demo.studio import Studio
from surfel.demo.truth import MM_PER_UNIT, ORIGIN_MM, sample_surface, write_truth

GREY = plain((0.3, 0.3, 0.3), gloss=0)


def capsule(radius=0.2, half_length=0.3):
    return tube((-half_length, 0, 0, radius), (half_length, 0, 0, radius))


def volume(shape):
    return (shape.area_vectors() * shape.vertices[shape.triangles[:, 0]]).sum() / 3


def test_a_tube_has_a_capsules_volume():
    assert volume(capsule()) == pytest.approx(np.pi * 0.2**2 * (0.6 + 4 / 3 * 0.2), rel=0.01)


@pytest.mark.parametrize("name", SCENES)
def test_an_object_is_one_solid_of_closed_parts(name):
    parts = getattr(objects, name)()
    overlaps = np.zeros((len(parts), len(parts)), bool)
    for row, (shape, _) in enumerate(parts):
        assert np.linalg.norm(shape.vertices, axis=1).max() < 0.8
        assert volume(shape) > 0
        starts, ends = shape.triangles.ravel(), np.roll(shape.triangles, 1, axis=1).ravel()
        assert (np.sort(starts << 32 | ends) == np.sort(ends << 32 | starts)).all()

        # A point is inside a closed part if a ray from it first meets a back face.
        solid, direction = Solid([(shape, GREY)]), np.array([0.36, 0.48, 0.8])
        rises = shape.area_vectors() @ direction > 0
        for column, (other, _) in enumerate(parts):
            overlaps[row, column] = rises[solid.cast(other.vertices[::3], direction)[1].triangles].sum() >= 5
    assert connected_components(overlaps, directed=False)[0] == 1


@pytest.mark.parametrize("name", SCENES)
def test_the_well_seen_surface_is_one_piece(name):
    """A part that joins the rest only out of sight would be lost to the mesher's cluster filter."""
    solid = Solid(getattr(objects, name)())
    samples = sample_surface(solid, 0.007)
    points, normals = (solid.interpolate(values, samples) for values in (solid.mesh.vertices, solid.vertex_normals))
    tree = cKDTree(points[solid.seen_from(surround(points, 36, 320, 240).centres, 6, points, normals)])
    _, pieces = connected_components(tree.sparse_distance_matrix(tree, 0.013, output_type="coo_matrix"))
    assert np.bincount(pieces).max() > 0.99 * tree.n


def test_samples_are_even():
    solid = Solid([(capsule(), GREY)])
    points, probes = (solid.interpolate(solid.mesh.vertices, sample_surface(solid, step)) for step in (0.0025, 0.0071))
    assert len(points) == pytest.approx(np.pi * 0.4 * (0.6 + 0.4) / 0.0025**2, rel=0.01)
    counts = cKDTree(points).query_ball_point(probes, 0.01, return_length=True)
    assert counts.std() < 0.5 * np.sqrt(counts.mean())  # chance gives the square root


def test_only_gloss_depends_on_the_view():
    for gloss in (0, 1):
        solid = Solid([(capsule(), plain((0.3, 0.3, 0.3), gloss))])
        studio, points = Studio(solid), sample_surface(solid, 0.02)
        first, second = (studio.colors(points, np.array(eye)).astype(int) for eye in ([0, 0, 2.7], [0, -2.5, 1]))
        change = np.abs(first - second).max()
        assert change > 50 if gloss else change == 0


@pytest.fixture(scope="module")
def capsule_truth(tmp_path_factory):
    """The truth of a capsule with a smaller one buried in it, in scene units."""
    folder = tmp_path_factory.mktemp("truth")
    solid = Solid([(capsule(), GREY), (capsule(radius=0.1), GREY)])
    write_truth(folder, solid, surround(solid.mesh.vertices, 24, 32, 24), spacing_mm=2)
    return folder


def test_truth_is_the_seen_outer_surface(capsule_truth):
    vertices = ply.read_vertices(capsule_truth / "points.ply")
    points_mm = np.column_stack([vertices[axis] for axis in "xyz"])
    points = (points_mm - ORIGIN_MM) / MM_PER_UNIT
    normals = (points - points.clip([-0.3, 0, 0], [0.3, 0, 0])) / 0.2
    np.testing.assert_allclose(np.linalg.norm(normals, axis=1), 1, atol=0.01)
    assert normals[:, 2].min() > -0.97
    assert (normals[:, 2] > 0).sum() == pytest.approx(np.pi * 0.2 * (0.6 + 0.4) / 0.01**2, rel=0.02)
    plane = loadmat(capsule_truth / "Plane.mat")["P"].ravel()
    assert (points_mm @ plane[:3] + plane[3] > 0).all()


@pytest.mark.parametrize(
    ("point", "observed"),
    [
        pytest.param((0, 0, 0.2), True, id="seen surface"),
        pytest.param((0, 0.29, 0), True, id="bulge"),
        pytest.param((0.6, 0.3, 0.3), True, id="floater"),
        pytest.param((0, 0, 0.17), True, id="dent"),
        pytest.param((0, 0, 0), False, id="core"),
        pytest.param((0, 0, -0.2), False, id="hidden surface"),
    ],
)
def test_observed_space(capsule_truth, point, observed):
    mask = loadmat(capsule_truth / "ObsMask.mat")
    cell = np.rint((np.array(point) * MM_PER_UNIT + ORIGIN_MM - mask["BB"][0]) / mask["Res"].item()).astype(int)
    assert mask["ObsMask"][tuple(cell)] == observed
