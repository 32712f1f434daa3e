"""Photos and masks, decoded and resized as the 2DGS release does it.

Pixels are taken as stored and an EXIF rotation is ignored, as COLMAP does.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image, UnidentifiedImageError

from surfel.errors import SurfelError

DEFAULT_MAX_WIDTH = 1600

Color = tuple[float, float, float]  # 0 to 1


@dataclass(frozen=True, eq=False)
class Photo:
    color: np.ndarray  # (H, W, 3) uint8
    mask: np.ndarray | None  # (H, W) bool


def image_size(path: Path) -> tuple[int, int]:
    """Width and height, from the file's header alone."""
    with _opened(path) as image:
        return image.size


def load_photo(
    path: Path, downscale: float | None, mask_file: Path | None = None, background: Color | None = None
) -> Photo:
    """Alpha lets `background` through if there is one. Otherwise it is the mask, unless a file gives that."""
    image = _decode(path)
    size = _reduced_size(image.width, image.height, downscale)
    if min(size) < 1:
        raise SurfelError(f"The downscale leaves nothing of {path}, {image.width}x{image.height}.")
    if background is not None and image.mode == "RGBA":
        image = _composite(image, background)
    # Band by band, since Pillow would premultiply RGBA and so blacken the background, which training fits too.
    bands = list(image.split())
    if mask_file:
        bands[3:] = [_decode_mask(mask_file, image.size)]
    resized = [np.asarray(band.resize(size, Image.Resampling.BICUBIC)) for band in bands]
    return Photo(np.dstack(resized[:3]), resized[3] >= 128 if len(resized) == 4 else None)


def _reduced_size(width: int, height: int, downscale: float | None) -> tuple[int, int]:
    if downscale is not None:
        return round(width / downscale), round(height / downscale)
    divisor = max(width / DEFAULT_MAX_WIDTH, 1)
    return int(width / divisor), int(height / divisor)


def _composite(image: Image.Image, background: Color) -> Image.Image:
    """Truncates where Pillow's own compositing would round."""
    pixels = np.asarray(image) / 255
    color, alpha = pixels[..., :3], pixels[..., 3:]
    return Image.fromarray(((color * alpha + np.array(background) * (1 - alpha)) * 255).astype(np.uint8))


def _decode_mask(path: Path, size: tuple[int, int]) -> Image.Image:
    mask = _decode(path)
    if mask.size != size:
        raise SurfelError(f"{path} is {mask.width}x{mask.height}, but its photo is {size[0]}x{size[1]}.")
    return mask.convert("L")


def _decode(path: Path) -> Image.Image:
    """8-bit RGB or RGBA."""
    with _opened(path) as image:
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
