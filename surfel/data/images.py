"""Image files: their headers, their pixels, and the size that they are reduced to."""

import math
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import ExifTags, Image, UnidentifiedImageError

from surfel.data.lens import Size
from surfel.data.paths import HEIC_SUFFIXES
from surfel.data.warp import turned
from surfel.errors import SurfelError

DEFAULT_MAX_WIDTH = 1600

Color = tuple[float, float, float]  # 0 to 1
_PANORAMA = re.compile(r"ProjectionType\W{1,9}(equirectangular|cylindrical)", re.IGNORECASE)  # in XMP


@dataclass(frozen=True)
class Header:
    size: Size  # as stored
    has_alpha: bool
    orientation: int  # EXIF's: 1 is upright, 3 a half turn, and from 5 on the sides are swapped
    device: str
    focal_35mm: int  # 0 if unknown
    is_panorama: bool  # by its tags

    def size_when(self, upright: bool) -> Size:
        return self.size[::-1] if upright and self.orientation in (5, 6, 7, 8) else self.size


def read_header(path: Path) -> Header:
    with _opened(path) as image:
        # PNG's own getexif decodes the pixels, and Pillow turns a TIFF by itself.
        tags = Image.Exif() if image.format == "TIFF" else Image.Image.getexif(image)
        focal = tags.get_ifd(ExifTags.IFD.Exif).get(ExifTags.Base.FocalLengthIn35mmFilm)
        orientation, device = tags.get(ExifTags.Base.Orientation, 1), str(tags.get(ExifTags.Base.Model, ""))
        # A view that was cut from a panorama may have kept its tags, but not its shape.
        is_panorama = image.width > 1.9 * image.height and bool(_PANORAMA.search(str(image.info.get("xmp"))))
        focal = focal if isinstance(focal, int) else 0
        return Header(image.size, image.has_transparency_data, orientation, device, focal, is_panorama)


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
    if upright and header.orientation != 1:
        image = Image.fromarray(turned(np.asarray(image), header.orientation))
    return (image.convert("RGB"), image.getchannel("A")) if image.mode == "RGBA" else (image, None)


def decode_mask(path: Path, upright: bool = False) -> np.ndarray:
    """(H, W) uint8, from 0 on what is masked to 255: its alpha if that hides anything, or else its brightness."""
    header = read_header(path)
    with _opened(path) as file:
        is_deep = file.mode.startswith(("I", "F"))
        levels = np.asarray(file if is_deep else file.convert("RGBA").convert("L"))
        if header.has_alpha and (alpha := np.asarray(file.convert("RGBA").getchannel("A"))).min() < 255:
            levels, white = alpha, 255.0
        elif file.mode == "F" and levels.max() <= 1:
            white = 1
        else:
            white = 65535 if levels.max() > 255 else 255
            if levels.max() < white / 2:  # Some tools mark what to keep with a label, such as 1.
                levels, white = levels > 0, 1
    if levels.dtype != np.uint8:
        levels = np.nan_to_num(levels * np.float32(255 / white)).clip(0, 255).round().astype(np.uint8)
    return turned(levels, header.orientation if upright else 1)


@contextmanager
def _opened(path: Path) -> Iterator[Image.Image]:
    if path.suffix.lower() in HEIC_SUFFIXES:
        _register_heic(path)
    try:
        with Image.open(path) as image:
            yield image
    except UnidentifiedImageError as error:
        raise SurfelError(f"{path} is not an image in a known format. Save it as PNG or JPEG.") from error
    except (OSError, ValueError, SyntaxError, EOFError, RuntimeError, Image.DecompressionBombError) as error:
        raise SurfelError(f"Cannot read the image {path}: {str(error).strip().rstrip('.')}.") from error


def _register_heic(path: Path) -> None:
    try:
        from pillow_heif import register_heif_opener
    except ImportError as error:
        raise SurfelError(f"Reading HEIC photos, such as {path}, needs a plug-in: pip install pillow-heif") from error
    register_heif_opener()
