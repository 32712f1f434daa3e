import numpy as np
import open3d as o3d
import pytest
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

from surfel.metrics.registration import fit_by_icp, fit_by_ransac, fit_similarity, transformed
from surfel.metrics.voxels import voxel_means

POINTS = np.random.default_rng(0).normal(size=(500, 3))
SIMILARITY = np.eye(4)
SIMILARITY[:3] = np.column_stack([1.05 * Rotation.from_rotvec([0.1, -0.05, 0.1]).as_matrix(), [0.1, 0, -0.1]])


def cloud(points):
    return o3d.geometry.PointCloud(o3d.utility.Vector3dVector(points))


def test_a_fit_is_never_a_reflection():
    assert np.linalg.det(fit_similarity(POINTS, POINTS * [1, 1, -1])) > 0


def test_ransac_ignores_outliers(monkeypatch):
    monkeypatch.setattr("surfel.metrics.registration.RANSAC_TRIALS", 2500)
    target = transformed(POINTS[:30], SIMILARITY)
    target[:10] += 5 * POINTS[-10:]
    transform, inliers = fit_by_ransac(POINTS[:30], target, 0.2, seed=0)
    np.testing.assert_allclose(transform, SIMILARITY, atol=1e-9)
    assert inliers == 20


@pytest.mark.parametrize("reach", [1e-6, 0.2, 100])
def test_icp_stops_where_open3d_does_with_the_toolbox_s_criteria(reach, monkeypatch):
    monkeypatch.setattr("surfel.metrics.registration.BATCH_POINTS", 128)
    registration, target = o3d.pipelines.registration, transformed(POINTS[100:], SIMILARITY)
    estimation = registration.TransformationEstimationPointToPoint(with_scaling=True)
    criteria = registration.ICPConvergenceCriteria(1e-6, 20)
    theirs = registration.registration_icp(cloud(POINTS), cloud(target), reach, np.eye(4), estimation, criteria)
    np.testing.assert_allclose(fit_by_icp(POINTS, target, reach), theirs.transformation, atol=1e-9)


def test_voxel_means_are_those_of_open3d():
    ours, theirs = voxel_means(POINTS, 0.7), np.asarray(cloud(POINTS).voxel_down_sample(0.7).points)
    assert len(ours) == len(theirs) < len(POINTS)
    assert KDTree(ours).query(theirs)[0].max() < 1e-12
