import base64
import io
import re
import shutil
import signal
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from scipy.spatial.transform import Rotation

from surfel import Camera, SurfelError
from surfel.frame import SceneFrame
from surfel.harness.store.sweep import find_run
from surfel.harness.verbs.drawing import reconstruction_of
from surfel.harness.verbs.view import main
from surfel.view.panes import Sight, panes
from tests.harness.ball import BLUE, DISTANCE, FOCAL, HEIGHT, RADIUS, RED, WIDTH, make_run, make_scene
from tests.harness.commands import finish, start

GREEN, LABEL = (30, 200, 30), "<b>50%_&</b> ![x](y) **z**"
PANEL, PANES = 260, (640, 400)
WINDOW = {"width": PANES[0] + PANEL, "height": PANES[1]}
# The page turns each picture that arrives into a blob's URL.
KEEP_PICTURES = """
window.pictures = [];
const original = URL.createObjectURL;
URL.createObjectURL = (blob) => (blob.type == "image/jpeg" && pictures.push(blob), original(blob));
"""
NEXT_PICTURE = """async () => {
  const bytes = new Uint8Array(await pictures.shift().arrayBuffer());
  return btoa(Array.from(bytes, (byte) => String.fromCharCode(byte)).join(""));
}"""


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("view")
    scene = make_scene(folder / "scene")
    return make_run(folder / "a", scene), make_run(folder / "b", scene, GREEN, {"row": LABEL})


def test_without_viser_it_says_what_to_install(runs, monkeypatch):
    monkeypatch.setitem(sys.modules, "viser", None)
    with pytest.raises(SurfelError, match="pip install 'viser"):
        main([str(runs[0])])


@pytest.fixture(scope="module")
def first(runs):
    return reconstruction_of(find_run(str(runs[0])), "cpu")


def sight_of(camera, mode, size, photo=0):
    wxyz = np.roll(Rotation.from_matrix(camera.world_to_camera[:3, :3].T).as_quat(), 1)
    return Sight(mode, wxyz, camera.centre.numpy(), photo, *size)


def moved(camera, turn=(0, 0, 0), shift=(0, 0, 0), intrinsics=None):
    """Shifted along its own axes, and then turned about them."""
    change = np.eye(4)
    change[:3, :3] = Rotation.from_rotvec(turn).as_matrix()
    change[:3, 3] = -change[:3, :3] @ shift
    intrinsics = camera.intrinsics if intrinsics is None else intrinsics
    return Camera(intrinsics, change @ camera.world_to_camera.numpy(), camera.width, camera.height)


@pytest.mark.parametrize("mode", ["colour", "depth", "normals", "mesh"])
def test_one_model_in_two_frames_gives_one_picture_twice(first, mode):
    frame = SceneFrame(tuple(np.add(first.frame.centre, 0.3 / first.frame.scale)), 3 * first.frame.scale)
    second = replace(
        first,
        frame=frame,
        surfels=frame.surfels_from_input(first.frame.surfels_to_input(first.surfels)),
        load_mesh=lambda: frame.mesh_from_input(first.frame.mesh_to_input(first.load_mesh())),
    )
    sight = sight_of(first.cameras[3], mode, (256, 96))
    left, right = np.split(panes([first, second], sight, 128 * 48).astype(int), 2, axis=1)
    assert left.shape == (48, 64, 3) and left.mean() > 20 and np.abs(left - right)[:, 1:].mean() < 0.5


@pytest.mark.parametrize("size", [(WIDTH, HEIGHT), (WIDTH + 40, HEIGHT), (WIDTH, HEIGHT + 40)])
@pytest.mark.parametrize("roll", [0, 0.5, np.pi / 2, np.pi])
def test_a_rolled_or_off_centre_camera_gets_the_framing_of_its_photo(first, roll, size):
    level = first.cameras[3]
    photo = moved(level, (0, 0, roll), intrinsics=[[60, 0, 22], [0, 70, 30], [0, 0, 1]])
    reconstruction = replace(first, cameras=[first.cameras[0], photo, first.cameras[1]])
    shown = panes([reconstruction], sight_of(level, "colour", size, photo=1), 1e6)
    left, top = (size[0] - WIDTH) // 2, (size[1] - HEIGHT) // 2
    assert np.abs(shown[top:, left:][:HEIGHT, :WIDTH].astype(int) - first.picture(photo, "colour")).mean() < 0.5

    # A step aside, the picture is the browser's again: level, with red above blue.
    aside = panes([reconstruction], sight_of(moved(level, shift=(0.02, 0, 0)), "colour", size, photo=1), 1e6)
    assert np.abs(aside[[top + 22, top + 38], left + 22].astype(int) - [RED, BLUE]).max() < 20


@pytest.mark.parametrize("quarters", [1, 2, 3])
def test_photos_that_are_all_stored_on_their_side_stand_up(first, quarters):
    lens = [[60, 0, 22], [0, 70, 30], [0, 0, 1]]
    photos = [moved(camera, (0, 0, quarters * np.pi / 2), intrinsics=lens) for camera in first.cameras]
    upright = np.rot90(first.picture(photos[0], "colour"), quarters).astype(int)
    shown = panes([replace(first, cameras=photos)], sight_of(first.cameras[0], "colour", upright.shape[1::-1]), 1e6)
    red, blue = (np.argwhere(shown[..., channel] > 150)[:, 0].mean() for channel in (0, 2))
    assert np.abs(shown - upright).mean() < 0.5 and red < blue - 10


@pytest.mark.parametrize("shift", [(0, 0, 0), (3, 0, 1), (0, 1, -4)], ids=["still", "aside", "far"])
def test_depth_s_colours_span_what_is_in_view_wherever_the_eye_is(first, shift):
    towards = np.array([0, 0, DISTANCE]) - np.multiply(shift, DISTANCE)
    turn = Rotation.align_vectors([0, 0, 1], towards)[0].as_rotvec()
    camera = moved(first.cameras[0], turn, np.multiply(shift, DISTANCE * RADIUS * first.frame.scale))
    shown = panes([first], sight_of(camera, "depth", (256, 192)), 1e6).astype(int)
    red, _, blue = shown[shown.max(axis=2) > 100].T
    assert shown[96, 128, 0] > 3 * shown[96, 128, 2]  # the ball's middle is nearest
    assert (red > 2 * blue).mean() > 0.2 and (blue > 2 * red).mean() > 0.02


def test_with_nothing_in_view_depth_is_the_background(first):
    assert not panes([first], sight_of(moved(first.cameras[0], (0, np.pi, 0)), "depth", (64, 48)), 1e6).any()


def test_each_of_two_panes_bears_its_own_caption(first):
    sight = sight_of(moved(first.cameras[0], (0, np.pi, 0)), "colour", (1200, 600))
    labels = ["λ=1", "λ=1 and a longer name"]
    left, right = np.split(
        panes([replace(first, label=label) for label in labels], sight, 1e6)[..., 0] > 128, 2, axis=1
    )
    assert 0 < 3 * left.sum() < right.sum() and (left <= right).all() and not right[:520].any()


@pytest.fixture
def url(runs):
    pytest.importorskip("viser")
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job's children would ignore it
    viewer = start("view", *runs, "--port", 0)
    try:
        said = ""
        while "ssh" not in said:
            said += (line := viewer.stdout.readline())
            assert line, said
        found = re.search(r"http://127\.0\.0\.1:(\d+)", said)
        assert f"-L {found[1]}:127.0.0.1:{found[1]}" in said
        yield found[0]
    finally:
        viewer.send_signal(signal.SIGINT)
    assert "Traceback" not in finish(viewer, 130)


@pytest.fixture
def page():
    with pytest.importorskip("playwright.sync_api").sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        yield browser.new_page(viewport=WINDOW)
        browser.close()


def listening_addresses(port):
    """In the hexadecimal of Linux's /proc."""
    rows = [line.split() for name in ("tcp", "tcp6") for line in Path("/proc/net", name).read_text().splitlines()]
    return {row[1][:-5] for row in rows if row[1].endswith(f":{port:04X}") and row[3] == "0A"}


def next_picture(page, is_wanted):
    """Its panes, with their captions blacked out. They come in any size: a slow browser shrinks its canvas."""
    while True:
        page.wait_for_function("pictures.length", polling=50, timeout=60_000)
        image = Image.open(io.BytesIO(base64.b64decode(page.evaluate(NEXT_PICTURE))))
        pixels = np.array(image.resize(PANES), int)
        pixels[322:] = 0
        if is_wanted(found := np.split(pixels, 2, axis=1)):
            return found


@pytest.mark.skipif(not shutil.which("chromium"), reason="chromium is not on the PATH")
def test_in_a_browser_two_runs_stand_side_by_side_in_each_mode(url, page):
    assert listening_addresses(int(url.rpartition(":")[2])) == {"0100007F"}
    outside = []
    page.route(re.compile(r"^https?://(?!127\.0\.0\.1:)"), lambda route: (outside.append(route), route.abort()))
    page.add_init_script(KEEP_PICTURES)
    page.goto(url)

    # From a training camera the ball is upright, in the middle, and of a known size.
    disc = pytest.approx(np.pi * (FOCAL * 320 / WIDTH) ** 2 / (DISTANCE**2 - 1), rel=0.1)
    above, below = (160, 160), (240, 160)
    left, right = shown = next_picture(page, lambda panes: (panes[0].max(axis=2) > 120).sum() == disc)
    assert (
        np.abs(np.array([left[above], right[above], left[below], right[below]]) - [RED, GREEN, BLUE, BLUE]).max() < 10
    )
    assert any(box.input_value().endswith(f"row={LABEL}") for box in page.get_by_role("textbox").all())
    assert not page.locator(".tabler-icon-share").count()

    middles = {}
    for mode in ("depth", "normals", "mesh"):
        page.get_by_role("combobox", name="Show").click()
        page.get_by_role("option", name=mode).click()

        def is_switched(panes, before=shown):
            """The two differ in colour alone. A picture of the last mode, at another size, may still come first."""
            return np.abs(panes[0] - before[0]).mean() > 5 and np.abs(panes[0] - panes[1])[:, 8:-8].mean() < 1

        shown = next_picture(page, is_switched)
        middles[mode] = shown[0][200, 160]
    assert middles["depth"][0] > 3 * middles["depth"][2] and np.abs(middles["normals"] - [128, 128, 255]).max() < 15
    assert np.ptp(middles["mesh"]) < 3 and middles["mesh"][0] > 150

    page.mouse.move(160, 350)
    page.mouse.wheel(0, 2000)
    left, right = next_picture(page, lambda panes: 0 < (panes[0] > 120).sum() < 0.5 * (shown[0] > 120).sum())
    assert np.abs(left - right)[:, 8:-8].mean() < 1 and not outside
    on_screen = np.asarray(Image.open(io.BytesIO(page.screenshot())), int)
    assert np.abs(on_screen[200, [160, 480], :3] - middles["mesh"]).max() < 25
    assert page.get_by_role("combobox", name="Show").bounding_box()["x"] > PANES[0]  # the panel hides neither run

    page.get_by_role("button", name="Back to this camera").click()
    next_picture(page, lambda panes: np.abs(panes[0] - shown[0]).mean() < 1)
