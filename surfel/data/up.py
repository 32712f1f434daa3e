"""Which way is up, from how the cameras were held and from the scene's floors and walls.

A pose is a (4, 4) world_to_camera, so the rows of its rotation are the camera's right, down and forward.
"""

from collections.abc import Callable

import numpy as np
from scipy.spatial import cKDTree

# Each cost is like a negative log likelihood.
_ROLL_WEIGHT, _LEAST_ROLL = 8, 0.03  # in radians: a smaller roll is no likelier
_USUAL_PITCH, _PITCH_DEVIATION, _PITCH_CHANGE = np.radians([-10, 35, 20])
_INVERTED_WEIGHT, _MOST_INVERTED = 40, 0.25
_PLANE_WEIGHT, _PLANE_DEVIATION = 10, np.radians(6)
# Of untagged photos that are stored a number of quarter turns anticlockwise. A phone held upright makes one.
_TURN_COSTS = {0: 0, 1: 3, 3: 3.1}

_STEADY = np.cos(np.radians(6))  # a gimbal keeps to one direction more closely than this, and a hand does not
_MOST_OBLIQUE = np.cos(np.radians(50))
_LEAST_TRAVEL, _LEAST_SPREAD = 0.1, 0.02  # deviations, in the survey's height: along its photos' own, and of noise
_MOST_RELIEF = 2  # of a survey's ground: its far depth over its near one

_MOST_POSES, _MOST_POINTS, _PATCHES, _PATCH_POINTS, _DIRECTIONS = 200, 5000, 1000, 24, 6000


def up_direction(poses: np.ndarray, points: np.ndarray) -> np.ndarray:
    """(3,), from (N, 4, 4) poses and (P, 3) points on the scene's surface."""
    poses, points = _some(poses, _MOST_POSES), _some(points, _MOST_POINTS)
    rotations = poses[:, :3, :3]
    centres = -np.einsum("nij,ni->nj", rotations, poses[:, :3, 3])
    middle = centres.mean(axis=0)
    centres, points = centres - middle, points - middle
    if (up := _up_of_survey(rotations, centres, points)) is not None:
        return up

    normals = _normals(points)

    def best_with(turns: int) -> tuple[float, np.ndarray]:
        held = turned(rotations, turns)
        return _least(lambda ups: _TURN_COSTS[turns] + _holding_cost(held, ups) + _plane_cost(normals, ups))

    return min(map(best_with, _TURN_COSTS), key=lambda best: best[0])[1]


def turned(poses: np.ndarray, turns: int | np.ndarray) -> np.ndarray:
    """The cameras of photos that are turned clockwise by a number of quarters, which may differ for each."""
    angles = np.pi / 2 * np.reshape(turns, (-1, 1))
    cos, sin, right, down = np.cos(angles).round(), np.sin(angles).round(), poses[:, 0], poses[:, 1]
    result = poses.copy()
    result[:, 0], result[:, 1] = cos * right - sin * down, sin * right + cos * down
    return result


def _up_of_survey(rotations: np.ndarray, centres: np.ndarray, points: np.ndarray) -> np.ndarray | None:
    """Steady cameras that cover a flat scene are flown level above it. Before a wall, they would have had to climb."""
    back = -rotations[:, 2].mean(axis=0)
    if np.linalg.norm(back) < _STEADY or not len(points) or not (depth := np.median(points @ back)) < 0:
        return None
    # Of the way back from the scene, what is square to the flight.
    spread = centres.T @ centres / len(centres) / depth**2
    up = _unit(np.linalg.solve(spread + _LEAST_SPREAD**2 * np.eye(3), back))
    near, height, far = np.percentile(-points @ up, [10, 50, 90])
    travel = np.median((centres @ np.cross(up, rotations[:, 0]).T).std(axis=0))
    is_flight = travel > max(_LEAST_TRAVEL * height, 3 * (centres @ up).std())
    return up if is_flight and far < _MOST_RELIEF * near and up @ back > _MOST_OBLIQUE else None


def _holding_cost(rotations: np.ndarray, ups: np.ndarray) -> np.ndarray:
    """(U,). Cameras are panned freely, tilted less, seldom rolled, and hardly ever upside down."""
    right, down, forward = rotations.transpose(1, 0, 2) @ ups.T
    # The logarithm trusts cameras the more the better they agree, and lets a few be on their side.
    roll = _ROLL_WEIGHT * np.log(np.hypot(right, _LEAST_ROLL)).mean(axis=0)
    pitches = np.arcsin(forward.clip(-1, 1))
    pitch = ((pitches.mean(axis=0) - _USUAL_PITCH) / _PITCH_DEVIATION) ** 2 + pitches.var(axis=0) / _PITCH_CHANGE**2
    inverted = _INVERTED_WEIGHT * np.minimum(down.clip(0).mean(axis=0), _MOST_INVERTED)
    return roll + pitch / 2 + inverted


def _plane_cost(normals: np.ndarray, ups: np.ndarray) -> np.ndarray:
    """(U,). Floors are level and walls are plumb. Both count the same, so one plane is not taken for either."""
    rises = normals.astype(np.float32) @ ups.T.astype(np.float32)
    squared_angles = np.minimum(rises**2, 2 * (1 - rises))
    return -_PLANE_WEIGHT / _PATCHES * np.exp(squared_angles / np.float32(-2 * _PLANE_DEVIATION**2)).sum(axis=0)


def _normals(points: np.ndarray) -> np.ndarray:
    """(M, 3): of the patches of points that are flat, towards the origin."""
    if len(points) < _PATCH_POINTS:
        return np.empty((0, 3))
    seeds = points[np.linspace(0, len(points) - 1, _PATCHES).astype(int)]
    patches = points[cKDTree(points).query(seeds, _PATCH_POINTS)[1]]
    _, widths, axes = np.linalg.svd(patches - patches.mean(axis=1, keepdims=True), full_matrices=False)
    normals = -np.sign((axes[:, 2] * seeds).sum(axis=1, keepdims=True)) * axes[:, 2]
    return normals[widths[:, 2] < 0.3 * widths[:, 1]]


def _least(cost: Callable[[np.ndarray], np.ndarray]) -> tuple[float, np.ndarray]:
    """The least cost and its direction, sought all over the sphere and then ever closer to the best."""
    best = np.zeros(3)
    for reach, count in [(1, _DIRECTIONS), (0.05, 100), (0.02, 100), (0.006, 100), (0.002, 100)]:
        candidates = _unit(best + reach * _sphere(count))
        costs = cost(candidates)
        best = candidates[costs.argmin()]
    return costs.min(), best


def _sphere(count: int) -> np.ndarray:
    """(count, 3) directions, evenly spread on Fibonacci's spiral."""
    steps = np.arange(count) + 0.5
    heights, angles = 1 - 2 * steps / count, np.pi * (1 + 5**0.5) * steps
    radii = np.sqrt(1 - heights**2)
    return np.column_stack([radii * np.cos(angles), radii * np.sin(angles), heights])


def _some(rows: np.ndarray, most: int) -> np.ndarray:
    """At random, since a stride can fall in step with a grid or a rig."""
    return rows[np.random.default_rng(0).choice(len(rows), min(most, len(rows)), replace=False)].astype(np.float64)


def _unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)
