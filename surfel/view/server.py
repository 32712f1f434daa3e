"""The viewer's page. The browser only moves a camera: every picture is drawn here, and sent as its background."""

import contextlib
import io
import math
import time
from collections.abc import Sequence
from typing import Any, get_args

import viser

from surfel.view.pace import Pace
from surfel.view.panes import Sight, panes
from surfel.view.reconstruction import Mode, Reconstruction

HOST = "127.0.0.1"
_POLL_SECONDS = 0.01
_PANEL_WIDTH = 260  # pixels


class _PrivateServer(viser.ViserServer):
    def request_share_url(self, verbose: bool = True) -> None:
        """viser opens a public tunnel for any client that asks, even with its button hidden."""


class Viewer:
    def __init__(self, reconstructions: Sequence[Reconstruction], port: int) -> None:
        """Listens on `port`, or on the next that is free."""
        self._subjects = reconstructions
        start = _eye(reconstructions[0], 0)
        with contextlib.redirect_stdout(io.StringIO()):  # viser's banner, which `verbose` does not silence
            self._server = server = _PrivateServer(HOST, port, "surfel", verbose=False)
        self.port = server.get_port()
        server.gui.configure_theme(dark_mode=True, show_logo=False, show_share_button=False)
        server.gui.main_panel.dock_right()  # afloat, it would hide the second run
        server.gui.main_panel.set_width(_PANEL_WIDTH)
        up = reconstructions[0].up
        server.scene.set_up_direction(up)
        for name, value in (start | {"up": up}).items():
            setattr(server.initial_camera, name, value)
        sides = ["Run"] if len(reconstructions) == 1 else ["Left", "Right"]
        for side, reconstruction in zip(sides, reconstructions, strict=True):
            # Not Markdown, so that it stays text.
            server.gui.add_text(side, reconstruction.label, multiline=True, disabled=True)

    def serve(self) -> None:
        """Until it is interrupted. All drawing is on this thread, and always of a tab's latest camera."""
        tabs: dict[int, _Tab] = {}
        try:
            while True:
                clients = self._server.get_clients()
                tabs = {key: tabs.get(key) or _Tab(client, self._subjects) for key, client in clients.items()}
                for tab in tabs.values():
                    tab.refresh()
                time.sleep(_POLL_SECONDS)
        finally:
            self._server.stop()


class _Tab:
    """Each has a camera and controls of its own."""

    def __init__(self, client: viser.ClientHandle, reconstructions: Sequence[Reconstruction]) -> None:
        self._client, self._subjects, self._pace = client, reconstructions, Pace()
        meshed = all(reconstruction.load_mesh for reconstruction in reconstructions)
        self._mode = client.gui.add_dropdown("Show", [mode for mode in get_args(Mode) if meshed or mode != "mesh"])
        last = len(reconstructions[0].cameras) - 1
        self._photo = client.gui.add_slider("Camera", 0, last, 1, 0, hint="Go to a training camera")
        self._photo.on_update(lambda _: self._go_to_photo())
        # A slider says nothing when its value is chosen again.
        client.gui.add_button("Back to this camera").on_click(lambda _: self._go_to_photo())
        self._go_to_photo()  # a browser reports a camera of its own before it learns of the initial one

    def refresh(self) -> None:
        camera = self._client.camera
        place = tuple(camera.wxyz), tuple(camera.position)
        sight = Sight(self._mode.value, *place, self._photo.value, camera.image_width, camera.image_height)
        started = time.monotonic()
        if sight.width and sight.height and (pixels := self._pace.pixels(sight, started)):
            self._client.scene.set_background_image(panes(self._subjects, sight, pixels), "jpeg", jpeg_quality=90)
            self._pace.record(sight, pixels, started, time.monotonic())

    def _go_to_photo(self) -> None:
        with self._client.atomic():
            for name, value in _eye(self._subjects[0], self._photo.value).items():
                setattr(self._client.camera, name, value)


def _eye(reconstruction: Reconstruction, index: int) -> dict[str, Any]:
    """A training camera, as viser's properties. The position is first, since setting it moves the target too."""
    camera = reconstruction.cameras[index]
    centre = camera.centre.numpy()
    return {
        "position": centre,
        "look_at": centre + reconstruction.depths[1] * reconstruction.poses[index, 2, :3],
        "fov": 2 * math.atan(camera.height / 2 / camera.pinhole[1]),
    }
