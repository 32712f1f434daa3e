"""A mesh against the ground truth, by the data's protocol."""

from typing import TYPE_CHECKING, Any

from surfel.metrics.scores import Scores
from surfel.pipeline import figures

if TYPE_CHECKING:
    from surfel.harness.stages.inputs import Inputs
    from surfel.harness.store.stage import Stage


def compute(inputs: "Inputs", stage: "Stage") -> dict[str, Any]:
    inputs.release()
    scores = inputs.benchmark.score(inputs.mesh())
    if not isinstance(scores, Scores):
        return {"metrics": figures(scores, f"data={inputs.run.settings.data.kind}")}
    if "load" in inputs.run.stages:
        scores.save_error_cloud(stage.folder / "errors.ply")
    return {"metrics": scores.metrics, "curves": scores.curves()}
