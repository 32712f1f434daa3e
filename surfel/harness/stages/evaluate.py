"""The image metrics of a model."""

from typing import TYPE_CHECKING, Any

from surfel.metrics.evaluate import image_metrics

if TYPE_CHECKING:
    from surfel.harness.stages.inputs import Inputs
    from surfel.harness.store.stage import Stage


def compute(inputs: "Inputs", stage: "Stage") -> dict[str, Any]:
    return {"metrics": image_metrics(inputs.model, inputs.scene, inputs.run.settings.data.lpips)}
