import struct

import numpy as np
import open3d
import pytest
import trimesh

from surfel.errors import SurfelError
from surfel.export.meshes import save_mesh
from surfel.export.texture import texture_of
from surfel.mesh.mesh import Mesh

# A house's front: a square, a triangle for a roof, and a pentagon beside them.
POINTS = [[0, 0, 0], [1, 0, 0], [1, 1, 0], [0, 1, 0], [0.5, 2, 0], [2, 0, 0], [3, 0.5, 0], [2, 1, 0]]
QUAD, ROOF, PENTAGON = [0, 1, 2, 3], [3, 2, 4], [1, 5, 6, 7, 2]
AREAS = {4: 1, 3: 0.5, 5: 1.5}


def ball():
    sphere = trimesh.creation.icosphere(2)
    return Mesh(
        sphere.vertices + np.array([3, -2, 5]), np.array(sphere.faces), (100 * sphere.vertices + 150).astype("u1")
    )


def assert_same_surface(read, mesh):
    assert len(read.vertices) == len(mesh.vertices)
    assert np.allclose(read.vertices[read.faces], mesh.vertices[mesh.faces], atol=1e-6, rtol=0)


def area(mesh):
    corners = mesh.vertices[mesh.faces]
    areas = np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0])[:, 2] / 2
    assert (areas > 0).all()
    return areas.sum()


@pytest.mark.parametrize("name", ["a.obj", "a.GLB"])
def test_our_exports_come_back_in_the_inputs_coordinates(tmp_path, name):
    mesh, up = ball(), np.array([0.6, 0, 0.8])
    save_mesh(mesh, tmp_path / name, up)
    assert_same_surface(read := Mesh.load(tmp_path / name), mesh)
    assert np.abs(read.colors - mesh.colors.astype(int)).max() <= 2
    save_mesh(mesh, tmp_path / name, up, texture_of(mesh, mesh, 64, None))
    assert_same_surface(Mesh.load(tmp_path / name), mesh)


@pytest.mark.parametrize("name", ["a.obj", "a.stl"])
def test_open3ds_files_are_read(tmp_path, name):
    mesh = ball()
    mesh.save(tmp_path / "a.ply")
    theirs = open3d.io.read_triangle_mesh(str(tmp_path / "a.ply")).compute_vertex_normals()
    open3d.io.write_triangle_mesh(str(tmp_path / name), theirs)
    read = Mesh.load(tmp_path / name)
    assert len(read.vertices) == len(mesh.vertices)
    assert np.allclose(read.vertices[read.faces], mesh.vertices[mesh.faces], rtol=1e-5)


def test_a_glbs_parts_are_where_its_nodes_put_them(tmp_path):
    scene = trimesh.Scene()
    scene.graph.update("parent", matrix=np.diag([2.0, 2, 2, 1]))
    for x in (0, 5):
        move = trimesh.transformations.translation_matrix([x, 0, 0])
        scene.add_geometry(trimesh.creation.box(), parent_node_name="parent", transform=move)
    scene.add_geometry(trimesh.PointCloud([[99, 99, 99]]))
    scene.export(tmp_path / "a.glb")
    read = Mesh.load(tmp_path / "a.glb")
    assert len(read.faces) == 24 and sorted(set(read.vertices[:, 0])) == [-1, 1, 9, 11]


@pytest.mark.parametrize("encoding", ["ascii", "binary_little_endian", "binary_big_endian"])
@pytest.mark.parametrize("polygons", [[ROOF], [QUAD, QUAD], [ROOF, QUAD, PENTAGON], [PENTAGON, ROOF, QUAD]], ids=len)
@pytest.mark.parametrize("textured", [False, True])
def test_a_plys_polygons_become_triangles(tmp_path, encoding, polygons, textured):
    header = [f"ply\nformat {encoding} 1.0\nelement camera 1\nproperty short focal\nelement vertex 8"]
    header += [f"property float {axis}" for axis in "xyz"]
    header += [f"element face {len(polygons)}\nproperty list uchar int vertex_indices"]
    header += ["property list uchar float texcoord\nproperty short texnumber"] * textured
    rows = [("h", [50]), *(("3f", point) for point in POINTS)]
    for polygon in polygons:
        sides = len(polygon)
        layout, values = (f"B{2 * sides}fh", [2 * sides, *[0.5] * 2 * sides, 0]) if textured else ("", [])
        rows.append((f"B{sides}i{layout}", [sides, *polygon, *values]))
    if encoding == "ascii":
        body = "".join(" ".join(map(str, values)) + "\n" for _, values in rows).encode()
    else:
        body = b"".join(struct.pack("<>"["big" in encoding] + layout, *values) for layout, values in rows)
    whole = "\n".join([*header, "end_header\n"]).encode() + body
    (tmp_path / "a.ply").write_bytes(whole)
    mesh = Mesh.load(tmp_path / "a.ply")
    assert mesh.vertices.tolist() == POINTS and area(mesh) == sum(AREAS[len(polygon)] for polygon in polygons)
    (tmp_path / "a.ply").write_bytes(whole[:-2])
    with pytest.raises(SurfelError, match="too short"):
        Mesh.load(tmp_path / "a.ply")


def test_an_obj_as_people_save_it(tmp_path):
    points = [f"v {x} {y} {z}" for x, y, z in POINTS]
    lines = [points[0], "mtllib missing.mtl", f"  {points[1]} # f 1 2 3", points[2].replace(" ", "\t"), points[3]]
    lines += ["vt 0 0", "vn 0 0 1", "o wall", "usemtl a", "f -4/-1/-1 -3/-1/-1 -2/-1/-1 -1/-1/-1", *points[4:]]
    lines += ["g roof", "usemtl b", "f 4//1 3//1 5//1", "l 1 2", "f 2 6 7 \\", "8 3"]
    (tmp_path / "a.obj").write_bytes("\r\n".join(lines).encode("utf-8-sig") + b"\r\n# caf\xe9")
    mesh = Mesh.load(tmp_path / "a.obj")
    assert mesh.vertices.tolist() == POINTS and area(mesh) == 3


TRIANGLE, DRACO = b"v 0 0 0\nv 1 0 0\nv 0 1 0\n", b'{"extensionsRequired": ["KHR_draco_mesh_compression"]}'


@pytest.mark.parametrize(
    "name, content, cause",
    [
        ("a.obj", TRIANGLE, "no faces"),
        ("a.obj", TRIANGLE + b"f 1 2 4", ""),
        ("a.obj", TRIANGLE + b"f 0 1 2", "outside"),
        ("a.obj", TRIANGLE + b"f -1 -2 -5", "outside"),
        ("a.obj", TRIANGLE + b"v 1 nan 0\nf 1 2 4", "not finite"),
        ("a.stl", bytes(80) + struct.pack("<I", 2) + bytes(60), "cut short"),
        ("a.glb", b"ply", "glTF"),
        ("a.glb", struct.pack("<4s3I4s", b"glTF", 2, 0, len(DRACO), b"JSON") + DRACO, "draco"),
        ("a.fbx", b"", "Save the mesh as"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_file_that_cannot_be_read_is_named(tmp_path, name, content, cause):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(SurfelError, match=f"{name}.*{cause}"):
        Mesh.load(tmp_path / name)
