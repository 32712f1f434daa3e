import numpy as np
import pytest

from surfel.mesh.mesh import Mesh
from surfel.mesh.weld import weld

VALUES = np.array([-1e9, -2.5, -1e-30, -0.0, 0.0, 1e-30, 1, np.nextafter(np.float32(1), 2)], np.float32)


@pytest.mark.parametrize("counts", [[40], [300, 0, 5, 300]])
def test_welding_leaves_each_vertex_and_each_proper_face_once_and_in_order(counts):
    random = np.random.default_rng(0)
    meshes = [
        Mesh(
            random.choice(VALUES, (count, 3)),
            random.integers(max(count // 10, 1), size=(20 * count, 3), dtype=np.int32),
            random.integers(256, size=(count, 3), dtype=np.uint8),
        )
        for count in counts
    ]
    colors = {}
    for mesh in meshes:
        for point, color in zip(map(tuple, mesh.vertices.tolist()), mesh.colors, strict=True):
            colors[point] = np.minimum(colors.get(point, color), color)
    points = sorted(colors, key=lambda point: point[::-1])
    index = {point: number for number, point in enumerate(points)}
    faces = {
        tuple(index[tuple(point)] for point in face) for mesh in meshes for face in mesh.vertices[mesh.faces].tolist()
    }

    welded = weld(meshes)
    np.testing.assert_array_equal(welded.vertices, points)
    np.testing.assert_array_equal(welded.colors, [colors[point] for point in points])
    proper = [face for face in faces if len(set(face)) == 3]
    np.testing.assert_array_equal(welded.faces, sorted(proper, key=lambda face: face[::-1]))
