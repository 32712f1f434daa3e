import numpy as np
import pytest
import trimesh

from surfel.errors import SurfelError
from surfel.mesh.decimate import decimated
from surfel.mesh.mesh import Mesh

FAR = np.array([1e6, -2e6, 3e6])


def ball(radius, centre, subdivisions=2):
    sphere = trimesh.creation.icosphere(subdivisions)
    colors = (127.5 + 127.5 * sphere.vertices).astype(np.uint8)
    return Mesh(centre + radius * np.array(sphere.vertices), np.array(sphere.faces), np.array(colors))


@pytest.mark.parametrize("radius, centre", [(1, FAR), (1e-4, 0)])
def test_a_decimated_ball_is_still_that_ball(radius, centre):
    coarse = decimated(ball(radius, centre, 5), 500)
    points = (coarse.vertices - centre) / radius
    assert 480 <= len(coarse.faces) <= 500 and np.allclose(np.linalg.norm(points, axis=1), 1, atol=0.02)
    assert np.linalg.det(points[coarse.faces]).sum() / 6 == pytest.approx(4 / 3 * np.pi, rel=0.03)
    assert np.abs(coarse.colors - (127.5 + 127.5 * points)).mean() < 5


def sheet(side):
    """The unit square at z = 0."""
    y, x = np.mgrid[: side + 1, : side + 1].reshape(2, -1)
    first = np.flatnonzero((x < side) & (y < side))[:, None]
    faces = np.vstack([first + np.array([0, 1, side + 2]), first + np.array([0, side + 2, side + 1])])
    return Mesh(np.column_stack([x, y, 0 * x]) / side, faces)


def signed_areas(mesh):
    corners = mesh.vertices[mesh.faces]
    return np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0])[:, 2] / 2


def test_a_flat_sheet_keeps_its_outline_and_its_hole():
    mesh = sheet(60)
    mesh = mesh.with_faces(np.abs(mesh.vertices[mesh.faces].mean(axis=1)[:, :2] - 0.5).max(axis=1) > 0.25)
    coarse = decimated(mesh, 200)
    assert len(coarse.faces) <= 200 and not coarse.vertices[:, 2].any() and (signed_areas(coarse) > 0).all()
    assert signed_areas(coarse).sum() == pytest.approx(0.75, abs=1e-3)


def test_faces_with_no_area_do_no_harm_and_the_result_repeats():
    mesh = ball(1, 0, 4)
    vertices = mesh.vertices.copy()
    vertices[mesh.faces[::40, 0]] = vertices[mesh.faces[::40, 1]]
    first, second = (decimated(Mesh(vertices, mesh.faces, mesh.colors), 600) for _ in range(2))
    assert np.allclose(np.linalg.norm(first.vertices, axis=1), 1, atol=0.02)
    assert np.linalg.det(first.vertices[first.faces]).sum() / 6 == pytest.approx(4 / 3 * np.pi, rel=0.03)
    assert all(np.array_equal(vars(first)[name], values) for name, values in vars(second).items())


def test_a_mesh_with_no_area_is_refused():
    mesh = sheet(4)
    with pytest.raises(SurfelError, match="cannot be reduced"):
        decimated(Mesh(mesh.vertices * [1, 0, 0], mesh.faces), 4)
