"""A mesh against the ground truth, by the data's protocol."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from surfel.harness.datasets import ground_truth
from surfel.mesh.mesh import Mesh
from surfel.metrics import dtu, tnt
from surfel.metrics.tnt_truth import TntFiles

if TYPE_CHECKING:
    from surfel.harness.config import Data


def compute(data: "Data", mesh_file: Path, error_cloud: Path | None = None) -> dict[str, Any]:
    truth, mesh = ground_truth(data), Mesh.load(mesh_file)
    if isinstance(truth, TntFiles):
        assert data.tau and data.sampling
        scores = tnt.score(mesh, truth, data.tau, data.sampling)
    else:
        assert data.f1_distance
        scores = dtu.score(mesh, truth, data.f1_distance)
    if error_cloud:
        scores.save_error_cloud(error_cloud)
    return {"metrics": scores.metrics, "curves": scores.curves()}
