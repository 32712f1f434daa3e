import numpy as np
import pytest
import trimesh
from PIL import Image, ImageOps
from PIL.ExifTags import GPS, IFD, Base
from scipy.spatial.transform import Rotation

from surfel.data.layout import open_capture
from surfel.data.photo import PosedPhoto
from surfel.data.tags import gps_up, held_poses
from surfel.data.up import up_direction

TILT = Rotation.from_rotvec([0.7, -1.9, 0.4])  # from the axes that the tests think in, where z is up
SHIFT = np.array([3e5, -2e5, 7])
NO_POINTS = np.empty((0, 3))


def poses_of(centres, headings, pitches, rolls=0, shake=0):
    """In degrees. At a heading of 0 a camera looks along +y, and a positive roll lowers its right side."""
    angles = np.column_stack([np.broadcast_to(each, len(centres)) for each in (headings, pitches, rolls)])
    angles = angles + np.random.default_rng(0).normal([0, -90, 0], shake, angles.shape)
    poses = np.tile(np.eye(4), (len(centres), 1, 1))
    poses[:, :3, :3] = (TILT * Rotation.from_euler("ZXZ", angles, degrees=True)).inv().as_matrix()
    poses[:, :3, 3] = -np.einsum("nij,nj->ni", poses[:, :3, :3], TILT.apply(centres) + SHIFT)
    return poses


def orbit(span, pitch, rolls=0, shake=0):
    """About the origin, from a heading of 0."""
    headings = np.linspace(-span / 2, span / 2, 24)
    forwards = Rotation.from_euler("ZX", [[heading, pitch] for heading in headings], degrees=True).apply([0, 1, 0])
    return poses_of(-3 * forwards, headings, pitch, rolls, shake)


def grid(legs, height=10):
    """Each leg runs along y."""
    return np.array([[3.0 * leg - 1.5 * (legs - 1), y, height] for leg in range(legs) for y in range(-5, 6, 2)])


def ground(slope=0, height=0):
    x, y = np.random.default_rng(1).uniform(-8, 8, (2, 2000))
    return np.column_stack([x, y, height + np.tan(np.radians(slope)) * y + 0.02 * np.sin(3 * x)])


def wall(distance):
    return ground(height=distance)[:, [0, 2, 1]]


def lean(up):
    return np.degrees(np.arccos(min(1, up @ TILT.apply([0, 0, 1]))))


def lean_of(poses, points=NO_POINTS):
    return lean(up_direction(poses, TILT.apply(points) + SHIFT))


@pytest.mark.parametrize("span, pitch", [(345, 0), (345, -70), (345, 30), (120, -45), (80, 0)])
def test_level_cameras_tell_up_by_themselves(span, pitch):
    assert lean_of(orbit(span, pitch)) < 1.5


@pytest.mark.parametrize("span", [345, 150])
@pytest.mark.parametrize("rolls", [90, -90, np.arange(24) % 3 // 2 * 90], ids=["left", "right", "some"])
def test_untagged_photos_on_their_side_stand_up(span, rolls):
    assert lean_of(orbit(span, -25, rolls, shake=2), ground(height=-1)) < 3


@pytest.mark.parametrize("slope", [0, 20])
@pytest.mark.parametrize(
    "legs, headings, pitch",
    [
        (4, [0], -90), (3, [0, 180], -90), (4, [0, 180], -90), (4, [0, 90, 180, 270], -90), (4, [37], -90),
        (1, [0], -90), (4, [0], -60), (4, [0], -45),
    ],
)  # fmt: skip
def test_a_drones_grid_is_level(legs, headings, pitch, slope):
    centres = grid(legs) + np.random.default_rng(2).normal(0, 0.05, (6 * legs, 3))
    assert lean_of(poses_of(centres, np.resize(headings, legs).repeat(6), pitch, shake=1), ground(slope)) < 3


@pytest.mark.parametrize(
    "heights, shake", [([0], 0), ([-0.2, 0, 0.2], 0), ([-0.6, 0.6], 6)], ids=["row", "forward-facing", "by hand"]
)
def test_a_wall_stays_a_wall(heights, shake):
    centres = np.array([[x, 0, z] for x in np.linspace(-2, 2, 12) for z in heights])
    assert lean_of(poses_of(centres, 0, 0, shake=shake), wall(3)) < 4


def test_a_floor_and_a_wall_correct_cameras_that_cannot_tell():
    poses = orbit(0, -40)
    assert lean_of(poses) > 10 and lean_of(poses, np.vstack([ground(height=-1), wall(1)])) < 3


def test_a_hillside_does_not_tilt_cameras_that_can():
    assert lean_of(orbit(345, -30, shake=1), ground(20)) < 3


def photos_of(folder, poses, orientation=1, places=None, upright=False):
    photos = []
    for index, pose in enumerate(poses):
        tags = Image.Exif()
        tags[Base.Orientation] = orientation
        if places is not None:
            # South, west and below the sea, so that every sign counts. At 60°, a degree east is half as long.
            east, north, height = places[index]
            tags[IFD.GPSInfo] = {
                GPS.GPSLatitudeRef: "S", GPS.GPSLatitude: (59, 59, 30 - north / 30.89),
                GPS.GPSLongitudeRef: "W", GPS.GPSLongitude: (70, 1, 30 - 2 * east / 30.89),
                GPS.GPSAltitudeRef: b"\x01", GPS.GPSAltitude: 300.0 - height,
            }  # fmt: skip
        Image.new("RGB", (8, 6)).save(file := folder / f"{index}.jpg", exif=tags)
        camera = {"pinhole": (9, 9, 4, 3), "camera_size": (8, 6), "world_to_camera": pose, "source": ""}
        photos.append(PosedPhoto(file.name, file, upright=upright, **camera))
    return photos


@pytest.mark.parametrize("orientation", range(1, 9))
def test_a_held_pose_has_the_top_that_pillow_shows(tmp_path, orientation):
    rows, columns = np.mgrid[:3, :3]
    stored = Image.fromarray(np.dstack([columns, rows, rows]).astype(np.uint8))
    stored.getexif()[Base.Orientation] = orientation
    below_the_middle = np.asarray(ImageOps.exif_transpose(stored))[2, 1, :2] - 1.0
    (pose,) = held_poses(photos_of(tmp_path, [np.eye(4)], orientation))
    assert np.array_equal(pose[1, :2], below_the_middle) and np.linalg.det(pose) == 1
    assert np.array_equal(held_poses(photos_of(tmp_path, [np.eye(4)], orientation, upright=True))[0], np.eye(4))


def test_gps_stands_a_facade_up_and_is_ignored_where_it_cannot_tell(tmp_path):
    centres = grid(4)[:, [0, 2, 1]]
    poses, noise = poses_of(centres, 180, 0), np.random.default_rng(3).normal(size=centres.shape)
    places = Rotation.from_euler("z", 1).apply(5 * centres)
    assert lean(gps_up(photos_of(tmp_path, poses, places=places + 0.3 * noise))) < 2
    for useless in (None, 0 * places, places / 20 + 3 * noise, places * [1, 1, 0]):
        assert gps_up(photos_of(tmp_path, poses, places=useless)) is None
    assert gps_up(photos_of(tmp_path, poses[:6], places=places[:6])) is None


@pytest.mark.parametrize("scene", ["fountain", "redkitchen"])
def test_real_floors_and_tables_are_level(shared, scene):
    """By the measured mesh, which the estimate does not see. The fountain's cameras alone are 22° off."""
    folder = shared / "data/measured" / scene
    capture, truth = open_capture(folder, None), trimesh.load(folder / "truth/mesh.ply", process=False)
    up = up_direction(held_poses(capture.photos), capture.points().positions)
    level = truth.face_normals @ up > np.cos(np.radians(35))
    floor = truth.area_faces[level] @ truth.face_normals[level]
    assert floor @ up > np.cos(np.radians(8)) * np.linalg.norm(floor)
