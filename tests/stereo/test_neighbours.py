from dataclasses import replace

import pytest
import torch

from surfel import View
from surfel.stereo.neighbours import find_neighbours
from tests.stereo.places import looking_at
from tests.support import photographed_scene


@pytest.mark.parametrize(("views", "least", "most"), [(24, 15, 60), (360, 8, 25)])
def test_neighbours_on_a_ring_stand_at_a_useful_angle(views, least, most):
    """However close the next frames of a video are."""
    scene = photographed_scene(views, width=4, height=3)
    for index, found in enumerate(find_neighbours(replace(scene, points=0.2 * scene.points))):
        angles = [min((other - index) % views, (index - other) % views) * 360 / views for other in found]
        assert len(set(found)) == len(found) >= 6
        assert least <= min(angles) <= max(angles) <= most


def test_a_view_that_faces_away_or_stands_in_the_same_place_is_no_neighbour():
    poses = [([3.0, 0, 0], [0.0, 0, 0])] * 2 + [([3.0, 0.6, 0], [0.0, 0, 0]), ([3.0, -0.6, 0], [6.0, 0, 0])]
    views = tuple(View("", looking_at(*pose), torch.empty(0)) for pose in poses)
    assert find_neighbours(replace(photographed_scene(1), views=views)) == [[2], [2], [0, 1], []]
