"""What every evaluator returns: its figures, and the distances behind them."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from surfel.ply import write_colored

CURVE_REACH = 5  # in thresholds
CURVE_STEPS = 50
MAX_CLOUD_POINTS = 2_000_000
COLOR_AT = {0: (0, 0, 255), 1: (255, 255, 255), 3: (255, 0, 0)}  # by the error in thresholds


@dataclass(frozen=True, eq=False)
class Scores:
    """Lengths are in the truth's units. A distance past the end of the curves may be given as infinite."""

    metrics: dict[str, float]
    points: np.ndarray  # (N, 3): the reconstruction's scored points, in the truth's coordinates
    to_truth: np.ndarray  # (N,)
    to_mesh: np.ndarray  # (M,): from the truth's scored points
    threshold: float  # of precision, recall and F1

    def curves(self) -> dict[str, list[float]]:
        """`precision` and `recall` as they would be with each `distance` as the threshold."""
        distances = np.arange(1, CURVE_STEPS + 1) * CURVE_REACH / CURVE_STEPS * self.threshold
        return {
            "distance": distances.tolist(),
            "precision": [_share_within(self.to_truth, distance) for distance in distances],
            "recall": [_share_within(self.to_mesh, distance) for distance in distances],
        }

    def save_error_cloud(self, path: Path) -> None:
        """A PLY of `points`: blue at no error, white at the threshold, and red from three times that."""
        count = len(self.points)
        chosen = np.random.default_rng(0).choice(count, min(count, MAX_CLOUD_POINTS), replace=False)
        errors = self.to_truth[chosen] / self.threshold
        colors = np.column_stack([np.interp(errors, [*COLOR_AT], ramp) for ramp in np.array([*COLOR_AT.values()]).T])
        legend = ", ".join(f"{stop * self.threshold:g} is RGB {color}" for stop, color in COLOR_AT.items())
        write_colored(path, self.points[chosen], np.rint(colors), comment=f"distance to the truth: {legend}")


def f_score(to_truth: np.ndarray, to_mesh: np.ndarray, threshold: float) -> dict[str, float]:
    precision, recall = _share_within(to_truth, threshold), _share_within(to_mesh, threshold)
    f1 = 2 * precision * recall / (precision + recall) if precision + recall else 0.0
    return {"f1": f1, "precision": precision, "recall": recall}


def _share_within(distances: np.ndarray, threshold: float) -> float:
    return int(np.count_nonzero(distances < threshold)) / max(1, len(distances))
