"""Solid textures, which are functions of position, and how glossy each material is."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy.ndimage import map_coordinates

Color = tuple[float, float, float]  # linear RGB

_PERIOD = 32
_LATTICE = np.pad(np.random.default_rng(0).uniform(-1, 1, (_PERIOD,) * 3), (0, 1), mode="wrap")
_ASKEW = np.array([[2, -1, 2], [2, 2, -1], [-1, 2, 2]]) / 3  # a rotation that hides the lattice's axes


@dataclass(frozen=True)
class Material:
    albedo: Callable[[np.ndarray], np.ndarray]  # (N, 3) positions to (N, 3) linear RGB
    gloss: float = 0.0  # the height of a highlight, for a light of unit strength
    shininess: float = 30.0  # Blinn-Phong exponent


def plain(color: Color, gloss: float, shininess: float = 80) -> Material:
    """Weak texture: a faint mottle that gives matching almost nothing to hold on to."""
    return Material(lambda points: (1 + 0.04 * noise(points * 9))[:, None] * color, gloss, shininess)


def wood(light: Color, dark: Color, gloss: float) -> Material:
    def albedo(points: np.ndarray) -> np.ndarray:
        rings = np.hypot(points[:, 1] + 0.9, points[:, 2] + 0.1) * 70 + 5 * noise(points * [2.5, 7, 7])
        return _mix(light, dark, 0.45 + 0.3 * np.sin(rings) + 0.45 * noise(points * [13, 45, 45]))

    return Material(albedo, gloss)


def speckled(light: Color, dark: Color, grain: float, gloss: float = 0.0) -> Material:
    """Stone, wicker or cloth, with specks about `grain` across."""

    def albedo(points: np.ndarray) -> np.ndarray:
        return _mix(light, dark, 0.5 + noise(points @ _ASKEW / grain) + 0.6 * noise(points @ _ASKEW.T / grain))

    return Material(albedo, gloss)


def porcelain(glaze: Color, ink: Color, low: float, high: float) -> Material:
    """Plain and glossy, but for a painted band between two heights."""

    def albedo(points: np.ndarray) -> np.ndarray:
        outside_band = np.abs(points[:, 2] - (low + high) / 2) - (high - low) / 2
        tendrils = np.abs(noise(points * 17)) < 0.13
        return _mix(glaze, ink, (tendrils & (outside_band < 0)) | (np.abs(outside_band) < 0.008))

    return Material(albedo, gloss=0.9, shininess=90)


def checked(first: Color, second: Color, size: float, gloss: float = 0.0) -> Material:
    """Gingham: stripes along x and y that are darker where they cross."""

    def albedo(points: np.ndarray) -> np.ndarray:
        stripes = np.floor(points[:, :2] / size) % 2
        return _mix(first, second, stripes.mean(axis=1)) * (1 + 0.25 * noise(points * 35))[:, None]

    return Material(albedo, gloss)


def paint(color: Color, gloss: float = 0.0, shininess: float = 30) -> Material:
    """No texture at all."""
    return Material(lambda points: np.broadcast_to(color, points.shape), gloss, shininess)


def patchy(*colors: Color, size: float, grain: float) -> Material:
    """A picture, a rug or foliage: patches about `size` across that run through the colours, with a finer grain."""

    def albedo(points: np.ndarray) -> np.ndarray:
        fine = noise(points @ _ASKEW.T / grain)
        shade = noise(points @ _ASKEW / size) + 0.2 * fine
        stops = np.linspace(-0.6, 0.6, len(colors))
        mixed = np.column_stack([np.interp(shade, stops, channel) for channel in np.transpose(colors)])
        return mixed * (1 + 0.5 * fine)[:, None]

    return Material(albedo)


def blocks(light: Color, dark: Color, size: tuple[float, float, float], grain: float) -> Material:
    """Bricks, paving or boards of this `size`, each of its own shade. Every row is shifted against the last."""

    def albedo(points: np.ndarray) -> np.ndarray:
        # The offset keeps the joints off the round coordinates where surfaces lie, and would flicker between blocks.
        x, y, z = (points / size + 0.371).T
        y = y + 0.5 * np.floor(z)
        x = x + 0.4 * np.floor(y) + 0.5 * np.floor(z)
        shades = _LATTICE[tuple(np.floor([x, y, z]).astype(int) % _PERIOD)]
        return _mix(light, dark, 0.5 + 0.3 * shades + 0.4 * noise(points @ _ASKEW / grain))

    return Material(albedo)


def noise(points: np.ndarray) -> np.ndarray:
    """Value noise in [-1, 1], with features one unit across."""
    cells = np.floor(points)
    within = points - cells
    eased = cells.astype(int) % _PERIOD + within * within * (3 - 2 * within)
    return map_coordinates(_LATTICE, eased.T, order=1)


def _mix(first: ArrayLike, second: ArrayLike, share: np.ndarray) -> np.ndarray:
    share = share.astype(float).clip(0, 1)[:, None]
    return (1 - share) * first + share * second
