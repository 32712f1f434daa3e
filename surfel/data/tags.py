"""What the photos' EXIF tags say about which way is up."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from PIL import Image
from PIL.ExifTags import GPS, IFD
from scipy.spatial.transform import Rotation

from surfel.data.photo import PosedPhoto
from surfel.data.up import turned

_TURNS = {3: 2, 4: 2, 5: 1, 6: 1, 7: 3, 8: 3}  # the quarters, clockwise, that bring each orientation's top to the top
_EARTH_RADIUS = 6.371e6
_LEAST_PLACES = 6
_MOST_MISFIT = 0.15  # of the cameras' spread across their longest direction


def held_poses(photos: Sequence[PosedPhoto]) -> np.ndarray:
    """(N, 4, 4) world_to_camera, with each photo's top at the top even if it was posed as it is stored."""
    turns = [0 if photo.upright else _TURNS.get(photo.header.orientation, 0) for photo in photos]
    return turned(np.stack([photo.world_to_camera for photo in photos]), np.array(turns))


def gps_up(photos: Sequence[PosedPhoto]) -> np.ndarray | None:
    """(3,), if the photos' places fit their cameras closely enough to tell. A drone's do, and a phone's seldom."""
    known = [(place, photo.centre) for photo in photos if (place := _place(photo.file)) is not None]
    if len(known) < _LEAST_PLACES:
        return None
    places, centres = np.array(known).transpose(1, 0, 2)
    vertical = places.mean(axis=0) / np.linalg.norm(places.mean(axis=0))
    places, centres = places - places.mean(axis=0), centres - centres.mean(axis=0)
    # Places along one line leave the turn about it open.
    if (breadth := np.linalg.svd(places, compute_uv=False)[1]) < 1e-2 * np.linalg.norm(places) + 1:
        return None
    turn, misfit = Rotation.align_vectors(centres * np.linalg.norm(places) / np.linalg.norm(centres), places)
    return turn.apply(vertical) if misfit < _MOST_MISFIT * breadth else None


def _place(file: Path) -> np.ndarray | None:
    """(3,), in metres from the Earth's centre."""
    try:
        with Image.open(file) as image:
            tags = Image.Image.getexif(image).get_ifd(IFD.GPSInfo)  # PNG's own getexif decodes the pixels
        north, east = (
            np.array(tags[key], float) @ [1, 1 / 60, 1 / 3600] for key in (GPS.GPSLatitude, GPS.GPSLongitude)
        )
        height = float(tags[GPS.GPSAltitude])
    except (KeyError, OSError, TypeError, ValueError):
        return None
    latitude = np.radians(-north if tags.get(GPS.GPSLatitudeRef) == "S" else north)
    longitude = np.radians(-east if tags.get(GPS.GPSLongitudeRef) == "W" else east)
    radius = _EARTH_RADIUS + (-height if tags.get(GPS.GPSAltitudeRef) in (1, b"\x01") else height)
    outward = [np.cos(latitude) * np.cos(longitude), np.cos(latitude) * np.sin(longitude), np.sin(latitude)]
    return radius * np.array(outward) if np.isfinite([north, east, height]).all() and (north or east) else None
