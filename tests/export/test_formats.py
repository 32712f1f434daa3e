import json
import struct

import av
import numpy as np
import open3d
import pytest
import torch
import trimesh

from surfel import Gaussians, Surfels, render
from surfel.export.meshes import save_mesh
from surfel.export.splats import save_splats
from surfel.export.video import save_video
from surfel.mesh.mesh import Mesh
from tests.support import disks, pinhole, random_scene

FAR = np.array([1e6, -2e6, 3e6])


def ball(radius, centre, subdivisions=2):
    sphere = trimesh.creation.icosphere(subdivisions)
    colors = (127.5 + 127.5 * sphere.vertices).astype(np.uint8)
    return Mesh(centre + radius * np.array(sphere.vertices), np.array(sphere.faces), np.array(colors))


@pytest.mark.parametrize("up", [(0, 1, 0), (0, -1, 0), (0.6, 0, 0.8)])
def test_a_far_glb_keeps_its_detail_and_its_colours_and_stands_upright(tmp_path, up):
    """Read as glTF's specification says, in doubles."""
    mesh = ball(0.01, FAR)
    save_mesh(mesh, tmp_path / "a.glb", np.array(up, float))
    data = (tmp_path / "a.glb").read_bytes()
    (length,) = struct.unpack_from("<I", data, 12)
    tree = json.loads(data[20 : 20 + length])
    (primitive,) = tree["meshes"][0]["primitives"]

    def read(name):
        accessor = tree["accessors"][primitive["attributes"][name]]
        assert (accessor["componentType"], accessor["type"]) == (5126, "VEC3")
        start = 28 + length + tree["bufferViews"][accessor["bufferView"]]["byteOffset"]
        return np.frombuffer(data, "<f4", 3 * accessor["count"], start).reshape(-1, 3)

    nodes = {node["name"]: node for node in tree["nodes"]}
    assert [tree["nodes"][child] for child in nodes["upright"]["children"]] == [nodes["mesh"]]
    turn, move = (np.reshape(nodes[name].get("matrix", np.eye(4)), (4, 4)).T for name in ("upright", "mesh"))
    assert np.abs(read("POSITION") @ move[:3, :3].T + move[:3, 3] - mesh.vertices).max() < 1e-8
    assert np.allclose(turn @ [*up, 1], [0, 1, 0, 1]) and np.linalg.det(turn) == pytest.approx(1)
    linear = read("COLOR_0")
    encoded = np.where(linear < 0.0031308, 12.92 * linear, 1.055 * linear ** (1 / 2.4) - 0.055)
    assert np.array_equal((255 * encoded).round(), mesh.colors)
    assert tree["materials"][primitive["material"]]["pbrMetallicRoughness"]["metallicFactor"] == 0


@pytest.mark.parametrize("radius, centre", [(1, FAR), (1e-6, 0)])
def test_obj_and_ply_are_exact_in_any_units(tmp_path, radius, centre):
    mesh = ball(radius, centre)
    for name in ("a.obj", "a.ply"):
        save_mesh(mesh, tmp_path / name, np.array([1.0, 0, 0]))
    lines = [line.split() for line in (tmp_path / "a.obj").read_text().splitlines() if line]
    vertices, faces = (np.array([words[1:] for words in lines if words[0] == kind], float) for kind in "vf")
    assert np.abs(vertices[:, :3] - mesh.vertices).max() < 1e-6 * radius and np.array_equal(faces - 1, mesh.faces)
    assert np.array_equal((255 * vertices[:, 3:]).round(), mesh.colors)
    read = open3d.io.read_triangle_mesh(str(tmp_path / "a.ply"))
    assert np.array_equal(read.vertices, mesh.vertices) and np.allclose(read.vertex_colors, mesh.colors / 255)


def table_of(file):
    return trimesh.load(file).metadata["_ply_raw"]["vertex"]["data"]


def test_splats_have_the_layout_of_3dgs_with_a_tiny_third_scale(tmp_path):
    surfels, _ = random_scene(0)
    surfels.save(tmp_path / "own.ply")
    assert save_splats(tmp_path / "own.ply", tmp_path / "splats.ply") == len(surfels)
    own, splats = table_of(tmp_path / "own.ply"), table_of(tmp_path / "splats.ply")
    numbered = {"f_dc": 3, "f_rest": 45, "scale": 3, "rot": 4}
    dc, rest, scales, quats = ([f"{name}_{index}" for index in range(count)] for name, count in numbered.items())
    same = ["x", "y", "z", "nx", "ny", "nz", *dc, *rest, "opacity"]
    assert splats.dtype == np.dtype([(name, "<f4") for name in [*same, *scales, *quats]])
    assert all(np.array_equal(splats[name], own[name]) for name in [*same, *scales[:2]])
    assert (splats["scale_2"] < np.minimum(own["scale_0"], own["scale_1"]) - np.log(1000)).all()
    assert np.allclose(splats[quats].tolist(), torch.nn.functional.normalize(surfels.quats), atol=1e-6)

    save_splats(tmp_path / "splats.ply", tmp_path / "again.ply")  # three scales already, as recipe=3dgs has
    assert np.array_equal(table_of(tmp_path / "again.ply")[scales], splats[scales])


def test_a_splat_drawn_as_a_3d_gaussian_looks_like_its_surfel(tmp_path):
    surfel, camera = disks([0, 0, 20], [1.5, 0.6], 0.9, [2, 0.7, 0.5, 0.6], [1, 0.5, 0.2]), pinhole(64, 64, 150)
    surfel.save(tmp_path / "own.ply")
    save_splats(tmp_path / "own.ply", tmp_path / "splats.ply")
    splat = Surfels.load(tmp_path / "splats.ply")
    assert isinstance(splat, Gaussians)
    assert (render(splat, camera).color - render(surfel, camera).color).abs().max() < 0.06


def test_far_splats_are_float32_about_an_origin_that_their_header_gives(tmp_path, caplog):
    near, _ = random_scene(0)
    means = near.means.double() + torch.from_numpy(FAR)
    Surfels(**near.tensors() | {"means": means}).save(tmp_path / "own.ply")
    save_splats(tmp_path / "own.ply", tmp_path / "splats.ply")
    origin = (tmp_path / "splats.ply").read_bytes().partition(b"comment origin ")[2].partition(b"\n")[0].decode()
    points = table_of(tmp_path / "splats.ply")[["x", "y", "z"]]
    assert points.dtype["x"] == "<f4" and origin in caplog.text
    assert np.abs(np.array(points.tolist()) + np.array(origin.split(), float) - means.numpy()).max() < 1e-6


def test_a_video_is_what_browsers_play_in_the_colours_of_bt709(tmp_path):
    save_video([np.full((32, 48, 3), (255, 0, 0), np.uint8)] * 3, tmp_path / "a.mp4", 48, 32)
    data = (tmp_path / "a.mp4").read_bytes()
    assert data.index(b"moov") < data.index(b"avcC") < data.index(b"mdat")
    with av.open(tmp_path / "a.mp4") as video:
        frames = list(video.decode(video=0))
    assert [(frame.format.name, frame.colorspace) for frame in frames] == [("yuv420p", 1)] * 3
    assert frames[0].to_ndarray()[0, 0] == pytest.approx(16 + 219 * 0.2126, abs=2)
    assert [frame.time for frame in frames] == pytest.approx([0, 1 / 30, 2 / 30])


def test_an_interrupted_video_leaves_the_earlier_one(tmp_path):
    def pictures():
        yield from [np.zeros((32, 48, 3), np.uint8)] * 60
        raise KeyboardInterrupt

    (tmp_path / "a.mp4").write_text("earlier")
    with pytest.raises(KeyboardInterrupt):
        save_video(pictures(), tmp_path / "a.mp4", 48, 32)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["earlier"]
