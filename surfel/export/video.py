"""Pictures as an MP4 that browsers play: H.264 in 4:2:0, with its index first."""

from collections.abc import Iterable
from pathlib import Path

import av
import numpy as np
from av.video.reformatter import ColorRange, Colorspace

from surfel.files import replacing

FRAME_RATE = 30
# Untagged, a player guesses the colour matrix from the picture's size.
_X264 = {"crf": "18", "preset": "veryfast", "colorspace": "bt709", "color_primaries": "bt709", "color_range": "tv"}


def save_video(pictures: Iterable[np.ndarray], path: Path, width: int, height: int) -> None:
    """Each picture is (height, width, 3) uint8 sRGB, and both sides are even."""
    with replacing(path) as temporary, av.open(temporary, "w", "mp4", options={"movflags": "+faststart"}) as file:
        stream = file.add_stream("libx264", FRAME_RATE, _X264 | {"color_trc": "iec61966-2-1"})
        stream.width, stream.height, stream.pix_fmt = width, height, "yuv420p"
        for picture in pictures:
            frame = av.VideoFrame.from_ndarray(picture, "rgb24")
            frame = frame.reformat(format="yuv420p", dst_colorspace=Colorspace.ITU709, dst_color_range=ColorRange.MPEG)
            file.mux(stream.encode(frame))
        file.mux(stream.encode())
