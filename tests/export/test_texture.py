import io
from dataclasses import replace

import numpy as np
import pytest
import torch
import trimesh
from PIL import Image

from surfel.export import atlas
from surfel.export.meshes import save_mesh
from surfel.export.texture import texture_of
from surfel.mesh.mesh import Mesh
from surfel.scene import Scene, View
from tests.support import pinhole

GREEN, MAGENTA = (0, 200, 0), (255, 0, 255)


def pattern(points):
    """It differs along each axis, so no flip or swap goes unseen."""
    return 128 + 100 * np.sin(points * [7, 5, 3] + [0, 1, 2])


def square(half, z, x=0):
    """Two green faces, towards cameras at z = 0."""
    corners = np.array([[-1, -1, 0], [-1, 1, 0], [1, 1, 0], [1, -1, 0]]) * half + [x, 0, z]
    return Mesh(corners.astype(float), np.array([[0, 1, 2], [0, 2, 3]]), np.tile(np.uint8(GREEN), (4, 1)))


def photo(x, post=False):
    """Of the pattern on the plane z = 4, from (x, 0, 0), and perhaps of `square(0.15, 2)` in magenta before it."""
    pose = np.eye(4)
    pose[0, 3] = -x
    camera = pinhole(160, 120, 130, world_to_camera=pose)
    far, near = (camera.unproject(torch.full((120, 160), depth)).numpy() for depth in (4.0, 2.0))
    image = pattern(far).round().astype(np.uint8)
    image[post & (np.abs(near[..., :2]).max(axis=2) < 0.15)] = MAGENTA
    return View(str(x), camera, torch.from_numpy(image))


def scene_of(*views):
    return Scene(views, torch.zeros(1, 3), torch.zeros(1, 3, dtype=torch.uint8))


def sampled(file):
    """Points of the mesh and their colours, as trimesh reads them."""
    mesh = trimesh.load_mesh(file, process=False)
    material = mesh.visual.material
    image = material.baseColorTexture if file.suffix == ".glb" else material.image
    rng = np.random.default_rng(0)
    faces, weights = rng.choice(mesh.faces, 2000), rng.dirichlet([1, 1, 1], 2000)
    points, uv = (np.einsum("nk,nkd->nd", weights, values[faces]) for values in (mesh.vertices, mesh.visual.uv))
    columns, rows = (np.column_stack([uv[:, 0], 1 - uv[:, 1]]) * image.size).astype(int).T
    return points, np.asarray(image)[rows, columns].astype(float)


def baked(file, mesh, scene, others=()):
    """Away from the outline, where a pixel also holds some of the background."""
    save_mesh(mesh, file, texture=texture_of(mesh, mesh, 192, scene, others))
    points, colors = sampled(file)
    inner = np.abs(points[:, :2]).max(axis=1) < 0.9
    return points[inner], colors[inner]


@pytest.mark.parametrize("name", ["a.glb", "é #1.obj"])
def test_two_faces_carry_a_photos_pattern(tmp_path, name):
    (tmp_path / "é #1.jpg").write_text("mine")
    points, colors = baked(tmp_path / name, square(1, 4), scene_of(photo(-0.5), photo(0.5)))
    errors = np.abs(colors - pattern(points))
    assert errors.mean() < 2 and errors.max() < 12 and (tmp_path / "é #1.jpg").read_text() == "mine"


def test_a_photo_with_flare_hardly_counts(tmp_path):
    flared = replace(photo(0), image=photo(0).image // 2 + 127)
    away = replace(flared, camera=pinhole(160, 120, 130, world_to_camera=np.diag([-1.0, 1, -1, 1])))
    points, colors = baked(tmp_path / "a.glb", square(1, 4), scene_of(photo(-0.5), flared, away, photo(0.5)))
    assert np.abs(colors - pattern(points)).mean() < 3  # an even blend is 21 off


def test_what_hides_the_surface_is_not_painted_on_it(tmp_path):
    scene = scene_of(photo(-0.5, post=True), photo(0.5, post=True))
    points, colors = baked(tmp_path / "a.glb", square(1, 4), scene, [square(0.15, 2)])
    assert np.abs(colors - pattern(points)).max() < 12
    points, colors = baked(tmp_path / "a.glb", square(1, 4), scene)
    assert np.abs(colors - pattern(points)).max() > 80


def test_masked_pixels_change_no_bit_and_what_no_photo_shows_has_the_meshs_colour(tmp_path):
    plain, posted, mesh = photo(0), photo(0, post=True), square(1, 4)
    mask = (plain.image == posted.image).all(dim=2)
    first, second = (texture_of(mesh, mesh, 64, scene_of(replace(view, mask=mask))) for view in (plain, posted))
    assert first.jpeg == second.jpeg
    points, colors = baked(tmp_path / "a.glb", mesh, scene_of(replace(posted, mask=mask)))
    assert np.abs(colors - GREEN)[np.abs(points[:, :2]).max(axis=1) < 0.2].max() < 12


@pytest.mark.parametrize("radius, centre", [(1e-5, 0), (1, 1e7)])
def test_a_ball_in_pieces_takes_the_fine_meshs_colours_in_any_units(tmp_path, monkeypatch, radius, centre):
    monkeypatch.setattr(atlas, "_PIECE_FACES", 100)
    sphere, finer = trimesh.creation.icosphere(2), trimesh.creation.icosphere(5)
    faces = np.vstack([sphere.faces, [[0, 0, 1]]])  # the last has no area
    fine = Mesh(centre + radius * finer.vertices, finer.faces, pattern(finer.vertices).astype(np.uint8))
    mesh = Mesh(centre + radius * np.array(sphere.vertices), faces)
    save_mesh(mesh, tmp_path / "a.obj", texture=(texture := texture_of(mesh, fine, 256, None)))
    points, colors = sampled(tmp_path / "a.obj")
    errors = np.abs(colors - pattern((points - centre) / radius))
    assert errors.mean() < 6 and np.quantile(errors, 0.99) < 25
    assert Image.open(io.BytesIO(texture.jpeg)).size == (256, 256)


def test_nearer_parts_get_more_texels(monkeypatch):
    monkeypatch.setattr(atlas, "_PIECE_FACES", 2)
    near, far = square(1, 4), square(1, 12)
    mesh = Mesh(np.vstack([near.vertices, far.vertices]), np.vstack([near.faces, far.faces + 4]))
    unwrapped = atlas.unwrapped(mesh, 256, np.zeros((1, 3)))
    flat = unwrapped.uv[unwrapped.faces]
    areas = np.abs(np.linalg.det(flat[:, 1:] - flat[:, :1]))
    assert areas[0] / areas[2] == pytest.approx(9, rel=0.1)
