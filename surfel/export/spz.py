"""Splats in version 3 of Niantic's SPZ: one gzip stream of quantised arrays, whose axes are right, up and back."""

import gzip
import logging
import struct
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from surfel.errors import SurfelError
from surfel.files import write_bytes
from surfel.ply import AXES
from surfel.splat_file import numbered

_SIZES = (2e-4, 10)  # a median scale between these leaves room for the rest, between e^-10 and e^6
_USUAL_FRACTION_BITS = 12
_MOST_POSITION = 2**23 - 1
_MAX_STEP = 0.05  # of positions, in median scales
# Readers take any step for the harmonics, and the usual 8 and 16 cost over 1 dB. The finest that fits is used.
_HARMONIC_STEPS = (2, 3, 4, 6, 8, 16)
_MOST_BYTES = 31  # of a splat: an eighth of what it takes in a PLY
_FLIP = np.array([1, -1, -1])  # from a PLY's right, down and forward
_FLIPPED_HARMONICS = [0, 1, 3, 6, 8, 10, 11, 13]

logger = logging.getLogger(__name__)


def save_spz(columns: Mapping[str, np.ndarray], size: float, path: Path) -> int:
    """`columns` are the properties of a PLY of 3DGS, with unit quaternions, and `size` is their median scale."""

    def read(names: list[str]) -> np.ndarray:
        return np.array([columns[name] for name in names], np.float64).reshape(len(names), len(columns["x"])).T

    centres, bits, zoom = _fitted(read(AXES), size)
    rest = sum(name.startswith("f_rest_") for name in columns)
    arrays = [
        np.round(centres * _FLIP * 2**bits).astype("<i4", order="C").view(np.uint8).reshape(-1, 4)[:, :3],
        _bytes(127.5 * (1 + np.tanh(read(["opacity"]) / 2))),
        _bytes(255 * (0.5 + 0.15 * read(numbered("f_dc", 3)))),
        _bytes(16 * (read(numbered("scale", 3)) + np.log(zoom) + 10)),
        _rotations(np.roll(read(numbered("rot", 4)), -1, axis=1) * [*_FLIP, 1]),
    ]
    header = struct.pack("<4s2I4B", b"NGSP", 3, len(centres), round((rest / 3 + 1) ** 0.5) - 1, bits, 0, 0)
    start = b"".join([header, *(array.tobytes() for array in arrays)])

    harmonics = read(numbered("f_rest", rest)).reshape(len(centres), 3, rest // 3).transpose(0, 2, 1)
    harmonics = 128 * harmonics * np.where(np.isin(np.arange(rest // 3), _FLIPPED_HARMONICS), -1, 1)[:, None]
    for step in _HARMONIC_STEPS:
        data = gzip.compress(start + _bytes(128 + step * np.round(harmonics / step)).tobytes(), 6, mtime=0)
        if len(data) <= _MOST_BYTES * len(centres):
            break
    write_bytes(path, data)
    return len(centres)


def _fitted(centres: np.ndarray, size: float) -> tuple[np.ndarray, int, float]:
    """The centres as they are stored, the bits of their fractions, and the factor by which the scene has grown."""
    zoom = 1.0 if _SIZES[0] <= size <= _SIZES[1] else 10 ** -np.round(np.log10(size) + 2)
    wanted = max(_USUAL_FRACTION_BITS, int(np.ceil(-np.log2(_MAX_STEP * size * zoom))))

    def bits_about(origin: np.ndarray) -> int:
        reach = max(zoom * np.abs(centres - origin).max(), 1)
        return min(wanted, int(np.floor(np.log2(_MOST_POSITION / reach))))

    # The input's own origin stays, unless it costs precision.
    origin = max(np.zeros(3), np.median(centres, axis=0), key=bits_about)
    bits = bits_about(origin)
    if bits < 0 or 2.0**-bits > size * zoom:
        raise SurfelError("The splats span too much for SPZ's 24 bits. Leave the distant ones out with --crop.")
    if zoom != 1 or origin.any():
        offset = " ".join(map(str, origin.tolist()))
        logger.warning("SPZ cannot hold the input's coordinates. For those, divide by %g and add %s.", zoom, offset)
    return (centres - origin) * zoom, bits, zoom


def _rotations(quats: np.ndarray) -> np.ndarray:
    """(N,) uint32 from (N, 4) unit xyzw: the largest's index, then a sign and 9 bits for each other."""
    largest = np.abs(quats).argmax(axis=1)
    is_largest = np.arange(4) == largest[:, None]
    others = quats[~is_largest].reshape(-1, 3) * np.sign(quats[is_largest])[:, None]
    codes = 512 * (others < 0) + np.round(511 * np.sqrt(2) * np.abs(others)).astype(np.int64)
    return (largest * 2**30 + codes @ [2**20, 2**10, 1]).astype("<u4")


def _bytes(values: np.ndarray) -> np.ndarray:
    return values.round().clip(0, 255).astype(np.uint8)
