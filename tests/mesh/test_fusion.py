"""What holds for both of the meshers that fuse depth maps."""

import errno
import io
import os
import tracemalloc
from collections import Counter
from functools import partial
from itertools import product

import numpy as np
import pytest
from scipy.spatial import KDTree

from surfel.errors import SurfelError
from surfel.mesh import bricks, fusion
from surfel.mesh.parts import split
from surfel.mesh.tsdf import fuse
from surfel.mesh.unbounded import fuse_unbounded
from tests.mesh.shapes import camera_at, rays, renderer, ring, settings, sphere_depth, view_of, wall


@pytest.fixture(params=[fuse, fuse_unbounded])
def fused(request):
    return lambda cameras, depth_of, **sizes: request.param(
        [view_of(camera) for camera in cameras], renderer(depth_of), settings(**sizes)
    )


def room(camera):
    """From inside a box of 4 by 1.6 by 6."""
    to_walls = (np.copysign([2, 0.8, 3], rays(camera)) - camera.centre.numpy()) / rays(camera)
    return to_walls.min(axis=-1)


@pytest.mark.parametrize(
    ("cameras", "depth_of"),
    [
        pytest.param([camera_at((x, 0, 0)) for x in range(12)], wall, id="a walk along a wall"),
        pytest.param(ring(-0.2, count=12), room, id="a room facing outward"),
    ],
)
def test_what_is_seen_is_meshed_with_no_setting(fused, cameras, depth_of):
    seen = np.concatenate([c.centre.numpy() + rays(c) * depth_of(c)[..., None] for c in cameras]).reshape(-1, 3)
    vertices = fused(cameras, depth_of).vertices
    pixel = 0.03
    assert np.mean(KDTree(vertices).query(seen)[0] < pixel) > 0.95
    assert np.mean(KDTree(seen).query(vertices)[0] < 2 * pixel) > 0.95


def test_2000_views_take_the_memory_of_50(fused, monkeypatch):
    """Python's memory is traced. Open3D's is that of the volumes asked for."""
    monkeypatch.setattr("surfel.mesh.survey.MAX_POINTS", 4000)
    capacities, volume = [], fusion.Volume
    monkeypatch.setattr(fusion, "Volume", lambda grid, capacity: capacities.append(capacity) or volume(grid, capacity))

    def peak(views):
        tracemalloc.start()
        fused([camera_at(width=40, height=40)] * views, wall, voxel=0.08)
        traced = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return traced, capacities[-1]

    (few_bytes, few_blocks), (many_bytes, many_blocks) = peak(50), peak(2000)
    assert many_blocks == few_blocks
    assert (many_bytes - few_bytes) / 1950 < 40 * 40  # a quarter of one depth map


@pytest.mark.parametrize("most", [8, 40])
def test_a_volume_in_parts_gives_exactly_the_mesh_of_the_whole(fused, monkeypatch, most):
    sphere = partial(fused, ring(4, count=3), sphere_depth, voxel=0.03)
    whole = sphere()
    sizes, mesh_of = [], fusion._mesh_of
    monkeypatch.setattr(fusion, "MAX_PART_BLOCKS", most)
    monkeypatch.setattr(fusion, "_mesh_of", lambda part, *rest: sizes.append(len(part.indices)) or mesh_of(part, *rest))
    np.testing.assert_equal(vars(sphere()), vars(whole))
    assert len(sizes) > 2 and max(sizes) <= most


def test_bricks_that_meet_at_a_corner_share_a_part():
    blocks = np.argwhere(np.random.default_rng(0).random((9, 5, 7)) < 0.5) - 4
    cut = [*split(blocks, 12)]
    assert max(len(part.indices) for part in cut) <= 12
    parts = [set(map(tuple, bricks.coordinates(blocks[part.indices], part.bricks).tolist())) for part in cut]
    whole = {tuple(4 * block + offset) for block in blocks for offset in product(range(4), repeat=3)}
    for x, y, z in whole:
        around = whole & set(product((x, x + 1), (y, y + 1), (z, z + 1)))
        assert any(around <= part for part in parts)


class Filling(io.BytesIO):
    def __init__(self, buffering):
        super().__init__()

    def write(self, data):
        return super().write(bytes(data)[:-1])


def refuse(*args, **options):
    raise OSError(errno.ENOSPC, "No space left on device")


@pytest.mark.parametrize(
    ("name", "value", "rendered_once"),
    [
        pytest.param("MAX_BYTES", 1 << 30, 3, id="room for all"),
        pytest.param("MAX_BYTES", 2 * 7 * 80 * 60, 2, id="room for two"),
        pytest.param("tempfile.TemporaryFile", refuse, 0, id="no folder"),
        pytest.param("tempfile.TemporaryFile", partial(open, os.devnull, "rb"), 0, id="a write fails"),
        pytest.param("tempfile.TemporaryFile", Filling, 0, id="a write is cut short"),
    ],
)
def test_a_view_is_rendered_again_only_if_the_disk_cannot_keep_it(fused, monkeypatch, name, value, rendered_once):
    cameras, renders = ring(4, count=3), Counter()
    expected = fused(cameras, sphere_depth, voxel=0.06)
    monkeypatch.setattr(f"surfel.mesh.spool.{name}", value)
    mesh = fused(cameras, lambda camera: renders.update([camera]) or sphere_depth(camera), voxel=0.06)
    np.testing.assert_equal(vars(mesh), vars(expected))
    assert [*renders.values()].count(1) == rendered_once


@pytest.mark.parametrize(
    ("sizes", "cause"),
    [({"voxel": 1e-5}, "this job has"), ({"max_depth": 1}, "from 2 to 2"), ({"voxel": 5}, "mesh is empty")],
)
def test_sizes_that_cannot_work_are_errors(fused, sizes, cause):
    with pytest.raises(SurfelError, match=cause):
        fused([camera_at()], wall, **sizes)
