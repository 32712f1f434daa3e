import numpy as np
import pytest

from surfel.errors import SurfelError
from surfel.mesh.mesh import Mesh
from tests.mesh.shapes import sheet

HEADER = """ply
format {} 1.0
element vertex 4
property float x
property float y
property float z
element face 2
property uchar flags
property list uchar uint vertex_index
end_header
"""
TEXT = HEADER.format("ascii") + "0 0 0\n1 0 0\n0 1 0\n1 1 0\n7 3 0 1 2\n7 3 3 2 1\n"
VERTICES, FACES = [[0, 0, 0], [1, 0, 0], [0, 1, 0], [1, 1, 0]], [[0, 1, 2], [3, 2, 1]]
BIG_ENDIAN = b"".join(
    [HEADER.format("binary_big_endian").encode(), np.array(VERTICES, ">f4").tobytes()]
    + [b"\7\3" + np.array(face, ">u4").tobytes() for face in FACES]
)


def test_a_mesh_far_from_the_origin_round_trips_exactly(tmp_path):
    mesh = sheet(3, side=0.01, centre=(1e6, 0, 0))
    mesh.save(tmp_path / "mesh.ply")
    np.testing.assert_equal(vars(Mesh.load(tmp_path / "mesh.ply")), vars(mesh))


def test_open3d_reads_our_file(tmp_path):
    import open3d

    mesh = sheet(3)
    mesh.save(tmp_path / "mesh.ply")
    theirs = open3d.io.read_triangle_mesh(str(tmp_path / "mesh.ply"))
    np.testing.assert_array_equal(theirs.vertices, mesh.vertices)
    np.testing.assert_array_equal(theirs.triangles, mesh.faces)
    np.testing.assert_allclose(theirs.vertex_colors, mesh.colors / 255)


@pytest.mark.parametrize("content", [TEXT.encode(), TEXT.replace("\n", "\r\n").encode(), BIG_ENDIAN])
def test_other_writers_files_load(tmp_path, content):
    (tmp_path / "mesh.ply").write_bytes(content)
    mesh = Mesh.load(tmp_path / "mesh.ply")
    assert (mesh.vertices.tolist(), mesh.faces.tolist(), mesh.colors.shape) == (VERTICES, FACES, (4, 3))


def test_a_file_cut_anywhere_is_refused(tmp_path):
    path = tmp_path / "cut.ply"
    sheet(1).save(path)
    whole = path.read_bytes()
    for length in range(len(whole)):
        path.write_bytes(whole[:length])
        with pytest.raises(SurfelError, match=r"cut\.ply"):
            Mesh.load(path)


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("7 3 3 2 1\n", "", "the 2 faces.*holds 1"),
        ("3 3 2 1", "3 4 2 1", "outside its 4 vertices"),
        ("3 3 2 1", "4 3 2 1", "the 2 faces.*holds 1"),
        ("1 1 0", "1 nan 0", "not finite"),
        ("face 2", "face 0", "no faces"),
        ("face 2", "face 999999999999", "the 999999999999 faces.*holds 2"),
        ("uint vertex_index", "float vertex_index", "not integers"),
        ("float z", "list uchar float z", "z is not a number"),
    ],
)
def test_a_corrupt_file_is_refused(tmp_path, old, new, cause):
    (tmp_path / "bad.ply").write_text(TEXT.replace(old, new))
    with pytest.raises(SurfelError, match=rf"bad\.ply.*{cause}"):
        Mesh.load(tmp_path / "bad.ply")
