"""Cutting a volume into parts that overlap, whose meshes weld into that of the whole.

A voxel's value does not depend on the part that it is in, and a cell gives faces only if all its corners are there.
So a part's faces are, bit for bit, some of the whole's; and with an overlap of one brick every cell is in some part.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from surfel.mesh.bricks import ALL, OFFSETS, pack


class Part(NamedTuple):
    indices: np.ndarray  # (N,), of blocks
    bricks: np.ndarray  # (N,): the set of each block's bricks that the part holds


def split(blocks: np.ndarray, most: int, part: Part | None = None) -> Iterator[Part]:
    """Cuts `part`, or else all of `blocks`, into parts of at most `most` >= 8 blocks."""
    part = part or Part(np.arange(len(blocks)), np.full(len(blocks), ALL))
    if len(part.indices) <= most:
        yield part
        return
    axis = np.ptp(blocks[part.indices], axis=0).argmax()
    along = blocks[part.indices, axis]
    shared = np.clip(int(np.median(along)), along.min() + 1, along.max() - 1)
    below = np.where(along < shared, part.bricks, part.bricks & pack(OFFSETS[:, axis] == 0))
    yield from split(blocks, most, Part(part.indices[along <= shared], below[along <= shared]))
    yield from split(blocks, most, Part(part.indices[along >= shared], part.bricks[along >= shared]))
