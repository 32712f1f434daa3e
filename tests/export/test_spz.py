import gzip
import struct
from dataclasses import replace

import numpy as np
import pytest
import torch

from surfel import Gaussians, SurfelError, Surfels, render
from surfel.export import spz
from surfel.export.splats import save_splats
from tests.support import disks, random_scene

FLIP = np.array([1, -1, -1])


@pytest.fixture(scope="module")
def gsply():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("NUMBA_DISABLE_JIT", "1")  # compiling takes far longer than these files do
        import gsply
    return gsply


def exported(folder, surfels):
    surfels.save(folder / "own.ply")
    assert save_splats(folder / "own.ply", folder / "a.spz") == len(surfels)
    return folder / "a.spz"


def test_the_formats_worked_example(tmp_path):
    """In its axes: x = 0.1, o = 0.8, c = 1, s = 0.01, and the rotation (0, 0, 0.6, 0.8)."""
    splat = disks([[0.1, -0.1, 0.1]], 0.01, 0.8, (0.8, 0, 0, -0.6))
    splat.sh[:, 0] = 1
    data = gzip.decompress(exported(tmp_path, splat).read_bytes())
    position = b"".join(value.to_bytes(3, "little", signed=True) for value in (410, 410, -410))
    rest = bytes([204, 166, 166, 166, 86, 86, 0]) + struct.pack("<I", 0xC00001B2) + bytes([128] * 45)
    assert data == struct.pack("<4s2I4B", b"NGSP", 3, 1, 3, 12, 0, 0) + position + rest


def test_gsply_reads_the_same_scene_in_the_formats_axes(tmp_path, gsply, monkeypatch):
    """The camera is turned, and not the splats turned back, so a wrong sign of any harmonic would show."""
    surfels, camera = random_scene(0, 400)
    surfels.sh[:, 1:].clamp_(-1, 1)
    monkeypatch.setattr(spz, "_MOST_BYTES", 99)  # random harmonics do not compress
    read = gsply.read_spz(exported(tmp_path, surfels))
    arrays = read.means, read.quats, read.scales, read.opacities, np.hstack([read.sh0[:, None], read.shN])
    theirs = Gaussians(*(torch.tensor(array) for array in arrays))
    pose = camera.world_to_camera @ torch.diag(torch.tensor([*FLIP, 1.0])).double()
    turned = type(camera)(camera.intrinsics, pose, camera.width, camera.height)
    save_splats(tmp_path / "own.ply", tmp_path / "a.ply")
    ours = Surfels.load(tmp_path / "a.ply")
    expected = render(ours, camera).color
    error = (render(theirs, turned).color - expected).abs().mean()
    assert error < 0.005
    for harmonic in range(1, 16):
        sh = theirs.sh.clone()
        sh[:, harmonic] *= -1
        assert (render(replace(theirs, sh=sh), turned).color - expected).abs().mean() > 2 * error


@pytest.mark.parametrize("size, offset, zoom", [(1, 0, 1), (0.01, 0, 1), (1, 1e7, 1), (1e-6, 0, 1e5), (1e5, 0, 1e-6)])
def test_any_units_keep_their_detail(tmp_path, gsply, caplog, size, offset, zoom):
    surfels, _ = random_scene(0)
    means, log_scales = offset + size * surfels.means.double(), surfels.log_scales + np.log(size)
    read = gsply.read_spz(exported(tmp_path, replace(surfels, means=means, log_scales=log_scales)))
    origin = np.array(caplog.text.rstrip(".\n").split()[-3:], float) if caplog.text else 0
    assert bool(caplog.text) == bool(zoom != 1 or offset)
    assert np.abs(read.means * FLIP / zoom + origin - means.numpy()).max() < 0.005 * size
    assert np.abs(read.scales[:, :2] - np.log(zoom) - log_scales.numpy()).max() < 1 / 31


def test_splats_that_span_too_much_are_refused(tmp_path):
    with pytest.raises(SurfelError, match="--crop"):
        exported(tmp_path, disks([[0, 0, 0], [1, 0, 0], [1e6, 0, 0]], 0.01, 0.5))


def test_a_real_model_takes_an_eighth_of_its_ply(shared, tmp_path):
    file = exported(tmp_path, Surfels.load(shared / "release/scan901/surfels.ply")[::20])
    save_splats(tmp_path / "own.ply", tmp_path / "a.ply")
    assert 8 * file.stat().st_size <= (tmp_path / "a.ply").stat().st_size
