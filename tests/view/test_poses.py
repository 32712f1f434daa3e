import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from surfel.data.up import turned
from surfel.view.poses import turntable

TILT = Rotation.from_rotvec([0.7, -1.9, 0.4])  # from the axes that the tests think in, where z is up
SHIFT = np.array([3.0, -2, 7])


def poses_of(centres, forwards, right=None):
    forwards = np.broadcast_to(forwards, centres.shape)
    rights = np.cross(forwards, [0, 0, 1]) if right is None else np.broadcast_to(right, centres.shape)
    axes = np.stack([rights, np.cross(forwards, rights), forwards], axis=1)
    poses = np.tile(np.eye(4), (len(centres), 1, 1))
    poses[:, :3, :3] = axes / np.linalg.norm(axes, axis=2, keepdims=True) @ TILT.as_matrix().T
    poses[:, :3, 3] = -np.einsum("nij,nj->ni", poses[:, :3, :3], TILT.apply(centres) + SHIFT)
    return poses


def ring(first, last, height):
    angles = np.radians(np.linspace(first, last, 15))
    return np.column_stack([3 * np.cos(angles), 3 * np.sin(angles), np.full(15, height)])


def flown(poses, kind):
    """The path's centres and directions, which must be smooth all the way round."""
    found, path = turntable(poses, TILT.apply([0, 0, 1]), 4, 120)
    to_world = np.linalg.inv(path)
    rights, forwards = (TILT.inv().apply(to_world[:, :3, axis]) for axis in (0, 2))
    centres = TILT.inv().apply(to_world[:, :3, 3] - SHIFT)
    assert found == kind and np.allclose(np.linalg.det(path), 1)
    for values in (centres, rights, forwards):
        assert np.abs(np.roll(values, 1, axis=0) - 2 * values + np.roll(values, -1, axis=0)).max() < 0.02
    return centres, rights, forwards


@pytest.mark.parametrize("turns", [0, 1, np.arange(15)], ids=["upright", "sideways", "mixed"])
def test_an_orbit_is_flown_all_the_way_round(turns):
    seen = ring(0, 336, 2)
    centres, rights, forwards = flown(turned(poses_of(seen, -seen), turns), "orbit")
    assert np.allclose(centres[:, 2], 2) and np.allclose(np.hypot(*centres[:, :2].T), 3)
    assert np.allclose(forwards, -centres / np.sqrt(13)) and np.allclose(centres.mean(axis=0), [0, 0, 2], atol=1e-6)
    assert np.allclose(np.cross(forwards, rights)[:, 2], -3 / np.sqrt(13))


@pytest.mark.parametrize("middle", [0, 100, 180])
def test_an_arc_stays_on_the_side_that_was_seen(middle):
    seen = np.roll(ring(middle - 50, middle + 50, 1), 4, axis=0)
    centres, _, _ = flown(poses_of(seen, -seen), "arc")
    angles = np.angle((centres[:, 0] + 1j * centres[:, 1]) * np.exp(-1j * np.radians(middle)), deg=True)
    assert -50 < angles.min() < -40 and 40 < angles.max() < 50


def test_a_room_is_panned_facing_outward():
    seen = ring(0, 336, 0)
    centres, _, forwards = flown(poses_of(seen, seen), "orbit")
    assert np.allclose(centres, 3 * forwards)


@pytest.mark.parametrize("forward, across", [((0, 1, 0), (0, 0, 1)), ((0, 0, -1), (0, 1, 0))], ids=["ahead", "down"])
def test_cameras_that_face_one_way_get_a_loop_among_them(forward, across):
    seen = np.array([x * np.array([1, 0, 0]) + y * np.array(across) for x in (-0.6, 0, 0.6) for y in (-0.2, 0.2)])
    centres, rights, forwards = flown(poses_of(seen, forward, (1, 0, 0)), "loop")
    assert np.allclose(np.abs(centres).max(axis=0), np.abs(seen).max(axis=0)) and (rights[:, 0] > 0.98).all()
    assert np.allclose(np.cross(forwards, 4 * np.array(forward) - centres), 0)
