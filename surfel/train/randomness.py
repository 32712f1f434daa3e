"""Random numbers as a pure function of the seed, their purpose and the step.

So the rows of an ablation see the views in the same order, whatever else they draw, and on any device.
"""

import random
from enum import IntEnum
from functools import lru_cache

import numpy as np
import torch

_BATCH = 64


class Purpose(IntEnum):
    ROTATIONS = 0
    VIEW_ORDER = 1
    SPLITS = 2
    PARTS = 3
    LIBRARIES = 4
    START = 5


def generator(seed: int, purpose: Purpose, index: int = 0) -> np.random.Generator:
    return np.random.default_rng([purpose, index, seed])


def seed_of(seed: int, purpose: Purpose, index: int) -> int:
    """63 random bits, to seed another library's generator."""
    return _seeds(seed, purpose, index - index % _BATCH)[index % _BATCH]


@lru_cache(maxsize=len(Purpose))
def _seeds(seed: int, purpose: Purpose, first: int) -> list[int]:
    """Drawn together, and from words that are already joined, they take a third of the time."""
    words = (purpose | index << 32 | seed << 64 for index in range(first, first + _BATCH))
    return [int(np.random.PCG64(each).random_raw()) >> 1 for each in words]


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
