from dataclasses import replace

import numpy as np
import pytest
import torch

from surfel import Surfels, ply, render
from surfel.data.geometry import frame_around, project
from surfel.data.load import load_capture
from surfel.frame import SceneFrame
from tests.data.captures import RADIUS, input_points, look, on_ball
from tests.support import pinhole, random_scene, relative_error

pytestmark = pytest.mark.usefixtures("without_pycolmap")
RING = [np.array([np.cos(angle), np.sin(angle), 0]) for angle in np.linspace(0, 6, 12)]
AHEAD = np.array([0, 1, 0])
WALL = np.random.default_rng(0).uniform((-20, 7, -5), (120, 7, 5), (9000, 3))
# Each camera's place and target, and a surface about 7 away from each.
CAPTURES = {
    "orbit": ([(7.4 * way, 0) for way in RING], on_ball(900)),
    "forward": ([(0.05 * way, 0.05 * way + AHEAD) for way in RING], WALL),
    "walk": ([(np.array([x, 0, 0]), (x, 1, 0)) for x in range(100)], np.concatenate([WALL, WALL * (1, 4, 1)])),
    "room": ([(0.1 * way, way) for way in RING], 7.5 / RADIUS * on_ball(2000)),
}


@pytest.mark.parametrize("name", CAPTURES)
def test_the_surface_ends_up_about_two_and_a_half_away(name):
    rig, points = CAPTURES[name]
    cameras = [pinhole(64, 48, 60, world_to_camera=look(*placing)) for placing in rig]
    strays = 1e4 * on_ball(len(points) // 20)
    assert 7 * frame_around(cameras, np.concatenate([points, strays])).scale == pytest.approx(2.5, rel=0.1)


def test_a_render_is_the_same_in_both_coordinates():
    frame, (surfels, camera) = SceneFrame((3, -2, 5), 0.25), random_scene(0, distance=5)
    inside, outside = render(surfels, camera), render(frame.surfels_to_input(surfels), frame.camera_to_input(camera))
    assert relative_error(outside.color, inside.color) < 1e-3
    assert relative_error(outside.depth_sum, 4 * inside.depth_sum) < 1e-3


@pytest.mark.parametrize(("offset", "stored"), [(3, np.float32), (1e6, np.float64)])
def test_a_file_has_doubles_only_where_it_needs_them(tmp_path, offset, stored):
    frame, (surfels, _) = SceneFrame((offset, 0, 0), 2), random_scene(0)
    frame.surfels_to_input(surfels).save(tmp_path / "a.ply")
    row = ply.read_vertices(tmp_path / "a.ply").dtype
    assert (row["x"], row["opacity"]) == (stored, np.float32)
    back = frame.surfels_from_input(Surfels.load(tmp_path / "a.ply", torch.float64))
    torch.testing.assert_close(back.tensors(), surfels.tensors(), atol=2e-6, rtol=0)


@pytest.mark.parametrize("has_points", [True, False])
@pytest.mark.parametrize(("scale", "offset"), [(0.01, 0), (100, 0), (1, 1e6)])
def test_scale_and_position_leave_no_trace_inside(ball, tmp_path, scale, offset, has_points):
    ball = ball if has_points else replace(ball, points=np.empty((0, 3)))
    plain, moved = (
        load_capture(each.as_colmap(tmp_path / name)) for name, each in [("a", ball), ("b", ball.moved(scale, offset))]
    )
    torch.testing.assert_close(moved.points, plain.points, atol=1e-6, rtol=0)
    np.testing.assert_allclose(*([view.camera.flat for view in scene.views] for scene in (moved, plain)), atol=1e-7)


def test_a_random_start_lies_in_view_and_inside_the_masks(ball, tmp_path, caplog):
    scene = load_capture(ball.as_transforms(tmp_path))
    assert "pip install 'pycolmap" in caplog.text
    assert scene.frame.scale == pytest.approx(2.5 / 3, rel=0.02)
    assert sum(len(project(view.camera, scene.points.numpy())[0]) for view in scene.views) > 3 * len(scene.points)
    ball.save_photos(tmp_path / "masks", arrays=ball.masks)
    radii = np.linalg.norm(input_points(load_capture(tmp_path, is_object=True)), axis=1)
    assert len(radii) > 5000 and RADIUS < radii.max() < 1.4 * RADIUS


def test_cameras_close_together_do_not_shrink_the_extent(ball, tmp_path):
    outward = replace(ball, poses=np.stack([look(0.01 * way, way) for way in RING[::2]]), points=5 * on_ball(900))
    assert load_capture(outward.as_colmap(tmp_path)).extent == 1.25
