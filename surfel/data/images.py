"""Image files: their headers, their pixels, and the size that they are reduced to."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import ExifTags, Image, UnidentifiedImageError

from surfel.data.lens import Size
from surfel.errors import SurfelError

DEFAULT_MAX_WIDTH = 1600

Color = tuple[float, float, float]  # 0 to 1
_TURN = {  # for each EXIF orientation
    2: Image.Transpose.FLIP_LEFT_RIGHT, 3: Image.Transpose.ROTATE_180, 4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE, 6: Image.Transpose.ROTATE_270, 7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}  # fmt: skip


@dataclass(frozen=True)
class Header:
    size: Size  # as stored
    has_alpha: bool
    orientation: int  # EXIF's: 1 is upright, 3 a half turn, and from 5 on the sides are swapped
    device: str
    focal_35mm: int  # 0 if unknown

    def size_when(self, upright: bool) -> Size:
        return self.size[::-1] if upright and self.orientation in (5, 6, 7, 8) else self.size


def read_header(path: Path) -> Header:
    with _opened(path) as image:
        # PNG's own getexif decodes the pixels, and Pillow turns a TIFF by itself.
        tags = Image.Exif() if image.format == "TIFF" else Image.Image.getexif(image)
        focal = tags.get_ifd(ExifTags.IFD.Exif).get(ExifTags.Base.FocalLengthIn35mmFilm)
        orientation, device = tags.get(ExifTags.Base.Orientation, 1), str(tags.get(ExifTags.Base.Model, ""))
        return Header(
            image.size, image.has_transparency_data, orientation, device, focal if isinstance(focal, int) else 0
        )


def same_aspect(size: Size, original: Size) -> bool:
    """A resized image keeps its aspect, to within a pixel of rounding on each side."""
    return abs(size[0] * original[1] - size[1] * original[0]) < max(sum(original), sum(size))


def reduced_size(size: Size, downscale: float | None, max_pixels: int | None) -> Size:
    width, height = size
    if downscale is not None:
        return round(width / downscale), round(height / downscale)
    divisor = max(math.sqrt(width * height / max_pixels) if max_pixels else width / DEFAULT_MAX_WIDTH, 1)
    return int(width / divisor), int(height / divisor)


def decode(path: Path, upright: bool = False, wanted: Size | None = None) -> tuple[Image.Image, Image.Image | None]:
    """Returns 8-bit RGB, and alpha if there is one. A JPEG comes at the size `wanted`, which is quicker than whole."""
    header = read_header(path)
    if wanted and header.size_when(upright) != header.size:
        wanted = wanted[1], wanted[0]
    with _opened(path) as file:
        if wanted and (draft := file.draft("RGB", wanted)):
            # The draft's last row and column may reach beyond the photo; its box tells how far.
            image = file.convert("RGB").resize(wanted, Image.Resampling.BICUBIC, draft[1])
        elif file.mode in ("I", "F"):
            raise SurfelError(f"{path} has 32-bit pixels, whose range is unknown. Save it as PNG or JPEG.")
        elif file.mode.startswith("I;16"):  # Pillow's own conversion clips at 255.
            image = Image.fromarray((np.asarray(file) >> 8).astype(np.uint8)).convert("RGB")
        else:
            image = file.convert("RGBA" if header.has_alpha else "RGB")
    if upright and header.orientation in _TURN:
        image = image.transpose(_TURN[header.orientation])
    return (image.convert("RGB"), image.getchannel("A")) if image.mode == "RGBA" else (image, None)


@contextmanager
def _opened(path: Path) -> Iterator[Image.Image]:
    try:
        with Image.open(path) as image:
            yield image
    except UnidentifiedImageError as error:
        raise SurfelError(f"{path} is not an image in a known format. Save it as PNG or JPEG.") from error
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
        raise SurfelError(f"Cannot read the image {path}: {str(error).rstrip('.')}.") from error
