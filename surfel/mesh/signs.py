"""What can be told of a `tsdf` volume without fusing it: which bricks have one sign, and which a view cannot reach.

A voxel's sign is that of the sum of its views' truncated distances. Over a brick, a view's distance is bounded by the
least and the greatest depth in a window of pixels. The bounds always hold, so they save work and change no bit.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from surfel.camera import Camera
from surfel.mesh import bricks
from surfel.mesh.coverage import Coverage
from surfel.mesh.frames import Frame, Frames
from surfel.mesh.grid import BLOCK_VOXELS, Grid

BATCH_BLOCKS = 512  # few enough for the temporaries to stay in the cache
SLACK = 0.02  # for float32's rounding: in voxels for a position, and in truncations for a distance
WINDOW_GROWTH = 1.15  # windows are rounded up to a power of this, so that a view needs few sizes

_REACH = (bricks.SIDE - 1) / 2 + SLACK  # from a brick's centre to its last voxel
_CENTRES = (bricks.OFFSETS - (bricks.SIDE - 1) / 2) * bricks.SIDE  # the bricks', from their block's


def with_signs(coverage: Coverage, frames: Frames, grid: Grid) -> Coverage:
    centres = (coverage.blocks * BLOCK_VOXELS + (BLOCK_VOXELS - 1) / 2) * grid.voxel + grid.first_voxel
    least_sum, most_sum = np.zeros((2, len(centres), len(_CENTRES)), np.float32)
    reached = [np.empty(len(seen), np.uint64) for seen in coverage.seen]
    for frame, seen, unhidden in zip(frames, coverage.seen, reached, strict=True):
        for batch, least, most in _distance_bounds(frame, grid, centres[seen]):
            counts = most >= -1
            unhidden[batch] = bricks.pack(counts)
            least_sum[seen[batch]] += (least.clip(-1, 1) - SLACK) * counts
            # A voxel that is hidden gets nothing from the view, which is more than a negative distance.
            may_be_positive = most > -SLACK
            most_sum[seen[batch]] += np.minimum(most + SLACK, 1 + SLACK) * (may_be_positive | (least > -1))
    return replace(coverage, negative=bricks.pack(least_sum < 0), positive=bricks.pack(most_sum > 0), reached=reached)


def _distance_bounds(
    frame: Frame, grid: Grid, centres: np.ndarray
) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
    """Batches of indices into the blocks' `centres`, with (N, 64) bounds on each brick's distances, in truncations."""
    camera = frame.camera
    fx, fy, cx, cy = camera.pinhole
    rotation, translation = np.split(camera.world_to_camera[:3].numpy(), [3], axis=1)
    # From here on, lengths are in truncations, along the camera's axes.
    centres = (np.einsum("ij,nj->in", rotation, centres) + translation) / grid.truncation
    steps = rotation * grid.voxel / grid.truncation
    offsets = (steps @ _CENTRES.T).astype(np.float32)
    z_reach = _REACH * float(np.abs(steps[2]).sum())

    sides = _window_sides(centres, steps, camera)
    too_near = np.flatnonzero(sides == 0)
    either = np.ones((len(too_near), len(_CENTRES)), np.float32)
    yield too_near, -either, either

    # A pixel with no depth hides all that is behind it. So does the border, which stands for all beyond the image.
    depth = np.pad(frame.depth / np.float32(grid.truncation), 1)
    for side, nearest, furthest in _window_extremes(depth, np.unique(sides[sides > 0]).tolist()):
        chosen = np.flatnonzero(sides == side)
        for batch in np.split(chosen, range(BATCH_BLOCKS, len(chosen), BATCH_BLOCKS)):
            x, y, z = centres[:, batch, None].astype(np.float32) + offsets[:, None]
            left, top = x / z * fx + (cx + 1 - (side - 1) / 2), y / z * fy + (cy + 1 - (side - 1) / 2)
            columns = left.clip(0, camera.width + 1).astype(np.int32)
            pixels = (top.clip(0, camera.height + 1).astype(np.int32) * depth.shape[1] + columns).astype(np.intp)
            in_image = np.minimum(left, top) > 1 - side
            yield batch, nearest.take(pixels) - z - z_reach, furthest.take(pixels) * in_image - z + z_reach


def _window_sides(centres: np.ndarray, steps: np.ndarray, camera: Camera) -> np.ndarray:
    """(N,): how many pixels each way hold the image of any brick of each block, or 0 if it is too near to say."""
    z_span, to_bricks = np.abs(steps[2]).sum(), _CENTRES.max()
    least_z = centres[2] - (to_bricks + _REACH) * z_span
    sides, ahead = np.zeros(len(least_z), int), np.flatnonzero(least_z > 0)
    centres, least_z = centres[:, ahead], least_z[ahead]
    widths = []
    for axis, focal in enumerate(camera.pinhole[:2]):
        # A step moves a point's image by its part across the point's ray, over the depth at which it ends.
        across = np.abs(steps[axis, :, None] - centres[axis] / centres[2] * steps[2, :, None]).sum(axis=0)
        across_any_brick = across * (1 + to_bricks * z_span / least_z)
        widths.append(2 * _REACH * focal * across_any_brick / least_z)
    needed = np.ceil(np.maximum(*widths)) + 1
    rounded = np.maximum(needed, np.floor(WINDOW_GROWTH ** np.ceil(np.emath.logn(WINDOW_GROWTH, needed))))
    sides[ahead] = np.where(rounded <= min(camera.width, camera.height), rounded, 0)
    return sides


def _window_extremes(depth: np.ndarray, sides: list[int]) -> Iterator[tuple[int, np.ndarray, np.ndarray]]:
    """For each side, in rising order, the least and the greatest value in the square that starts at each pixel."""
    nearest, furthest, taller, side = depth.copy(), depth.copy(), np.empty_like(depth), 1
    for wanted in sides:
        while side < wanted:
            step = min(side, wanted - side)
            for values, extreme in ((nearest, np.minimum), (furthest, np.maximum)):
                taller[-step:] = values[-step:]
                extreme(values[:-step], values[step:], out=taller[:-step])
                values[:, -step:] = taller[:, -step:]
                extreme(taller[:, :-step], taller[:, step:], out=values[:, :-step])
            side += step
        yield side, nearest, furthest
