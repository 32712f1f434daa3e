import numpy as np
import pytest
from scipy.ndimage import distance_transform_edt

from surfel.metrics.culling import in_dilated, inside_silhouettes


@pytest.mark.parametrize("seed", range(5))
def test_the_lookup_is_that_of_the_whole_dilated_mask(seed):
    rng = np.random.default_rng(seed)
    mask = rng.random((120, 160)) < 2e-4
    mask[: rng.integers(1, 60), -rng.integers(1, 60) :] = True
    rows, columns = np.indices(mask.shape).reshape(2, -1)
    np.testing.assert_array_equal(in_dilated(mask, rows, columns), distance_transform_edt(~mask).ravel() <= 24)


def test_one_pixel_dilates_to_1793_and_none_to_none():
    mask = np.zeros((60, 60), bool)
    rows, columns = np.indices(mask.shape).reshape(2, -1)
    assert not in_dilated(mask, rows, columns).any()
    mask[30, 30] = True
    assert in_dilated(mask, rows, columns).sum() == 1793


@pytest.mark.parametrize(
    ("vertex", "kept"),
    [
        ((74.4, 50, 1), True),
        ((74.6, 50, 1), False),
        ((198.9, 50, 1), False),
        ((199, 50, 1), True),  # out of the image
        ((50, 0, 1), True),
        ((-150, -50, -1), False),  # behind the camera, which the protocol does not notice
        ((150, 50, 0), True),
    ],
)
def test_a_vertex_must_pass_every_view(vertex, kept):
    dot, full = np.zeros((100, 200), bool), np.ones((100, 200), bool)
    dot[50, 50] = True
    silhouettes = [(np.eye(3, 4), mask) for mask in (full, dot, full)]
    assert inside_silhouettes(np.array([vertex], float), silhouettes).tolist() == [kept]
