"""Random numbers as a pure function of the seed, their purpose and the step.

So the rows of an ablation see the views in the same order, whatever else they draw, and on any device.
"""

import random
from enum import IntEnum
from functools import lru_cache

import numpy as np
import torch


class Purpose(IntEnum):
    ROTATIONS = 0
    VIEW_ORDER = 1
    SPLITS = 2
    PARTS = 3
    LIBRARIES = 4


def generator(seed: int, purpose: Purpose, index: int = 0) -> np.random.Generator:
    return np.random.default_rng([purpose, index, seed])


def seed_of(seed: int, purpose: Purpose, index: int) -> int:
    """63 random bits, to seed another library's generator."""
    words = purpose | index << 32 | seed << 64  # NumPy takes longer to join them itself
    return int(np.random.PCG64(words).random_raw()) >> 1


def seed_libraries(seed: int, step: int, device: torch.device) -> None:
    """Seeds the global generators, so that a part which calls `torch.rand` draws the same after a resume."""
    number = seed_of(seed, Purpose.LIBRARIES, step) % 2**32
    random.seed(number)
    np.random.seed(number)
    torch.default_generator.manual_seed(number)
    if device.type == "cuda":
        torch.cuda.manual_seed_all(number)


@lru_cache(maxsize=1)
def view_order(seed: int, epoch: int, views: int) -> list[int]:
    """Each pass takes every view once."""
    return generator(seed, Purpose.VIEW_ORDER, epoch).permutation(views).tolist()
