"""Hands photos to pycolmap's process, and keeps its answer.

It gets small copies under plain names, already turned, so it reads the same pixels as training does.
"""

import hashlib
import json
import logging
import os
import subprocess
import sys
import tempfile
import zipfile
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, dataclass, replace
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
from PIL import Image

from surfel.data.images import Photo, read_header, reduced_size
from surfel.data.layouts.base import Shot
from surfel.data.pixels import load_pixels, load_undistorted
from surfel.data.points import Points
from surfel.errors import SurfelError

VERSION = 1  # raise it with any change to what is cached
ANSWER = "answer.npz"
INSTALL = "Finding poses and points needs pycolmap: pip install 'pycolmap>=4.2'."
PIXELS = 600_000  # of each copy
LEAST_POINTS = 50  # fewer tell neither where to start nor the scene's scale
MOST_TRIANGULATED = 150  # photos
DEFAULT_FOCAL = 1.0  # in longer sides: between a phone's main camera and a normal lens
MAX_THREADS = 16
_BLACK = (0, 0, 0)

logger = logging.getLogger(__name__)


class Unposed(NamedTuple):
    name: str
    file: Path
    mask: Path | None


@dataclass(frozen=True, eq=False)
class Answer:
    photos: np.ndarray  # (N,): the places in the task's list of those that have a pose
    poses: np.ndarray  # (N, 4, 4), world to camera
    lenses: np.ndarray  # (N, 5): fx, fy, cx and cy for the upright photo at full size, and SIMPLE_RADIAL's k
    positions: np.ndarray  # (P, 3)
    colors: np.ndarray  # (P, 3) uint8

    @property
    def points(self) -> Points:
        return Points(self.positions, self.colors)

    def digest(self) -> str:
        return hashlib.sha256(self.photos.tobytes() + self.poses.tobytes() + self.lenses.tobytes()).hexdigest()[:16]

    def save(self, folder: Path) -> None:
        np.savez(folder / ANSWER, **asdict(self))

    @classmethod
    def load(cls, folder: Path) -> Self:
        try:
            with np.load(folder / ANSWER, allow_pickle=False) as arrays:
                return cls(**arrays)
        except (OSError, ValueError, TypeError, EOFError, zipfile.BadZipFile) as error:
            raise SurfelError(f"{folder / ANSWER} is damaged. Delete its folder, and it is made anew.") from error


def is_available() -> bool:
    return find_spec("pycolmap") is not None


def pose(photos: Sequence[Unposed], folder: Path) -> int:
    """Saves the answer in `folder`, and returns how many photos registered."""
    logger.info("Posing %d photos, which takes about a second each.", len(photos))
    headers = [read_header(photo.file) for photo in photos]
    sizes = [header.size_when(upright=True) for header in headers]
    small = [_small(size) for size in sizes]
    # Photos share a camera if they share a size, a device and a zoom.
    kinds = [(size, header.device, header.focal_35mm) for size, header in zip(small, headers, strict=True)]
    distinct = list(dict.fromkeys(kinds))
    cameras = []
    for (width, height), _, focal_35mm in distinct:
        focal = focal_35mm * np.hypot(width, height) / np.hypot(36, 24) or DEFAULT_FOCAL * max(width, height)
        fields = {"params": [focal, width / 2, height / 2, 0], "has_prior_focal_length": bool(focal_35mm)}
        cameras.append({"model": "SIMPLE_RADIAL", "width": width, "height": height, **fields})

    def pixels(index: int) -> Photo:
        return load_pixels(photos[index].file, photos[index].mask, True, small[index], _BLACK)

    answer = _ask(cameras, [{"camera": distinct.index(kind)} for kind in kinds], pixels, folder)
    growth = np.divide(sizes, small)[answer.photos]
    focal, cx, cy, k = answer.lenses.reshape(-1, 4).T
    lenses = np.column_stack([focal[:, None] * growth, np.column_stack([cx, cy]) * growth, k])
    replace(answer, lenses=lenses).save(folder)
    return len(answer.photos)


def triangulate(shots: Sequence[Shot], folder: Path) -> None:
    shots = shots[:: -(-len(shots) // MOST_TRIANGULATED)]
    logger.info("The scene has no points. Triangulating some from %d photos.", len(shots))
    poses = np.stack([shot.world_to_camera[:3] for shot in shots])
    centres = -np.einsum("nij,ni->nj", poses[:, :, :3], poses[:, :, 3])
    # COLMAP's solver has absolute tolerances, so it gets cameras about the origin.
    middle, spread = centres.mean(axis=0), centres.std(axis=0).max() or 1
    poses[:, :, 3] = (poses[:, :, 3] + poses[:, :, :3] @ middle) / spread
    small = [_small(read_header(shot.photo).size_when(shot.upright)) for shot in shots]
    cameras = []
    for shot, size in zip(shots, small, strict=True):
        params = (np.tile(np.divide(size, shot.size), 2) * shot.undistorted_pinhole()).tolist()
        cameras.append(
            {"model": "PINHOLE", "width": size[0], "height": size[1], "params": params, "has_prior_focal_length": True}
        )
    photos = [{"camera": index, "pose": pose.tolist()} for index, pose in enumerate(poses)]
    answer = _ask(cameras, photos, lambda index: load_undistorted(shots[index], small[index], _BLACK), folder)
    logger.info("Triangulated %d points.", len(answer.positions))
    replace(answer, positions=answer.positions * spread + middle).save(folder)


def _small(size: tuple[int, int]) -> tuple[int, int]:
    return reduced_size(size, None, PIXELS)


def _ask(
    cameras: list[dict[str, Any]], photos: list[dict[str, Any]], pixels: Callable[[int], Photo], folder: Path
) -> Answer:
    allowed = os.environ.get("OMP_NUM_THREADS", "")
    threads = max(1, min(int(allowed) if allowed.isdecimal() else os.cpu_count() or 1, MAX_THREADS))
    named = [{"name": f"{index:06}.png", **photo} for index, photo in enumerate(photos)]
    with tempfile.TemporaryDirectory(dir=folder) as name:
        scratch = Path(name)
        (scratch / "images").mkdir()
        (scratch / "task.json").write_text(json.dumps({"cameras": cameras, "photos": named}))

        def copy(index: int) -> None:
            Image.fromarray(pixels(index).color).save(scratch / "images" / named[index]["name"], compress_level=0)

        with ThreadPoolExecutor(threads) as pool:
            list(pool.map(copy, range(len(named))))
        command = [sys.executable, "-P", str(Path(__file__).with_name("process.py")), name, str(threads)]
        process = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True, errors="replace")
        if process.returncode:
            last = "\n".join(process.stderr.strip().splitlines()[-3:])
            raise SurfelError(f"pycolmap failed with status {process.returncode}:\n{last}")
        return Answer.load(scratch)
