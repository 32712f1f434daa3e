import numpy as np
import open3d as o3d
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


@pytest.mark.parametrize(("batch", "key_bits"), [(7, 63), (500, 63), (500, 0), (10_000, 63)])
def test_pieces_are_those_that_open3d_finds_whatever_the_batches(monkeypatch, batch, key_bits):
    """The sheet is torn near the point of falling apart, and has fins, so that some edges have three faces."""
    monkeypatch.setattr("surfel.mesh.clusters.BATCH_FACES", batch)
    monkeypatch.setattr("surfel.mesh.clusters.KEY_BITS", key_bits)
    random, whole = np.random.default_rng(0), sheet(40)
    fins = np.column_stack([whole.faces[::9, :2], np.full(len(whole.faces[::9]), len(whole.vertices) - 1)])
    faces = random.permutation(np.vstack([whole.faces, fins])).astype(np.int32)
    torn = Mesh(whole.vertices, faces[: int(0.6 * len(faces))], whole.colors)
    theirs = o3d.geometry.TriangleMesh(
        o3d.utility.Vector3dVector(torn.vertices), o3d.utility.Vector3iVector(torn.faces)
    )
    labels, sizes, _ = map(np.array, theirs.cluster_connected_triangles())
    assert np.sort(sizes)[-4] >= 50
    expected = torn.with_faces(sizes[labels] >= np.sort(sizes)[-3])
    np.testing.assert_equal(vars(largest_clusters(torn, 3)), vars(expected))
