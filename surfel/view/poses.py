"""A smooth path among a capture's poses.

A pose is a (4, 4) world_to_camera, so the rows of its rotation are the camera's right, down and forward.
"""

import numpy as np

from surfel.data.up import turned

PARALLEL = np.cos(np.radians(12))  # views whose mean direction is longer than this face one way
MAX_GAP = np.radians(100)  # a wider gap between headings is not flown through
MAX_LOOP = 0.25  # a loop's radius, in depths of the scene


def quarter_turns(poses: np.ndarray, up: np.ndarray) -> np.ndarray:
    """(N,): those, clockwise, that stand each photo up. One that looks along `up` has no top, and takes none."""
    right, down, forward = (poses[:, :3, :3] @ up).T
    return np.where(np.abs(forward) < PARALLEL, np.arctan2(-right, -down) / (np.pi / 2), 0).round().astype(int)


def turntable(poses: np.ndarray, up: np.ndarray, depth: float, count: int) -> tuple[str, np.ndarray]:
    """The kind of path, and `count` level poses that repeat with no jump. `depth` is the scene's, from the cameras."""
    poses = turned(poses, quarter_turns(poses, up))
    rotations = poses[:, :3, :3]
    centres = -np.einsum("nij,ni->nj", rotations, poses[:, :3, 3])
    phases = 2 * np.pi * np.arange(count) / count
    if np.linalg.norm(rotations[:, 2].mean(axis=0)) > PARALLEL:
        return "loop", _loop(rotations, centres, up, depth, phases)
    return _turn(rotations, centres, up, phases)


def _turn(rotations: np.ndarray, centres: np.ndarray, up: np.ndarray, phases: np.ndarray) -> tuple[str, np.ndarray]:
    """About the point nearest to all the optical axes. That is behind cameras that face outward, which then pan."""
    right, forward = rotations[:, 0], rotations[:, 2]
    across = np.eye(3) - forward[:, :, None] * forward[:, None]
    middle = centres.mean(axis=0)
    pivot = middle + np.linalg.lstsq(across.sum(axis=0), np.einsum("nij,nj->i", across, centres - middle))[0]
    distance = np.median(((pivot - centres) * forward).sum(axis=1))
    pitch = np.median(np.arcsin(np.clip(forward @ up, -1, 1)))

    east = _level(right, up)
    north = np.cross(up, east)
    seen = np.sort(np.arctan2(right @ north, right @ east))
    gaps = np.diff(seen, append=seen[0] + 2 * np.pi)
    if gaps.max() < MAX_GAP:
        kind, headings = "orbit", phases
    else:
        half = np.pi - gaps.max() / 2
        kind, headings = "arc", seen[gaps.argmax()] - half + 0.9 * half * np.sin(phases)
    rights = np.outer(np.cos(headings), east) + np.outer(np.sin(headings), north)
    forwards = np.cos(pitch) * np.cross(up, rights) + np.sin(pitch) * up
    return kind, _poses(pivot - distance * forwards, rights, forwards)


def _loop(rotations: np.ndarray, centres: np.ndarray, up: np.ndarray, depth: float, phases: np.ndarray) -> np.ndarray:
    """An ellipse among the cameras, that keeps one point of the scene in the middle of the picture."""
    middle, forward = centres.mean(axis=0), _unit(rotations[:, 2].mean(axis=0))
    right = _level(rotations[:, 0], up)
    # The heading of the first camera, turned to that of the mean.
    right = _unit(right - (right @ forward) * forward)
    axes = np.stack([right, np.cross(forward, right)])
    radii = np.clip(np.percentile(np.abs((centres - middle) @ axes.T), 80, axis=0), 0.02 * depth, MAX_LOOP * depth)
    eyes = middle + (np.stack([np.sin(phases), np.cos(phases)], axis=1) * radii) @ axes
    forwards = _unit(middle + depth * forward - eyes)
    # Straight down, the vertical cannot say which way is right.
    above = up if abs(forward @ up) < PARALLEL else -axes[1]
    return _poses(eyes, _unit(np.cross(forwards, above)), forwards)


def _level(rights: np.ndarray, up: np.ndarray) -> np.ndarray:
    """(3,): the horizontal part of the first of these that is not on its side."""
    right = rights[np.argmax(np.abs(rights @ up) < 0.5)]
    return _unit(right - (right @ up) * up)


def _poses(centres: np.ndarray, rights: np.ndarray, forwards: np.ndarray) -> np.ndarray:
    poses = np.tile(np.eye(4), (len(centres), 1, 1))
    poses[:, :3, :3] = np.stack([rights, np.cross(forwards, rights), forwards], axis=1)
    poses[:, :3, 3] = -np.einsum("nij,nj->ni", poses[:, :3, :3], centres)
    return poses


def _unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)
