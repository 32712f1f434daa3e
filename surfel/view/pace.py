"""When to draw, and how finely: coarse pictures while the view changes, and a sharp one once it rests."""

from dataclasses import dataclass

MOVING_SECONDS = 0.06  # what a coarse picture should take
REST_SECONDS = 0.25
LEAST_PIXELS, SHARP_PIXELS = 240 * 135, 1920 * 1080


@dataclass
class Pace:
    moving_pixels: float = 4 * LEAST_PIXELS
    _shown: object = None
    _shown_at: float = 0
    _is_sharp: bool = False

    def pixels(self, sight: object, now: float) -> float | None:
        """How many to draw now. None if the picture that is shown will do."""
        if sight != self._shown:
            return self.moving_pixels
        return SHARP_PIXELS if not self._is_sharp and now - self._shown_at >= REST_SECONDS else None

    def record(self, sight: object, pixels: float, started: float, ended: float) -> None:
        if sight != self._shown:
            # By at most a factor of two, so that one slow picture, such as the mesh's first, is soon forgotten.
            change = min(max(MOVING_SECONDS / max(ended - started, 1e-6), 0.5), 2)
            self.moving_pixels = min(max(pixels * change, LEAST_PIXELS), SHARP_PIXELS)
        self._shown, self._shown_at, self._is_sharp = sight, ended, pixels == SHARP_PIXELS
