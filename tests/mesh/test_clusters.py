import numpy as np
import pytest

from surfel.mesh.clusters import largest_clusters
from surfel.mesh.mesh import Mesh
from tests.mesh.shapes import joined, sheet


@pytest.mark.parametrize(
    ("cells", "count", "kept"),
    [
        pytest.param([6, 8, 7], 50, [6, 8, 7], id="fewer than asked"),
        pytest.param([6, 8, 7], 2, [8, 7], id="the largest"),
        pytest.param([7, 6, 8, 7], 2, [7, 8, 7], id="ties survive"),
        pytest.param([4, 5], 2, [5], id="at least 50 faces"),
    ],
)
def test_which_pieces_are_kept(cells, count, kept):
    mesh = largest_clusters(joined(*map(sheet, cells)), count)
    np.testing.assert_equal(vars(mesh), vars(joined(*map(sheet, kept))))


def test_a_shared_vertex_does_not_join_pieces():
    both = joined(sheet(6), sheet(5))
    touching = Mesh(both.vertices, np.where(both.faces == 49, 0, both.faces), both.colors)
    assert len(largest_clusters(touching, 1).faces) == 72
