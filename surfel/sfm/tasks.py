"""Hands photos to pycolmap's process, and keeps its reconstruction.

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

from surfel.errors import SurfelError

VERSION = 1  # raise it with any change to what is cached
RESULT = "answer.npz"
INSTALL = "Finding poses and points needs pycolmap: pip install 'pycolmap>=4.2'."
PIXELS = 600_000  # of each copy
DEFAULT_FOCAL = 1.0  # in longer sides: between a phone's main camera and a normal lens
MAX_THREADS = 16

Size = tuple[int, int]  # width, height

logger = logging.getLogger(__name__)


class SmallCopy(NamedTuple):
    size: Size
    read: Callable[[], np.ndarray]  # gives (H, W, 3) uint8


@dataclass(frozen=True, eq=False)
class Reconstruction:
    photos: np.ndarray  # (N,): the places in the task's list of those that have a pose
    poses: np.ndarray  # (N, 4, 4), world to camera
    lenses: np.ndarray  # (N, 5): fx, fy, cx and cy for the upright photo at full size, and SIMPLE_RADIAL's k
    positions: np.ndarray  # (P, 3)
    colors: np.ndarray  # (P, 3) uint8

    def digest(self) -> str:
        return hashlib.sha256(self.photos.tobytes() + self.poses.tobytes() + self.lenses.tobytes()).hexdigest()[:16]

    def save(self, folder: Path) -> None:
        np.savez(folder / RESULT, **asdict(self))

    @classmethod
    def load(cls, folder: Path) -> Self:
        try:
            with np.load(folder / RESULT, allow_pickle=False) as arrays:
                return cls(**arrays)
        except (OSError, ValueError, TypeError, EOFError, zipfile.BadZipFile) as error:
            raise SurfelError(f"{folder / RESULT} is damaged. Delete its folder, and it is made anew.") from error


def is_available() -> bool:
    return find_spec("pycolmap") is not None


def pose(
    copies: Sequence[SmallCopy], sizes: Sequence[Size], devices: Sequence[tuple[str, int]], folder: Path
) -> Reconstruction:
    """Finds the photos' cameras, and saves them in `folder`.

    `sizes` are the photos' own. `devices` are their EXIF models and 35 mm focal lengths, 0 if unknown.
    """
    logger.info("Posing %d photos, which takes one to three seconds each.", len(copies))
    # Photos share a camera if they share a size, a device and a zoom.
    kinds = [(copy.size, *device) for copy, device in zip(copies, devices, strict=True)]
    distinct = list(dict.fromkeys(kinds))
    cameras = []
    for (width, height), _, focal_35mm in distinct:
        focal = focal_35mm * np.hypot(width, height) / np.hypot(36, 24) or DEFAULT_FOCAL * max(width, height)
        fields = {"params": [focal, width / 2, height / 2, 0], "has_prior_focal_length": bool(focal_35mm)}
        cameras.append({"model": "SIMPLE_RADIAL", "width": width, "height": height, **fields})
    found = _run(cameras, [{"camera": distinct.index(kind)} for kind in kinds], copies, folder)
    growth = np.divide(sizes, [copy.size for copy in copies])[found.photos]
    focal, cx, cy, k = found.lenses.reshape(-1, 4).T
    lenses = np.column_stack([focal[:, None] * growth, np.column_stack([cx, cy]) * growth, k])
    found = replace(found, lenses=lenses)
    found.save(folder)
    return found


def triangulate(
    copies: Sequence[SmallCopy], pinholes: Sequence[tuple[Sequence[float], Size]], poses: np.ndarray, folder: Path
) -> None:
    """Finds points and saves them in `folder`. Each pinhole has the size that it is for, and `poses` is (N, 3, 4)."""
    logger.info("The scene has no points. Triangulating some from %d photos.", len(copies))
    centres = -np.einsum("nij,ni->nj", poses[:, :, :3], poses[:, :, 3])
    # COLMAP's solver has absolute tolerances, so it gets cameras about the origin.
    middle, spread = centres.mean(axis=0), centres.std(axis=0).max() or 1
    poses[:, :, 3] = (poses[:, :, 3] + poses[:, :, :3] @ middle) / spread
    cameras = []
    for (size, _), (pinhole, posed_size) in zip(copies, pinholes, strict=True):
        params = (np.tile(np.divide(size, posed_size), 2) * pinhole).tolist()
        cameras.append(
            {"model": "PINHOLE", "width": size[0], "height": size[1], "params": params, "has_prior_focal_length": True}
        )
    photos = [{"camera": index, "pose": pose.tolist()} for index, pose in enumerate(poses)]
    found = _run(cameras, photos, copies, folder)
    logger.info("Triangulated %d points.", len(found.positions))
    replace(found, positions=found.positions * spread + middle).save(folder)


def _run(
    cameras: list[dict[str, Any]], photos: list[dict[str, Any]], copies: Sequence[SmallCopy], folder: Path
) -> Reconstruction:
    allowed = os.environ.get("OMP_NUM_THREADS", "")
    threads = max(1, min(int(allowed) if allowed.isdecimal() else os.cpu_count() or 1, MAX_THREADS))
    named = [{"name": f"{index:06}.png", **photo} for index, photo in enumerate(photos)]
    with tempfile.TemporaryDirectory(dir=folder) as name:
        scratch = Path(name)
        (scratch / "images").mkdir()
        (scratch / "task.json").write_text(json.dumps({"cameras": cameras, "photos": named}))

        def copy(index: int) -> None:
            Image.fromarray(copies[index].read()).save(scratch / "images" / named[index]["name"], compress_level=0)

        with ThreadPoolExecutor(threads) as pool:
            list(pool.map(copy, range(len(named))))
        command = [sys.executable, "-P", str(Path(__file__).with_name("process.py")), name, str(threads)]
        process = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True, errors="replace")
        if process.returncode:
            last = "\n".join(process.stderr.strip().splitlines()[-3:])
            raise SurfelError(f"pycolmap failed with status {process.returncode}:\n{last}")
        return Reconstruction.load(scratch)
