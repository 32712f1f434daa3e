import json

import numpy as np
import pytest

from surfel.metrics.scores import Scores
from surfel.ply import AXES, CHANNELS, read_columns, read_vertices

ERRORS = np.array([0, 2, 4, 6, np.inf])
SCORES = Scores({}, 1e6 + np.outer(np.arange(5), [0.001, 0, 0]), ERRORS, np.array([1.1, 9.1]), threshold=2.0)


def test_the_curves_count_what_is_strictly_closer():
    curves = json.loads(json.dumps(SCORES.curves(), allow_nan=False))
    assert curves["distance"] == pytest.approx(np.linspace(0.2, 10, 50))
    at = [curves["distance"].index(distance) for distance in (1, 2, 5, 10)]
    assert [curves["precision"][i] for i in at] == [0.2, 0.2, 0.6, 0.8]
    assert [curves["recall"][i] for i in at] == [0, 0.5, 0.5, 1]


@pytest.mark.parametrize("most", [3, 100])
def test_the_error_cloud_keeps_each_point_with_its_colour(tmp_path, monkeypatch, most):
    monkeypatch.setattr("surfel.metrics.scores.MAX_CLOUD_POINTS", most)
    SCORES.save_error_cloud(path := tmp_path / "errors.ply")
    rows = {*map(tuple, read_columns(path, read_vertices(path), AXES + CHANNELS))}
    colors = [(0, 0, 255), (255, 255, 255), (255, 128, 128), (255, 0, 0), (255, 0, 0)]
    assert len(rows) == min(most, 5)
    assert rows <= {*map(tuple, np.hstack([SCORES.points, colors]))}
