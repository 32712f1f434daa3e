"""A block is 4³ bricks, and a brick 4³ voxels. So a uint64 holds a set of a block's bricks, or of a brick's voxels."""

import numpy as np

SIDE = 4
ALL = ~np.uint64(0)
OFFSETS = np.argwhere(np.ones((SIDE,) * 3))[:, ::-1].astype(np.int32)  # (64, 3): the x, y and z of each bit


def pack(flags: np.ndarray) -> np.ndarray:
    """From (N, 64) bool to (N,) sets."""
    return np.packbits(flags, axis=None, bitorder="little").view("<u8")


def unpack(sets: np.ndarray) -> np.ndarray:
    return np.unpackbits(sets.astype("<u8").view(np.uint8), bitorder="little").view(bool).reshape(-1, len(OFFSETS))


def coordinates(blocks: np.ndarray, chosen: np.ndarray) -> np.ndarray:
    """(M, 3) int32: the bricks in `chosen`, a set for each of `blocks`."""
    block, brick = np.divmod(np.flatnonzero(unpack(chosen)), len(OFFSETS))
    return (blocks * SIDE).take(block, axis=0) + OFFSETS.take(brick, axis=0)


def beside_opposite(blocks: np.ndarray, negative: np.ndarray, positive: np.ndarray) -> np.ndarray:
    """The voxels that share a cell with one of the other sign. All three are (N, 64) sets, one for each brick."""
    grown = np.stack([negative, positive])
    for axis, step in enumerate(np.eye(3, dtype=int)):
        in_rows = np.lexsort(np.roll(blocks, -axis, axis=1).T)
        touch = (np.diff(blocks[in_rows], axis=0) == step).all(axis=1)
        grown = _grown(grown, axis, in_rows[:-1][touch], in_rows[1:][touch])
    return negative & grown[1] | positive & grown[0]


def _grown(sets: np.ndarray, axis: int, lower: np.ndarray, upper: np.ndarray) -> np.ndarray:
    """`sets`, (2, N, 64), one voxel wider each way along `axis`, on which the blocks `upper` follow `lower`."""
    step = SIDE**axis
    first, last = pack(OFFSETS[:, axis] == 0), pack(OFFSETS[:, axis] == SIDE - 1)
    sets = sets.reshape(2, -1, SIDE ** (2 - axis), SIDE, step)
    grown = sets | (sets & ~last) << step | (sets & ~first) >> step
    upward, downward = (sets & last) >> step * (SIDE - 1), (sets & first) << step * (SIDE - 1)
    grown[:, :, :, 1:] |= upward[:, :, :, :-1]
    grown[:, :, :, :-1] |= downward[:, :, :, 1:]
    grown[:, :, :, 0][:, upper] |= upward[:, :, :, -1][:, lower]
    grown[:, :, :, -1][:, lower] |= downward[:, :, :, 0][:, upper]
    return grown.reshape(2, -1, len(OFFSETS))
