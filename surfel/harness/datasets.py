"""What each `data` option needs on disk."""

from surfel.data.demo import ensure_scene
from surfel.data.layout import check_scene
from surfel.errors import SurfelError
from surfel.harness.config import Data
from surfel.metrics.dtu_truth import TruthFiles


def truth_files(data: Data) -> TruthFiles | None:
    if data.kind == "folder":
        return None
    if data.kind == "demo":
        return TruthFiles.beside(data.folder)
    return TruthFiles.dtu(data.folder, data.truth or data.root)


def prepare(data: Data, for_scoring: bool) -> None:
    """Generates a built-in scene, and finds now what is missing rather than after training."""
    if data.truth and data.kind != "dtu":
        raise SurfelError(f"data={data.kind} does not use data.truth.")
    if data.kind == "demo":
        ensure_scene(data.root, data.scene or "")
    check_scene(data.folder)
    if for_scoring and (truth := truth_files(data)):
        truth.check()
        if data.f1_distance is None:
            raise SurfelError("Scoring needs data.f1_distance.")
