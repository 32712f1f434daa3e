"""The simulated captures, with few views: their files against each other, and light and noise against closed forms."""

from dataclasses import replace

import numpy as np
import pytest
from PIL import Image
from scipy.ndimage import map_coordinates

from surfel import SurfelError, configure
from surfel.data.layout import open_capture
from surfel.demo import CAPTURES, places
from surfel.demo.lighting import Lamp, Lights, LitSolid
from surfel.demo.materials import paint
from surfel.demo.sensor import expose
from surfel.demo.shapes import box
from surfel.demo.simulate import write_capture
from surfel.demo.solid import Solid
from surfel.mesh.mesh import Mesh
from surfel.metrics.surface import Surface
from surfel.plugins.data.simulated import Benchmark


def with_views(place, views):
    return replace(place, rig=replace(place.rig, world_to_cameras=place.rig.world_to_cameras[views]))


@pytest.fixture(scope="module")
def parts(tmp_path_factory):
    """The data part of each capture, which asking for its threshold has generated."""
    root, found = tmp_path_factory.mktemp("captures"), {}
    with pytest.MonkeyPatch.context() as patch:
        for name in CAPTURES:
            place = with_views(getattr(places, name)(), [13, 16, 18, 21])
            patch.setattr(places, name, lambda place=place: place)
            found[name] = Benchmark(configure("data=simulated", f"data.root={root}", f"data.scene={name}").data)
            assert found[name].threshold == place.tau
    return found


def truth_of(part):
    mesh = Mesh.load(part.folder / "truth/mesh.ply")
    return Surface(mesh.vertices, mesh.faces)


def pixel_rays(photo):
    """The camera's centre, and the rays of its pixels, (H, W, 3), which advance by one unit of depth."""
    (fx, fy, cx, cy), (width, height) = photo.camera.pinhole, photo.size
    x, y = np.meshgrid((np.arange(width) + 0.5 - cx) / fx, (np.arange(height) + 0.5 - cy) / fy)
    return photo.camera.centre.numpy(), np.dstack([x, y, np.ones_like(x)]) @ photo.world_to_camera[:3, :3]


def brightness_at(photo, points):
    """The logarithm, in which an exposure is an offset. It is NaN outside the photo."""
    x, y, z = (
        photo.camera.intrinsics.numpy() @ (points @ photo.world_to_camera[:3, :3].T + photo.world_to_camera[:3, 3]).T
    )
    grey = np.log(np.asarray(Image.open(photo.file)).mean(axis=2))
    return map_coordinates(grey, [y / z - 0.5, x / z - 0.5], order=1, cval=np.nan)


@pytest.mark.parametrize("name", CAPTURES)
def test_photos_agree_best_on_the_truth(parts, name):
    part = parts[name]
    first, second = part.capture.photos[0], part.capture.photos[3]
    eye, rays = pixel_rays(first)
    rays = rays[::2, ::2].reshape(-1, 3)
    depths = truth_of(part).first_hits(eye, rays)
    rays, depths = rays[np.isfinite(depths)], depths[np.isfinite(depths)]

    def disagreement(offset):
        points = eye + rays * (depths + offset)[:, None]
        change = brightness_at(first, points) - brightness_at(second, points)
        return np.nanmedian(np.abs(change - np.nanmedian(change)))

    assert 1.3 < part.threshold / (np.median(depths) / first.camera.pinhole[0]) < 3
    errors = [disagreement(share * part.threshold) for share in (-2, -0.25, 0, 0.25, 2)]
    assert np.argmin(errors) == 2


@pytest.mark.parametrize("name", CAPTURES)
def test_starting_points_are_noisy_with_a_few_strays(parts, name):
    part = parts[name]
    errors = truth_of(part).distances(part.capture.points().positions) / part.threshold
    assert len(errors) > 300
    assert 0.05 < np.median(errors) < 0.5
    assert 0 < (errors > 3).mean() < 0.03


def test_bare_walls_show_only_noise_and_get_no_points(parts):
    part = parts["room"]

    def on_the_shell(points):
        return (np.minimum(points, places.ROOM - points)[..., :2].min(axis=-1) < 0.01) | (points[..., 2] > 2.49)

    photo = part.capture.photos[0]
    eye, rays = pixel_rays(photo)
    bare = on_the_shell(eye + rays * truth_of(part).first_hits(eye, rays.reshape(-1, 3)).reshape(240, 320, 1))
    assert bare.mean() > 0.3
    assert on_the_shell(part.capture.points().positions).mean() < 0.05

    def roughness(size):
        """The usual second difference between blocks of this size, which smooth shading hardly adds to."""
        blocks = (240 // size, size, 320 // size, size)
        means = np.asarray(Image.open(photo.file)).reshape(*blocks, 3).mean(axis=(1, 3, 4))
        whole = bare.reshape(blocks).all(axis=(1, 3))
        return np.median(np.abs(np.diff(means, 2))[whole[:, :-2] & whole[:, 2:]])

    # White noise falls with the block's side, and any texture falls more slowly.
    assert roughness(4) == pytest.approx(roughness(1) / 4, rel=0.25)


def test_the_background_is_far_and_is_not_scored(parts):
    place, part = places.bust(), parts["bust"]
    everything = Solid(place.subject + place.background).mesh
    whole, truth = Surface(everything.vertices, everything.triangles), truth_of(part)
    for photo in part.capture.photos:
        eye, rays = pixel_rays(photo)
        rays = rays[::4, ::4].reshape(-1, 3)
        depths, behind = whole.first_hits(eye, rays), np.isinf(truth.first_hits(eye, rays))
        assert 0.4 < behind.mean() < 0.8
        assert 5 < np.median(depths[behind]) / np.median(depths[~behind]) < 20

    on_background = eye + rays[behind] * depths[behind, None]
    on_bust = eye + rays[~behind] * depths[~behind, None]
    assert np.isnan(part.distances(on_background)).all()
    assert np.nanmax(part.distances(on_bust)) < 0.01 * part.threshold


def test_a_capture_is_the_same_every_time(tmp_path):
    room = with_views(places.room(), [0, 1, 2])
    small = replace(room, subject=[(box((0, 0, 0), places.ROOM, 1).flipped(), places.TEAK)], rig=room.rig.resized(64))
    for folder in "ab":
        write_capture(tmp_path / folder, small)
    assert len(open_capture(tmp_path / "a", None, True).points().positions) > 0
    for path in (tmp_path / "a").rglob("*.*"):
        assert path.read_bytes() == (tmp_path / "b" / path.relative_to(tmp_path / "a")).read_bytes(), path.name


def test_it_is_trained_as_a_folder_is(tmp_path):
    ours = configure("data=simulated", f"data.root={tmp_path}", "data.scene=teapot")
    as_folder = replace(ours, data=replace(ours.data, kind="folder", scenes=()))
    assert as_folder == configure("data=folder", f"data.root={tmp_path}", "data.scene=teapot")
    assert Benchmark(ours.data).scenes() == list(CAPTURES)
    with pytest.raises(SurfelError, match=r"'teapot'\. Choose from bust, room"):
        Benchmark(ours.data).prepare(dry_run=True)


def test_a_lamp_falls_off_and_casts_a_shadow_and_a_highlight():
    floor = box((-2, -2, -1), (2, 2, 0), edge=0.1), paint((0.5, 0.5, 0.5), gloss=1, shininess=400)
    shade = box((-0.7, -0.2, 0.9), (-0.3, 0.2, 1), edge=1), paint((0.5, 0.5, 0.5))
    solid = Solid([floor, shade])
    lit = LitSolid(solid, Lights((Lamp((0, 0, 2), (1, 1, 1), 0.05, half_distance=3),), ambient=0.1, ambient_reach=0.5))
    spots = np.array([[1, 0, 0], [-1, 0, 0]])
    _, points = solid.cast(spots + np.array([0, 0, 0.1]), np.array([0, 0, -1]))
    direct = 2 / 5**0.5 / (1 + 5 / 9)
    aside, mirrored = (lit.radiance(points, np.array(eye))[:, 0] for eye in ([0, 3, 1], [2, 0, 2]))
    assert aside == pytest.approx([0.5 * (0.1 + direct), 0.5 * 0.1], rel=0.005)
    assert mirrored - aside == pytest.approx([direct, 0], rel=0.005, abs=1e-6)


@pytest.mark.parametrize("level", [0.004, 0.5])
def test_the_sensor_has_shot_noise_and_read_noise(level):
    flat = np.full((64, 64, 3), level, np.float32)
    photos = np.array([expose(flat, np.random.default_rng(seed)) for seed in range(60)]).reshape(60, -1)
    electrons = 4000 * (photos / 255) ** 2.2
    assert electrons.mean() == pytest.approx(4000 * level, rel=0.02)
    assert electrons.var(axis=1).mean() == pytest.approx(electrons.mean() + 4**2, rel=0.05)
    assert np.log2(electrons.mean(axis=1)).std() == pytest.approx(0.08, rel=0.25)
