import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from surfel import Camera, Gaussians, SurfelError, Surfels, ply, render
from surfel.surfels import rotation_matrices
from tests.support import random_scene


def body(path):
    return path.read_bytes().partition(b"end_header\n")[2]


@given(count=st.integers(0, 40))
def test_a_ply_round_trips_exactly(tmp_path, count):
    surfels, _ = random_scene(count, count)
    surfels.save(tmp_path / "é x.ply")
    assert all(map(torch.equal, surfels.tensors().values(), Surfels.load(tmp_path / "é x.ply").tensors().values()))


def test_the_release_s_file_is_rewritten_byte_for_byte(shared, tmp_path):
    theirs = shared / "release/scan901/surfels.ply"
    Surfels.load(theirs).save(tmp_path / "ours.ply")
    assert body(tmp_path / "ours.ply") == body(theirs)
    assert ply.read_vertices(tmp_path / "ours.ply").dtype == ply.read_vertices(theirs).dtype


@pytest.mark.parametrize("encoding", ["ascii", "binary_big_endian"])
def test_a_degree_1_file_in_another_order_and_encoding(tmp_path, encoding):
    names = ["opacity", "x", "y", "z", "scale_0", "scale_1"]
    names += [f"{group}_{index}" for group, count in [("rot", 4), ("f_dc", 3), ("f_rest", 9)] for index in range(count)]
    header = ["ply", f"format {encoding} 1.0", "element vertex 1", *(f"property double {name}" for name in names)]
    row = " ".join(map(str, range(22))).encode() if encoding == "ascii" else np.arange(22).astype(">f8").tobytes()
    (tmp_path / "a.ply").write_bytes("\r\n".join([*header, "end_header", ""]).encode() + row)
    surfels = Surfels.load(tmp_path / "a.ply")
    assert surfels.means.tolist() == [[1, 2, 3]] and surfels.quats.tolist() == [[6, 7, 8, 9]]
    assert surfels.sh[0, :5].tolist() == [[10, 11, 12], [13, 16, 19], [14, 17, 20], [15, 18, 21], [0, 0, 0]]


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda data: data[:-1], "too short for the 60 vertices"),
        (lambda data: data.replace(b"vertex 60", b"vertex 1000000000"), "too short"),
        (lambda data: data[:100], "header does not end"),
        (lambda data: b"", "does not start"),
        (lambda data: data.replace(b"float rot_3", b"float rot_x"), "lacks the vertex property rot_3"),
        (lambda data: data.replace(b"float nx", b"object nx"), "not a valid PLY"),
        (lambda data: data.replace(b"float f_rest_44", b"float other"), "44 f_rest"),
        (lambda data: data[:-4] + np.float32("nan").tobytes(), "not finite"),
    ],
)
def test_a_damaged_file_is_named(tmp_path, damage, message):
    path = tmp_path / "model.ply"
    random_scene(0)[0].save(path)
    path.write_bytes(damage(path.read_bytes()))
    with pytest.raises(SurfelError, match=rf"model\.ply.*{message}"):
        Surfels.load(path)


@pytest.mark.parametrize("kind", [Surfels, Gaussians])
def test_a_size_of_0_and_opacities_of_0_and_1_are_read_and_drawn(tmp_path, kind):
    surfels, camera = random_scene(0)
    limits = {"log_scales": surfels.log_scales[:, [0, 1, 0][: kind.SCALES]], "opacity_logits": surfels.opacity_logits}

    def drawn(least_scale, most_logit):
        limits["log_scales"][:20, -1], limits["log_scales"][20:25] = least_scale, least_scale
        limits["opacity_logits"][10:30], limits["opacity_logits"][30:40] = most_logit, -most_logit
        kind(**surfels.tensors() | limits).save(tmp_path / "a.ply")
        return render(Surfels.load(tmp_path / "a.ply"), camera)

    infinite, finite = drawn(-np.inf, np.inf), drawn(-14, 12)
    assert torch.allclose(infinite.color, finite.color, atol=1e-3) and infinite.depth_sum.isfinite().all()
    for scale, logit in [(np.inf, 0), (0, np.nan)]:
        with pytest.raises(SurfelError, match="not finite"):
            drawn(scale, logit)


@pytest.mark.parametrize("name, kind", [("a b.compressed.ply", "SuperSplat"), ("a.SPZ", "SPZ"), ("a.sog", "sog")])
def test_packed_splats_are_named_with_their_converter(tmp_path, name, kind):
    header = "ply\nformat binary_little_endian 1.0\nelement chunk 0\nproperty float min_x\nelement vertex 0\n"
    (tmp_path / name).write_text(header + "property uint packed_position\nend_header\n")
    with pytest.raises(SurfelError, match=rf"{kind}.*splat-transform '?{tmp_path}"):
        Surfels.load(tmp_path / name)


def test_shapes_are_checked():
    tensors = random_scene(0)[0].tensors()
    with pytest.raises(SurfelError, match=r"log_scales has shape \(60, 3\); expected \(60, 2\)"):
        Surfels(**{**tensors, "log_scales": tensors["means"]})


def test_rotations_match_scipy():
    quats = random_scene(0)[0].quats.double()
    assert np.allclose(rotation_matrices(quats), Rotation.from_quat(quats.numpy(), scalar_first=True).as_matrix())


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"intrinsics": [[9, 1, 4], [0, 9, 4], [0, 0, 1]]}, "intrinsics must be"),
        ({"world_to_camera": np.diag([2, 2, 2, 1])}, "rotation and a translation"),
        ({"world_to_camera": np.diag([1, 1, -1, 1])}, "rotation and a translation"),
        ({"world_to_camera": np.eye(3)}, "4x4"),
        ({"world_to_camera": torch.eye(4, requires_grad=True)}, "Detach"),
        ({"width": 0}, "1 to 16384"),
    ],
)
def test_a_camera_that_the_kernels_would_misread_is_refused(change, message):
    good = {"intrinsics": [[9, 0, 4], [0, 9, 4], [0, 0, 1]], "world_to_camera": np.eye(4), "width": 8, "height": 8}
    with pytest.raises(SurfelError, match=message):
        Camera(**good | change)


def test_3d_gaussians_have_3dgs_s_file(tmp_path):
    tensors = random_scene(0)[0].tensors()
    Gaussians(**tensors | {"log_scales": tensors["means"]}).save(tmp_path / "a.ply")
    assert ply.read_vertices(tmp_path / "a.ply").dtype.names[54:59] == (
        "opacity",
        "scale_0",
        "scale_1",
        "scale_2",
        "rot_0",
    )
    loaded = Surfels.load(tmp_path / "a.ply")
    assert isinstance(loaded, Gaussians) and torch.equal(loaded.log_scales, tensors["means"])
