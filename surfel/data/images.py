"""Image files: their headers, their pixels as stored, and a benchmark's photo as the 2DGS release loads it."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import ExifTags, Image, UnidentifiedImageError

from surfel.errors import SurfelError

DEFAULT_MAX_WIDTH = 1600

Color = tuple[float, float, float]  # 0 to 1


@dataclass(frozen=True, eq=False)
class Photo:
    color: np.ndarray  # (H, W, 3) uint8
    mask: np.ndarray | None  # (H, W) bool


@dataclass(frozen=True)
class Header:
    size: tuple[int, int]  # width and height, as stored
    has_alpha: bool
    orientation: int  # EXIF's: 1 is upright, 3 a half turn, and from 5 on the sides are swapped
    device: str
    focal_35mm: int  # 0 if unknown

    @property
    def is_sideways(self) -> bool:
        return self.orientation in (5, 6, 7, 8)

    def size_when(self, upright: bool) -> tuple[int, int]:
        return self.size[::-1] if upright and self.is_sideways else self.size


def read_header(path: Path) -> Header:
    with _opened(path) as image:
        # PNG's own getexif decodes the pixels, and Pillow turns a TIFF by itself.
        tags = Image.Exif() if image.format == "TIFF" else Image.Image.getexif(image)
        focal = tags.get_ifd(ExifTags.IFD.Exif).get(ExifTags.Base.FocalLengthIn35mmFilm)
        orientation, device = tags.get(ExifTags.Base.Orientation, 1), str(tags.get(ExifTags.Base.Model, ""))
        return Header(
            image.size, image.has_transparency_data, orientation, device, focal if isinstance(focal, int) else 0
        )


def same_aspect(size: tuple[int, int], original: tuple[int, int]) -> bool:
    """A resized image keeps its aspect, to within a pixel of rounding on each side."""
    return abs(size[0] * original[1] - size[1] * original[0]) < max(sum(original), sum(size))


def image_size(path: Path) -> tuple[int, int]:
    """Width and height, from the file's header alone."""
    with _opened(path) as image:
        return image.size


def load_photo(
    path: Path,
    downscale: float | None,
    mask_file: Path | None = None,
    background: Color | None = None,
    max_pixels: int | None = None,
) -> Photo:
    """Alpha lets `background` through if there is one. Otherwise it is the mask, unless a file gives that."""
    image = decode(path)
    size = loaded_size(path, image.size, downscale, max_pixels)
    if background is not None and image.mode == "RGBA":
        image = _composite(image, background)
    # Band by band, since Pillow would premultiply RGBA and so blacken the background, which training fits too.
    bands = list(image.split())
    if mask_file:
        bands[3:] = [_decode_mask(mask_file, image.size)]
    resized = [np.asarray(band.resize(size, Image.Resampling.BICUBIC)) for band in bands]
    return Photo(np.dstack(resized[:3]), resized[3] >= 128 if len(resized) == 4 else None)


def loaded_size(path: Path, size: tuple[int, int], downscale: float | None, max_pixels: int | None) -> tuple[int, int]:
    if min(reduced := reduced_size(size, downscale, max_pixels)) < 1:
        raise SurfelError(f"The downscale leaves nothing of {path}, {size[0]}x{size[1]}.")
    return reduced


def reduced_size(size: tuple[int, int], downscale: float | None, max_pixels: int | None) -> tuple[int, int]:
    width, height = size
    if downscale is not None:
        return round(width / downscale), round(height / downscale)
    divisor = max(math.sqrt(width * height / max_pixels) if max_pixels else width / DEFAULT_MAX_WIDTH, 1)
    return int(width / divisor), int(height / divisor)


def _composite(image: Image.Image, background: Color) -> Image.Image:
    """Truncates where Pillow's own compositing would round."""
    pixels = np.asarray(image) / 255
    color, alpha = pixels[..., :3], pixels[..., 3:]
    return Image.fromarray(((color * alpha + np.array(background) * (1 - alpha)) * 255).astype(np.uint8))


def _decode_mask(path: Path, size: tuple[int, int]) -> Image.Image:
    mask = decode(path)
    if mask.size != size:
        raise SurfelError(f"{path} is {mask.width}x{mask.height}, but its photo is {size[0]}x{size[1]}.")
    return mask.convert("L")


def decode(path: Path, wanted: tuple[int, int] | None = None) -> Image.Image:
    """8-bit RGB or RGBA. A JPEG comes at the size `wanted`, which is quicker than decoding it whole."""
    with _opened(path) as image:
        if wanted and (draft := image.draft("RGB", wanted)):
            # The draft's last row and column may reach beyond the photo; its box tells how far.
            return image.convert("RGB").resize(wanted, Image.Resampling.BICUBIC, draft[1])
        if image.mode in ("I", "F"):
            raise SurfelError(f"{path} has 32-bit pixels, whose range is unknown. Save it as PNG or JPEG.")
        if image.mode.startswith("I;16"):  # Pillow's own conversion clips at 255.
            return Image.fromarray((np.asarray(image) >> 8).astype(np.uint8)).convert("RGB")
        return image.convert("RGBA" if image.has_transparency_data else "RGB")


@contextmanager
def _opened(path: Path) -> Iterator[Image.Image]:
    try:
        with Image.open(path) as image:
            yield image
    except UnidentifiedImageError as error:
        raise SurfelError(f"{path} is not an image in a known format. Save it as PNG or JPEG.") from error
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
        raise SurfelError(f"Cannot read the image {path}: {str(error).rstrip('.')}.") from error
