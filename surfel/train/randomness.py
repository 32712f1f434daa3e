"""Random numbers as a pure function of the seed, their purpose and the step.

So the rows of an ablation see the views in the same order, whatever else they draw, and on any device.
"""

from enum import IntEnum
from functools import lru_cache

import numpy as np


class Purpose(IntEnum):
    ROTATIONS = 0
    VIEW_ORDER = 1
    SPLITS = 2
    EXTRA_LOSSES = 3


def generator(seed: int, purpose: Purpose, index: int = 0) -> np.random.Generator:
    return np.random.default_rng([purpose, index, seed])


@lru_cache(maxsize=1)
def view_order(seed: int, epoch: int, views: int) -> list[int]:
    """Each pass takes every view once."""
    return generator(seed, Purpose.VIEW_ORDER, epoch).permutation(views).tolist()
