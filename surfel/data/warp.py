"""How a photo's file becomes its view, so that a mask or a prior can go the same way."""

from dataclasses import dataclass

import numpy as np

from surfel.data.lens import Lens, Pinhole, Size, undistorted

# For each EXIF orientation: whether x and y swap, and then whether x and whether y runs backwards.
_TURNS = {
    2: (False, True, False), 3: (False, True, True), 4: (False, False, True), 5: (True, False, False),
    6: (True, True, False), 7: (True, True, True), 8: (True, False, True),
}  # fmt: skip
_NO_TURN = (False, False, False)
_INVERSES = {6: 8, 8: 6}  # each of the others undoes itself


@dataclass(frozen=True)
class Warp:
    size: Size  # of the photo, the way up that it was posed
    orientation: int = 1  # its EXIF tag
    upright: bool = False  # whether it was posed as that tag turns it
    distortion: tuple[Lens, Pinhole, Size] | None = None  # the lens, its pinhole, and the size that this is for

    def turn_of(self, size: Size, as_stored: bool) -> int | None:
        """The EXIF orientation that lays a map of this size over the photo, or None if it has another shape.

        Its shape tells whether it is sideways. Where it cannot, `as_stored` says if it lies as the file's pixels do.
        """
        turn = self.orientation if self.upright else _INVERSES.get(self.orientation, self.orientation)
        for each in (turn, 1) if as_stored and self.upright else (1, turn):
            if same_aspect(size[::-1] if _TURNS.get(each, _NO_TURN)[0] else size, self.size):
                return each
        return None

    def resample(self, values: np.ndarray, size: Size) -> np.ndarray:
        """Undistorts and resizes a map that lies over the photo. Each pixel takes the nearest value."""
        x, y = np.meshgrid(np.arange(size[0]) + 0.5, np.arange(size[1]) + 0.5, sparse=True)
        if self.distortion:
            lens, pinhole, camera_size = self.distortion
            scale = np.tile(np.divide(size, camera_size), 2)
            fx, fy, cx, cy = scale * pinhole
            new_fx, new_fy, _, _ = scale * undistorted(lens, pinhole, camera_size)
            u, v = lens.distort((x - cx) / new_fx, (y - cy) / new_fy)
            x, y = fx * u + cx, fy * v + cy
        height, width = values.shape[:2]
        columns = (x * width / size[0]).astype(int).clip(0, width - 1)
        rows = (y * height / size[1]).astype(int).clip(0, height - 1)
        return values[rows, columns]


def same_aspect(size: Size, original: Size) -> bool:
    """A resized image keeps its aspect, to within a pixel of rounding on each side."""
    return abs(size[0] * original[1] - size[1] * original[0]) < max(sum(original), sum(size))


def turned(values: np.ndarray, orientation: int) -> np.ndarray:
    """An image, (H, W) or (H, W, C), as an EXIF orientation turns it."""
    swaps, flips_x, flips_y = _TURNS.get(orientation, _NO_TURN)
    values = values.swapaxes(0, 1) if swaps else values
    return values[:: -1 if flips_y else 1, :: -1 if flips_x else 1]


def turned_vectors(vectors: np.ndarray, orientation: int) -> np.ndarray:
    """(..., 3) vectors in a camera's axes, for the camera of the turned image."""
    swaps, flips_x, flips_y = _TURNS.get(orientation, _NO_TURN)
    signs = np.array([-1 if flips_x else 1, -1 if flips_y else 1, 1], vectors.dtype)
    return vectors[..., [1, 0, 2] if swaps else [0, 1, 2]] * signs
