import itertools

import pytest

from surfel.train.neighbours import find_neighbours
from tests.support import photographed_scene


@pytest.mark.parametrize(("views", "steps"), [(6, []), (20, [1]), (360, [5, 10, 15, 20])])
def test_neighbours_on_a_ring_look_the_same_way_and_stand_apart(views, steps):
    """The least baseline is 0.07 · 1.1 radii, or 4.4°."""
    for index, found in enumerate(find_neighbours(photographed_scene(views, width=4, height=3))):
        offsets = [min((other - index) % views, (index - other) % views) for other in found]
        assert offsets == list(itertools.chain(*zip(steps, steps, strict=True)))
