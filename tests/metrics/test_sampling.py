import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from surfel.errors import SurfelError
from surfel.metrics import sampling
from surfel.metrics.sampling import sample_triangles, thin

seeds = st.integers(0, 2**32 - 1)


def sample_by_loop(vertices, faces, spacing):
    points = list(vertices)
    for first, second, third in vertices[faces]:
        e1, e2 = second - first, third - first
        l1, l2, cross = np.linalg.norm([e1, e2, np.cross(e1, e2)], axis=1)
        if cross > 0:
            step = spacing * np.sqrt(l1 * l2 / cross)
            n1, n2 = int(l1 / step), int(l2 / step)
            lattice = [((i + 0.5) / n1, (j + 0.5) / n2) for i in range(n1) for j in range(n2)]
            points += [first + a * e1 + b * e2 for a, b in lattice if a + b < 1]
    return np.array(points)


def thin_by_loop(points, radius, turn):
    kept = np.ones(len(points), bool)
    for index in np.argsort(turn):
        if kept[index]:
            kept[np.linalg.norm(points - points[index], axis=1) <= radius] = False
            kept[index] = True
    return kept


@given(seeds, st.sampled_from([0.01, 0.3, 1.5]))
def test_samples_are_those_of_the_plain_loop(seed, size):
    rng = np.random.default_rng(seed)
    vertices, faces = size * rng.normal(size=(8, 3)), rng.integers(8, size=(20, 3))
    ours, plain = sample_triangles(vertices, faces, 0.2), sample_by_loop(vertices, faces, 0.2)
    direction = rng.normal(size=3)
    np.testing.assert_allclose(np.sort(ours @ direction), np.sort(plain @ direction), atol=1e-12)


@given(seeds, st.integers(1, 600), st.sampled_from([0.1, 1, 3]), st.sampled_from([7, 100, 1000]))
def test_thinning_is_the_plain_loop_whatever_the_slab_size(seed, count, size, slab):
    rng = np.random.default_rng(seed)
    points = rng.random((count, 3)) * rng.permutation([size, size / 2, 0.1])
    points = points[rng.integers(count, size=count)]  # with duplicates
    turn = rng.permutation(count)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(sampling, "SLAB_POINTS", slab)
        np.testing.assert_array_equal(thin(points, 0.2, turn), thin_by_loop(points, 0.2, turn))


def test_a_chain_taken_in_order_keeps_every_other_point():
    points = np.arange(41)[:, None] * np.array([0.15, 0, 0])
    assert np.flatnonzero(thin(points, 0.2, np.arange(41))).tolist() == list(range(0, 41, 2))


@pytest.mark.parametrize("size", [1e4, 1e30])
def test_a_mesh_far_too_large_is_refused(size):
    with pytest.raises(SurfelError, match=r"samples.*units"):
        sample_triangles(size * np.eye(3), np.array([[0, 1, 2]]), 0.2)


def test_a_mesh_far_too_small_is_refused():
    points = np.random.default_rng(0).random((100_000, 3)) * 0.1
    with pytest.raises(SurfelError, match=r"too dense.*units"):
        thin(points, 0.2, np.arange(len(points)))
