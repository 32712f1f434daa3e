import json
import shutil
import tracemalloc
from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from surfel import configure
from surfel.data import colmap
from surfel.errors import SurfelError
from surfel.mesh.mesh import Mesh
from surfel.metrics import tnt
from surfel.metrics.registration import transformed
from surfel.metrics.tnt import TntFiles, score
from surfel.metrics.tnt_truth import Crop
from surfel.pipeline import open_benchmark
from surfel.ply import AXES, write_vertices
from tests.mesh.shapes import joined, sheet

TAU = 0.02
CAMERAS = np.random.default_rng(0).uniform([-3, -3, 1], [3, 3, 3], (20, 3))


def similarity(scale=1.0, rotation=(0, 0, 0), shift=(0, 0, 0)):
    return np.vstack([np.column_stack([scale * Rotation.from_rotvec(rotation).as_matrix(), shift]), [0, 0, 0, 1]])


TO_SCENE, TO_REFERENCE = similarity(0.3, (1, 2, 0), (4, 0, 1)), similarity(2, (0, -1, 1), (0, 3, 0))


def hills(cells=50):
    """In the scan's coordinates, with vertices 0.04 apart by default."""
    flat = sheet(cells, side=2)
    x, y, _ = flat.vertices.T
    return replace(flat, vertices=np.column_stack([x, y, 0.3 * np.sin(3 * x + 1) * np.cos(2 * y + x)]))


def moved(mesh, transform=TO_SCENE):
    return replace(mesh, vertices=transformed(mesh.vertices, transform))


def write_log(path, centres, transform, unregistered=()):
    poses = [similarity(shift=centre) for centre in transformed(centres, transform)]
    with path.open("w") as file:
        for index, pose in enumerate(poses):
            np.savetxt(file, np.eye(4) if index in unregistered else pose, header=f"{index} {index} 0", comments="")


@pytest.fixture
def files(tmp_path, monkeypatch):
    monkeypatch.setattr("surfel.metrics.registration.RANSAC_TRIALS", 500)
    files = TntFiles.find(tmp_path, tmp_path / "Hills")
    write_vertices(files.points, AXES, hills().vertices)
    square = [[-1.5, -1.5, 0], [1.5, -1.5, 0], [1.5, 1.5, 0], [-1.5, 1.5, 0]]
    files.crop.write_text(
        json.dumps({"orthogonal_axis": "Z", "axis_min": -1, "axis_max": 1, "bounding_polygon": square})
    )
    np.savetxt(files.to_scan, np.linalg.inv(TO_REFERENCE))
    write_log(files.reference_log, CAMERAS, TO_REFERENCE)
    write_log(files.scene_log, CAMERAS, TO_SCENE)
    return files


@pytest.mark.parametrize(
    ("sampling", "expected"), [("release", [0.5555, 0.5263, 0.5881]), ("benchmark", [0.5455, 0.5227, 0.5704])]
)
def test_the_release_mesh_scores_what_the_release_gave_it(shared, sampling, expected):
    truth = TntFiles.find(shared / "data/tnt/scenes/Tabletop", shared / "data/tnt/truth/Tabletop")
    metrics = score(Mesh.load(shared / "release/scan901/mesh.ply"), truth, 0.005, sampling).metrics
    assert [metrics[name] for name in ("f1", "precision", "recall")] == pytest.approx(expected, abs=0.005)


def test_icp_mends_a_rough_trajectory_and_a_second_scoring_is_identical(files):
    noise = np.random.default_rng(1).normal(0, 0.005, CAMERAS.shape)
    write_log(files.scene_log, 1.01 * CAMERAS + noise, TO_SCENE)
    first, second, other = (score(moved(hills()), files, TAU, "benchmark", seed) for seed in (0, 0, 1))
    assert first.to_truth.max() < 1e-6
    assert first.metrics == other.metrics == {"f1": 1, "precision": 1, "recall": 1}
    np.testing.assert_equal(vars(first), vars(second))


def test_the_release_sampling_adds_a_centroid_for_each_face(files):
    mesh = moved(hills())
    assert len(score(mesh, files, TAU / 2, "benchmark").points) == len(mesh.vertices)
    assert len(score(mesh, files, TAU / 2, "release").points) == len(mesh.vertices) + len(mesh.faces)


def test_a_partial_mesh_with_clutter_is_a_low_score_and_the_cropped_part_does_not_count(files):
    whole = hills()
    part = whole.with_faces((whole.vertices[whole.faces, 0] < -0.3).all(axis=1))
    clutter, outside = sheet(9, 0.5, (-0.6, 0, 0.8)), sheet(30, 1, (0, 0, 1.2))
    metrics = score(moved(joined(part, clutter, outside)), files, 0.002, "benchmark").metrics
    precision, recall = 18 * 51 / (18 * 51 + 100), 18 / 51
    assert metrics == pytest.approx({"precision": precision, "recall": recall, "f1": 2 / (1 / precision + 1 / recall)})


def test_unregistered_cameras_are_left_out_even_if_they_are_most(files):
    write_log(files.scene_log, CAMERAS, TO_SCENE, unregistered=range(8))
    write_log(files.reference_log, CAMERAS, TO_REFERENCE, unregistered=range(6, 14))
    assert score(moved(hills()), files, TAU, "benchmark").metrics["f1"] == 1
    write_log(files.scene_log, CAMERAS, TO_SCENE, unregistered=range(18))
    with pytest.raises(SurfelError, match=r"Alignment failed.*there are 2"):
        files.check()


@pytest.mark.parametrize(
    ("centres", "transform"),
    [
        pytest.param(CAMERAS[::-1], TO_SCENE, id="other photos"),
        pytest.param(0 * CAMERAS, TO_SCENE, id="all in one place"),
        pytest.param(CAMERAS, TO_SCENE @ similarity(rotation=(0, 0, 1.5)), id="turned"),
        pytest.param(CAMERAS, TO_SCENE @ similarity(shift=(0.6, 0, 0)), id="shifted"),
        pytest.param(CAMERAS, TO_SCENE @ similarity(30), id="scaled"),
    ],
)
def test_a_perfect_mesh_with_another_trajectory_fails_to_align(files, centres, transform):
    write_log(files.scene_log, centres, transform)
    with pytest.raises(SurfelError, match=r"Alignment failed.*(residual (of|is) \d|only \d of the 20)"):
        score(moved(hills()), files, TAU, "release")


@pytest.mark.parametrize(
    ("share", "centre", "spread"),
    [(0.55, 0, 3), (0.7, 0, 3), (0.55, 0, 1e6), pytest.param(0.55, 2, 0.01, id="heaped up")],
)
def test_most_of_the_reference_cameras_may_be_wrong(files, monkeypatch, share, centre, spread):
    monkeypatch.setattr("surfel.metrics.registration.RANSAC_TRIALS", 6000)
    random = np.random.default_rng(2)
    cameras = random.uniform([-3, -3, 1], [3, 3, 3], (40, 3))
    write_log(files.scene_log, cameras, TO_SCENE)
    wrong = random.permutation(40)[: round(40 * share)]
    cameras[wrong] = random.normal(centre, spread, (len(wrong), 3))
    write_log(files.reference_log, cameras, TO_REFERENCE)
    assert score(moved(hills()), files, TAU, "benchmark").metrics["f1"] == 1


@pytest.mark.parametrize("log", ["scene_log", "reference_log"])
def test_cameras_that_do_not_fit_fail_before_training(files, log):
    write_log(getattr(files, log), np.random.default_rng(0).permutation(CAMERAS), TO_SCENE)
    with pytest.raises(SurfelError, match=r"only \d of the 20 cameras"):
        files.check()


def benchmark_of(files):
    (scene := files.scene_log.parent / "scenes/Hills").mkdir(parents=True)
    shutil.copy(files.scene_log, scene)
    places = [f"data.root={scene.parent}", f"data.truth={scene.parents[1]}", "data.scene=Hills"]
    return open_benchmark(configure("data=tnt", f"data.tau={TAU}", *places))


def test_the_true_surface_is_the_cropped_scan_in_the_scene_s_coordinates(files):
    inside = (np.abs(hills().vertices[:, :2]) < 1.5).all(axis=1)
    np.testing.assert_allclose(benchmark_of(files).true_surface(), moved(hills()).vertices[inside], atol=1e-6)


def test_a_scan_too_large_for_the_job_is_refused_before_training_and_a_mesh_before_scoring(files, monkeypatch):
    benchmark = benchmark_of(files)
    monkeypatch.setattr(tnt, "SCAN_BYTES", 1e5)
    monkeypatch.setattr(tnt, "MESH_BYTES", 1e5)
    monkeypatch.setenv("SLURM_MEM_PER_NODE", "700")
    with pytest.raises(SurfelError, match=r"2,601 points would need about 0\.8 GB, and this job has 0\.7 GB"):
        benchmark.check_truth()
    monkeypatch.setenv("SLURM_MEM_PER_NODE", "800")
    benchmark.check_truth()
    with pytest.raises(SurfelError, match=r"about 1\.5 GB"):
        benchmark.score(moved(hills()))


@pytest.mark.parametrize(("scan_side", "mesh_side"), [(250, 25), (25, 150)])
def test_scoring_takes_no_more_memory_than_it_asks_for(files, monkeypatch, scan_side, mesh_side):
    """All that does not grow with the clouds is made small."""
    for name in ("registration.BATCH_POINTS", "distance.QUERIES_PER_CALL", "tnt_alignment.PROBE_POINTS"):
        monkeypatch.setattr(f"surfel.metrics.{name}", 1000)
    monkeypatch.setattr("surfel.metrics.registration.ICP_ITERATIONS", 1)
    write_vertices(files.points, AXES, hills(scan_side).vertices)
    mesh = moved(hills(mesh_side))
    tracemalloc.start()
    try:
        score(mesh, files, 0.002, "release")
        peak = tracemalloc.get_traced_memory()[1] + sum(array.nbytes for array in vars(mesh).values())
    finally:
        tracemalloc.stop()
    assert peak < tnt.SCAN_BYTES * (scan_side + 1) ** 2 + tnt.MESH_BYTES * (len(mesh.vertices) + len(mesh.faces))


def test_a_mesh_beyond_the_reach_of_icp_fails_to_align(files):
    with pytest.raises(SurfelError, match=r"Alignment failed.*by 0 and left a residual of 0\.[1-9]"):
        score(moved(hills(), TO_SCENE @ similarity(shift=(0, 0, 0.6))), files, 1e-4, "benchmark")


def test_logs_of_different_lengths_fail_before_training(files):
    write_log(files.scene_log, CAMERAS[1:], TO_SCENE)
    with pytest.raises(SurfelError, match=r"Alignment failed.*19 cameras.*20"):
        files.check()


def test_each_missing_file_is_listed_with_its_source(files, tmp_path):
    assert sorted(files.files()) == sorted(path for path in tmp_path.rglob("*") if path.is_file())
    shutil.rmtree(tmp_path)
    with pytest.raises(SurfelError, match="until=mesh") as error:
        files.check()
    _, *listed, advice = str(error.value).splitlines()
    assert [line.split()[0] for line in listed] == [str(path) for path in files.files()]
    assert all("https://" in line for line in listed) and "data.truth" in advice


def test_without_a_truth_folder_the_missing_files_are_not_asked_for_in_the_scene_s(files, tmp_path):
    (scene := tmp_path / "scenes/Hills").mkdir(parents=True)
    shutil.copy(files.scene_log, scene)
    with pytest.raises(SurfelError, match=r"Hills\.ply.*apart from the scene.*data\.truth") as error:
        TntFiles.find(scene, scene).check()
    assert str(scene) not in str(error.value)


def write_model(scene_folder, transform):
    """A COLMAP model in the coordinates that `transform` leads to, of some of the photos and in another order."""
    poses = [similarity(shift=-centre) for centre in transformed(CAMERAS[::-2], transform)]
    images = [colmap.ColmapImage(f"{index}.jpg", 1, pose) for index, pose in enumerate(poses)]
    points = transformed(hills().vertices[::7], transform)
    camera = colmap.ColmapCamera(1, "SIMPLE_PINHOLE", 8, 8, (8, 4, 4))
    colmap.write_text_model(scene_folder / "sparse/0", camera, images, points, np.zeros(points.shape, int))


@pytest.mark.parametrize("has_model", [False, True])
@pytest.mark.parametrize("kept", ["scene_log", "reference_log"])
@pytest.mark.parametrize("one_folder", [False, True])
def test_one_log_serving_as_both_fails_before_training(files, has_model, kept, one_folder):
    text = getattr(files, kept).read_text()
    files.scene_log.write_text(text)
    files.reference_log.write_text(text, newline="\r\n")
    if one_folder:
        files = TntFiles.find(files.points.parent, files.points.parent)
    if has_model:
        write_model(files.scene_log.parent, TO_SCENE)
    with pytest.raises(SurfelError, match=r"Hills_COLMAP_SfM\.log.*data\.truth"):
        files.check()


def test_the_scene_s_log_as_both_fails_even_where_icp_would_give_a_score(files):
    nearly = TO_REFERENCE @ similarity(rotation=(0.03, 0, 0))
    for log in files.scene_log, files.reference_log:
        write_log(log, CAMERAS, nearly)
    write_model(files.scene_log.parent, nearly)
    with pytest.raises(SurfelError, match="hold the same cameras"):
        files.check()


def test_swapped_logs_fail_before_training(files):
    write_model(files.scene_log.parent, TO_SCENE)
    files.check()
    write_log(files.scene_log, CAMERAS, TO_REFERENCE)
    write_log(files.reference_log, CAMERAS, TO_SCENE)
    with pytest.raises(SurfelError, match="does not hold the cameras of"):
        files.check()


def test_a_scene_in_the_benchmark_s_own_coordinates_needs_only_one_log(files):
    files = TntFiles.find(files.points.parent, files.points.parent)
    write_model(files.scene_log.parent, TO_REFERENCE)
    assert score(moved(hills(), TO_REFERENCE), files, TAU, "benchmark").metrics["f1"] == 1


@pytest.mark.parametrize("damage", [lambda data: data[:-40], lambda data: b"", lambda data: b"\xff[]"])
@pytest.mark.parametrize("name", ["points", "crop", "to_scan", "reference_log", "scene_log"])
def test_a_damaged_file_is_named(files, name, damage):
    path = getattr(files, name)
    path.write_bytes(damage(path.read_bytes()))
    with pytest.raises(SurfelError) as error:
        score(moved(hills()), files, TAU, "release")
    assert str(path) in str(error.value)


def test_a_crop_volume_that_misses_the_scan_is_an_error(files):
    files.crop.write_text(files.crop.read_text().replace('"axis_min": -1', '"axis_min": 0.9'))
    with pytest.raises(SurfelError, match=r"No point of.*Hills\.json"):
        score(moved(hills()), files, TAU, "release")


@pytest.mark.parametrize("tau", [0, np.nan, np.inf, 1e-9])
def test_tau_must_be_a_distance(files, tau):
    with pytest.raises(SurfelError, match=r"tau|too small"):
        score(moved(hills()), files, tau, "release")


@pytest.mark.parametrize("axis", range(3))
def test_the_crop_is_a_closed_range_and_a_polygon_that_may_be_concave(axis):
    notched = np.array([[0, 0], [4, 0], [4, 2], [2, 1], [0, 2]])
    across = [[1, 1], [2, 1.5], [3.5, 1.5], [5, 1], [1, 0.5], [1, 0.5], [1, 0.5]]
    points = np.insert(across, axis, [0, 0, 0, 0, -1, 1, 1.01], axis=1)
    np.testing.assert_array_equal(Crop(axis, -1, 1, notched)(points), points[[0, 2, 4, 5]])
