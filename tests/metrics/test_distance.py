import numpy as np
from scipy.spatial.distance import cdist

from surfel.metrics.distance import nearest_distances


def test_distances_are_those_of_brute_force_in_the_queries_order(monkeypatch):
    monkeypatch.setattr("surfel.metrics.distance.QUERIES_PER_CALL", 64)
    queries, targets = np.split(np.random.default_rng(0).normal(size=(700, 3)), [300])
    plain = cdist(queries, targets).min(axis=1)
    np.testing.assert_allclose(nearest_distances(queries, targets, 0.3), np.where(plain < 0.3, plain, np.inf))


def test_the_limit_itself_is_too_far():
    queries = np.array([[0, 0, 19.5], [0, 0, 20]])
    assert nearest_distances(queries, np.zeros((1, 3)), 20).tolist() == [19.5, np.inf]
