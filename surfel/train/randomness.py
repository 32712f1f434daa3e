"""Random numbers as a pure function of the seed, their purpose and the step.

So the rows of an ablation see the views in the same order, whatever else they draw, and on any device.
"""

from enum import IntEnum

import numpy as np


class Purpose(IntEnum):
    ROTATIONS = 0
    VIEW_ORDER = 1
    SPLITS = 2


def generator(seed: int, purpose: Purpose, index: int = 0) -> np.random.Generator:
    return np.random.default_rng([purpose, index, seed])
