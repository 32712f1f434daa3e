"""Photos, decoded and resized as the 2DGS release does it."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import torch
from PIL import Image, UnidentifiedImageError

from surfel.errors import SurfelError


@dataclass(frozen=True, eq=False)
class Photo:
    color: np.ndarray  # (H, W, 3) uint8
    mask: np.ndarray | None  # (H, W) bool, where the file has transparency
    file_size: tuple[int, int]  # width and height before downscaling


def load_photos(paths: list[Path], downscale: float) -> list[Photo]:
    # torch's thread count honours the job's CPU allowance; the machine's core count does not.
    with ThreadPoolExecutor(torch.get_num_threads()) as pool:
        return list(pool.map(partial(load_photo, downscale=downscale), paths))


def load_photo(path: Path, downscale: float) -> Photo:
    """Takes the pixels as stored and ignores an EXIF rotation, as COLMAP does."""
    image = _decode(path)
    size = round(image.width / downscale), round(image.height / downscale)
    if min(size) < 1:
        raise SurfelError(f"A downscale of {downscale:g} leaves nothing of {path}, {image.width}x{image.height}.")
    # Band by band, since Pillow would premultiply RGBA and so blacken the background, which training fits too.
    bands = [np.asarray(band.resize(size, Image.Resampling.BICUBIC)) for band in image.split()]
    return Photo(np.dstack(bands[:3]), bands[3] >= 128 if len(bands) == 4 else None, image.size)


def _decode(path: Path) -> Image.Image:
    """8-bit RGB or RGBA."""
    try:
        with Image.open(path) as image:
            if image.mode in ("I", "F"):
                raise SurfelError(f"{path} has 32-bit pixels, whose range is unknown. Save it as PNG or JPEG.")
            if image.mode.startswith("I;16"):  # Pillow's own conversion clips at 255.
                return Image.fromarray((np.asarray(image) >> 8).astype(np.uint8)).convert("RGB")
            return image.convert("RGBA" if image.has_transparency_data else "RGB")
    except UnidentifiedImageError as error:
        raise SurfelError(f"{path} is not an image in a known format. Save it as PNG or JPEG.") from error
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
        raise SurfelError(f"Cannot read the photo {path}: {str(error).rstrip('.')}.") from error
