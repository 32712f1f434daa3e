"""From a model to its mesh."""

from typing import TYPE_CHECKING, Any

from surfel.memory import return_free_memory
from surfel.mesh.extract import extract_mesh

if TYPE_CHECKING:
    from surfel.harness.stages.inputs import Inputs
    from surfel.harness.store.stage import Stage


def compute(inputs: "Inputs", stage: "Stage") -> dict[str, Any]:
    return_free_memory()  # the training's
    extract_mesh(inputs.model, inputs.scene, inputs.run.settings).save(stage.folder / "mesh.ply")
    return {}
