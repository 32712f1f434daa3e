import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from scipy.io import savemat

from surfel.errors import SurfelError
from surfel.mesh.mesh import Mesh
from surfel.metrics.dtu import TruthFiles, score
from surfel.metrics.dtu_truth import ObservedRegion
from surfel.pipeline import score_mesh
from tests.harness.tiny import FIRST_STORE, copy_of_scan, placed
from tests.mesh.shapes import sheet


def test_the_official_layout():
    files = TruthFiles.dtu(Path("dtu/scan24"), Path("truth"))
    assert [path.as_posix() for path in vars(files).values()] == [
        "truth/Points/stl/stl024_total.ply",
        "truth/ObsMask/ObsMask24_10.mat",
        "truth/ObsMask/Plane24.mat",
        "dtu/scan24/cameras.npz",
        "dtu/scan24/mask",
    ]
    with pytest.raises(SurfelError, match="which DTU scan"):
        TruthFiles.dtu(Path("skull"), Path("truth"))


def test_each_missing_file_is_listed_with_its_source(truth):
    truth.obs_mask.unlink()
    truth.plane.unlink()
    with pytest.raises(SurfelError, match="until=mesh") as error:
        truth.check()
    _, *listed, advice = str(error.value).splitlines()
    assert [line.split()[0] for line in listed] == [str(truth.obs_mask), str(truth.plane)]
    assert all("SampleSet.zip" in line and "https://" in line for line in listed)
    assert "Points.zip and SampleSet.zip" in advice and "data.truth" in advice


@pytest.mark.parametrize(
    ("points", "masks"),
    [
        ("Points", "SampleSet/MVS Data/ObsMask"),
        ("Points/Points", "SampleSet/SampleSet/MVS Data/ObsMask"),
        ("SampleSet/MVS Data/Points", "SampleSet/MVS Data/ObsMask"),
        ("MVS_Data/Points", "MVS_Data/ObsMask"),
    ],
)
def test_the_archives_are_taken_as_they_unpack(tmp_path, points, masks):
    root = tmp_path / "[downloads]"
    (root / "SampleSet/MVS Data/Points/stl").mkdir(parents=True)  # it has the points of two other scans
    for name, place in (("Points", points), ("ObsMask", masks)):
        shutil.copytree(FIRST_STORE / "DTU" / name, root / place, dirs_exist_ok=True)
    files = TruthFiles.dtu(FIRST_STORE / "DTU/scan1", root)
    files.check()
    assert (files.points.parents[1], files.plane.parent) == (root / points, root / masks)


@pytest.mark.parametrize(("scene", "rows"), [("scan1", 4), ("dtu_scan1", 3)])
def test_a_scan_as_neus_publishes_it_scores_what_it_does_in_another_layout(tmp_path, scene, rows):
    root = copy_of_scan(tmp_path / "DTU")
    folder = (root / "scan1").rename(root / "dtu_scan1")
    shutil.rmtree(folder / "sparse")
    for photo in (folder / "images").rename(folder / "image").iterdir():
        Image.new("RGB", (1600, 1200), 99).save(photo)
    with np.load(folder / "cameras.npz") as file:
        np.savez(folder / "cameras_sphere.npz", **{key: file[key][: rows if "world" in key else 4] for key in file})
    (folder / "cameras.npz").rename(folder / "cameras_large.npz")
    (run,) = placed(f"data.root={root}", f"data.scene={scene}", "data.downscale=40", f"out={tmp_path}").runs
    earlier = FIRST_STORE / "out/dist-38cb8eb1/dist=l1"
    expected = json.loads((earlier / "result.json").read_text())["metrics"]["chamfer"]
    assert score_mesh(Mesh.load(earlier / "mesh.ply"), run.settings)["chamfer"] == pytest.approx(expected, rel=1e-6)


def test_files_lists_all_that_the_truth_consists_of(truth, tmp_path):
    assert sorted(truth.files()) == sorted(path for path in tmp_path.rglob("*") if path.is_file())


def test_hidden_files_are_not_masks_and_the_rest_must_match_the_cameras(truth):
    (truth.masks / "._000.png").write_bytes(b"resource fork")
    truth.check()
    shutil.copy(truth.masks / "000.png", truth.masks / "001.png")
    with pytest.raises(SurfelError, match=r"2 PNG masks.*1 cameras"):
        truth.check()


def test_a_cropped_mask_is_refused(truth):
    Image.new("L", (1554, 1162), 255).save(truth.masks / "000.png")
    with pytest.raises(SurfelError, match=r"000\.png.*uncropped"):
        truth.check()


@pytest.mark.parametrize("share", [0, 0.05, 0.5, 0.9])
@pytest.mark.parametrize("name", ["points.ply", "ObsMask.mat", "Plane.mat", "cameras.npz", "000.png"])
def test_a_truncated_file_is_named(truth, tmp_path, name, share):
    (path,) = tmp_path.rglob(name)
    path.write_bytes(path.read_bytes()[: int(share * path.stat().st_size)])
    with pytest.raises(SurfelError, match=name):
        score(sheet(2, 0.2), truth, 1.0)


@pytest.mark.parametrize("content", [{"Q": [0, 0, 1, 5]}, {"P": [0, 0, 1]}, {"P": [0, 0, np.nan, 5]}, {"P": "up"}])
def test_a_file_with_the_wrong_contents_is_named(truth, content):
    savemat(truth.plane, content)
    with pytest.raises(SurfelError, match=r"Plane\.mat"):
        truth.read_plane()


def test_cameras_are_never_unpickled(truth):
    np.savez(truth.cameras, world_mat_0=np.eye(4).astype(object), scale_mat_0=np.eye(4))
    with pytest.raises(SurfelError, match=r"cameras\.npz"):
        truth.check()


def test_the_box_has_unequal_margins_and_cells_round_ties_to_even():
    region = ObservedRegion(np.array([1, 0, 1]).reshape(3, 1, 1), np.array([[0.0, 0, 0], [4, 0, 0]]), 2.0)
    along_x = np.array([[1.0], [0], [0]])
    assert region.near((along_x * [-60.1, -60, 123.9, 124]).T).tolist() == [False, True, True, False]
    assert region.contains((along_x * [-1.1, -1, 1, 1.1, 3, 5, 5.1]).T).tolist() == [0, 1, 1, 0, 1, 1, 0]


def test_real_files_put_the_skull_in_the_observed_region_and_above_the_table(shared):
    root = shared / "data" / "dtu"
    files = TruthFiles.dtu(root / "scan65", root)
    sparse = np.loadtxt(root / "scan65/sparse/0/points3D.txt", usecols=(1, 2, 3))
    sparse = sparse[np.linalg.norm(sparse, axis=1) < 0.7]
    points = np.column_stack([sparse, np.ones(len(sparse))]) @ files.read_scale().T
    assert files.read_region().contains(points[:, :3]).mean() > 0.95
    assert (points @ files.read_plane() > 0).mean() > 0.9
    with pytest.raises(SurfelError, match=r"stl065_total\.ply"):
        files.check()
