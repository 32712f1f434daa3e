"""The figures of one extra metric."""

from typing import TYPE_CHECKING, Any

import torch

from surfel.parts import load_part
from surfel.pipeline import figures
from surfel.train.randomness import seed_libraries

if TYPE_CHECKING:
    from surfel.harness.stages.inputs import Inputs
    from surfel.harness.store.stage import Stage


def compute(inputs: "Inputs", stage: "Stage") -> dict[str, Any]:
    settings, name = inputs.run.settings, stage.name.removeprefix("metric.")
    model = None if settings.mesh_file else inputs.model
    mesh = inputs.mesh() if settings.mesh_file or "mesh" in inputs.run.stages else None
    seed_libraries(0, 0, torch.device(settings.device))
    values = load_part("metric", name, settings)(model, inputs.scene, mesh)
    return {"metrics": figures(values, f"metric/{name}.py")}
