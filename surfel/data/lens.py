"""Lens distortion, by COLMAP's models, and the pinhole camera that a distorted photo is redrawn for."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from numpy.polynomial.polynomial import polyval
from PIL import Image

from surfel.errors import SurfelError

MAX_HALF_ANGLE = np.radians(60)  # of a widened view: beyond it a pinhole spends most of its pixels on the edges
MAX_ZOOM = 4
WARP_CELLS = 48  # along the longer side; inside each the warp is bilinear

Pinhole = tuple[float, float, float, float]  # fx, fy, cx, cy
Size = tuple[int, int]  # width, height


def intrinsics_of(fx: float, fy: float, cx: float, cy: float) -> np.ndarray:
    return np.array([[fx, 0, cx], [0, fy, cy], [0, 0, 1]], np.float64)


@dataclass(frozen=True)
class Lens:
    model: str  # one of COLMAP's, or NERFSTUDIO for k1 to k4, p1 and p2
    coefficients: tuple[float, ...]  # those after the principal point

    @staticmethod
    def of(model: str, coefficients: tuple[float, ...]) -> "Lens | None":
        """Returns the lens, or None if it does not distort. A fisheye does even when its coefficients are zero."""
        return Lens(model, coefficients) if "FISHEYE" in model or any(coefficients) else None

    def distort(self, x: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Where the ray (x, y, 1) lands, in focal lengths from the principal point."""
        r = np.maximum(np.hypot(x, y), 1e-12)
        if "FISHEYE" in self.model:
            x, y = x * np.arctan(r) / r, y * np.arctan(r) / r
        match self.model, self.coefficients:
            case "FOV", (omega,):
                gain = np.arctan(2 * r * np.tan(omega / 2)) / (r * omega)
            case "SIMPLE_DIVISION" | "DIVISION", (k,):
                gain = 2 / (1 + np.sqrt(1 - 4 * k * r**2))
            case "EUCM", (alpha, beta):
                gain = 1 / (alpha * np.sqrt(beta * r**2 + 1) + 1 - alpha)
            case "OPENCV", (k1, k2, p1, p2):
                return _decentred(x, y, _radial(x, y, k1, k2), p1, p2)
            case "NERFSTUDIO", (k1, k2, k3, k4, p1, p2):
                return _decentred(x, y, _radial(x, y, k1, k2, k3, k4), p1, p2)
            case "FULL_OPENCV", (k1, k2, p1, p2, k3, k4, k5, k6):
                return _decentred(x, y, _radial(x, y, k1, k2, k3) / _radial(x, y, k4, k5, k6), p1, p2)
            case "THIN_PRISM_FISHEYE", (k1, k2, p1, p2, k3, k4, sx, sy):
                u, v = _decentred(x, y, _radial(x, y, k1, k2, k3, k4), p1, p2)
                return u + sx * (x * x + y * y), v + sy * (x * x + y * y)
            case "RAD_TAN_THIN_PRISM_FISHEYE", (*radial, p0, p1, s0, s1, s2, s3):
                gain = _radial(x, y, *radial)
                u, v = _decentred(x := x * gain, y := y * gain, 1, p1, p0)
                return u + _radial(x, y, s0, s1) - 1, v + _radial(x, y, s2, s3) - 1
            case _:
                gain = _radial(x, y, *self.coefficients)
        return x * gain, y * gain


@lru_cache(1024)
def undistorted(lens: Lens, pinhole: Pinhole, size: Size) -> Pinhole:
    """The widest pinhole of the same size and principal point whose every pixel lies in the photo."""
    fx, fy, cx, cy = pinhole
    width, height = size
    along, ends = np.linspace(0, 1, 33), np.ones(33)
    x = (width * np.concatenate([along, along, 0 * ends, ends]) - cx) / fx
    y = (height * np.concatenate([0 * ends, ends, along, along]) - cy) / fy
    narrow, wide = float(MAX_ZOOM), min(1.0, max(width / fx, height / fy) / 2 / np.tan(MAX_HALF_ANGLE))
    for _ in range(3):  # from narrow to wide, since beyond the photo a polynomial may fold back into it
        zooms = np.geomspace(narrow, wide, 32)
        with np.errstate(all="ignore"):
            u, v = lens.distort(x / zooms[:, None], y / zooms[:, None])
            inside = (abs(fx * u + cx - width / 2) <= width / 2) & (abs(fy * v + cy - height / 2) <= height / 2)
            unfolded = np.diff(np.hypot(u, v), axis=0, prepend=0) >= 0
        fitting = int(np.cumprod((inside & unfolded).all(axis=1)).sum())
        if not fitting:
            raise SurfelError(f"its {lens.model} distortion {lens.coefficients} leaves too little of the photo.")
        narrow, wide = float(zooms[fitting - 1]), zooms[min(fitting, len(zooms) - 1)]
    return fx * narrow, fy * narrow, cx, cy


def undistort(image: Image.Image, lens: Lens, pinhole: Pinhole, size: Size) -> Image.Image:
    """The image as the `undistorted` camera sees it. `pinhole` is for `size`, to which the image may be in scale."""
    return image.transform(
        image.size, Image.Transform.MESH, _warp(lens, pinhole, size, image.size), Image.Resampling.BICUBIC
    )


@lru_cache(4)
def _warp(lens: Lens, pinhole: Pinhole, size: Size, grid: Size) -> list[tuple[tuple[int, ...], list[float]]]:
    """Pillow's mesh: each cell, and where its corners lie in the distorted image, anticlockwise from the top left."""
    scale = np.tile(np.divide(grid, size), 2)
    fx, fy, cx, cy = scale * pinhole
    new_fx, new_fy, _, _ = scale * undistorted(lens, pinhole, size)
    step = max(max(grid) // WARP_CELLS, 2)
    columns, rows = ([*range(0, side, step), side] for side in grid)
    x, y = np.meshgrid(columns, rows)
    u, v = lens.distort((x - cx) / new_fx, (y - cy) / new_fy)
    at = np.dstack([fx * u + cx, fy * v + cy]).clip(0, grid)
    quads = np.dstack([at[:-1, :-1], at[1:, :-1], at[1:, 1:], at[:-1, 1:]]).reshape(-1, 8)
    cells = np.dstack([x[:-1, :-1], y[:-1, :-1], x[1:, 1:], y[1:, 1:]]).reshape(-1, 4)
    return list(zip(map(tuple, cells.tolist()), quads.tolist(), strict=True))


def _radial(x: np.ndarray, y: np.ndarray, *coefficients: float) -> np.ndarray:
    """1 + k1 r² + k2 r⁴ + …"""
    return polyval(x * x + y * y, (1, *coefficients))


def _decentred(
    x: np.ndarray, y: np.ndarray, gain: np.ndarray | float, p1: float, p2: float
) -> tuple[np.ndarray, np.ndarray]:
    return x * gain + 2 * p1 * x * y + p2 * (3 * x * x + y * y), y * gain + 2 * p2 * x * y + p1 * (x * x + 3 * y * y)
