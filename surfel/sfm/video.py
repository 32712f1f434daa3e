"""Sharp, evenly spaced frames of a video, turned as a player shows them."""

from collections.abc import Iterator
from contextlib import contextmanager
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from PIL import Image
from scipy.ndimage import laplace

from surfel.errors import SurfelError

if TYPE_CHECKING:
    from av import VideoFrame
    from av.container import InputContainer

PER_SECOND = 3
LEAST, MOST = 40, 120  # frames
CANDIDATES = 5  # for each frame that is picked
JUDGED_SIDE = 640  # sharpness is judged at this size, where noise counts for little


def picked_sizes(path: Path) -> list[tuple[int, int]]:
    """Those of the frames that `pick_frames` saves. It decodes only the first."""
    _, count = _counts(path)
    with _opened(path) as container:
        return [_shown(next(container.decode(video=0)), container).size] * count


def is_panorama(path: Path) -> bool:
    """Whether its tags say that it is a 360° video."""
    with _opened(path) as container:
        first = next(container.decode(video=0), None)
        return first is not None and first.side_data.get("SPHERICAL") is not None


def pick_frames(path: Path, folder: Path) -> None:
    """Cuts the video into equal stretches, and saves the sharpest frame from the middle of each."""
    total, count = _counts(path)
    stretch_of: dict[int, int] = {}
    for stretch, numbers in enumerate(np.array_split(np.arange(total), count)):
        margin = len(numbers) // 5  # or two picks could be next to each other
        places = np.linspace(numbers[margin], numbers[-1 - margin], CANDIDATES).round()
        stretch_of |= dict.fromkeys(places.astype(int).tolist(), stretch)
    folder.mkdir()
    with _opened(path) as container:
        container.streams.video[0].thread_type = "AUTO"
        candidates = (pair for pair in enumerate(container.decode(video=0)) if pair[0] in stretch_of)
        for _, group in groupby(candidates, lambda pair: stretch_of[pair[0]]):
            number, frame = max(group, key=lambda pair: _sharpness(pair[1]))
            _shown(frame, container).save(folder / f"{number:06}.jpg", quality=95, subsampling=0)


def _counts(path: Path) -> tuple[int, int]:
    """How many frames it has, and how many to pick. Not every container states the first, so it is counted."""
    with _opened(path) as container:
        stream = container.streams.video[0]
        total = sum(packet.size > 0 and not packet.is_discard for packet in container.demux(stream))
        if not total or 2 * total < stream.frames:
            raise SurfelError(f"The video {path} is cut short: it holds {total} of its {stream.frames} frames.")
        seconds = total / float(stream.average_rate or 30)
    return total, min(total, int(np.clip(PER_SECOND * seconds, LEAST, MOST)))


def _sharpness(frame: "VideoFrame") -> float:
    shrink = min(1, JUDGED_SIDE / max(frame.width, frame.height))
    grey = frame.reformat(round(frame.width * shrink), round(frame.height * shrink), "gray", interpolation="AREA")
    return float(laplace(grey.to_ndarray().astype(np.float32)).var())


def _shown(frame: "VideoFrame", container: "InputContainer") -> Image.Image:
    width = round(frame.width * (container.streams.video[0].sample_aspect_ratio or 1))
    return frame.to_image(width=width, height=frame.height).rotate(frame.rotation, expand=True)


@contextmanager
def _opened(path: Path) -> Iterator["InputContainer"]:
    import av  # slow to import, and training does without it

    try:
        # Some formats are lists of addresses, which FFmpeg must not follow.
        with av.open(str(path.absolute()), options={"protocol_whitelist": "file"}) as container:
            if not container.streams.video:
                raise SurfelError(f"{path} has no video stream.")
            yield container
    except av.FFmpegError as error:
        raise SurfelError(f"Cannot read the video {path}: {error.strerror}.") from error
