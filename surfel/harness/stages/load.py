"""Takes in a model or a mesh from elsewhere, in place of a training."""

import shutil
from typing import TYPE_CHECKING, Any

from surfel.mesh.mesh import Mesh
from surfel.model import Model, learned_file

if TYPE_CHECKING:
    from surfel.harness.stages.inputs import Inputs
    from surfel.harness.store.stage import Stage


def compute(inputs: "Inputs", stage: "Stage") -> dict[str, Any]:
    settings = inputs.run.settings
    if settings.mesh_file:
        Mesh.load(settings.mesh_file).save(stage.folder / "mesh.ply")
        return {}
    assert settings.surfels_file
    count = len(Model.load(settings.surfels_file, inputs.scene, settings).surfels)
    copy = shutil.copyfile(settings.surfels_file, stage.folder / "surfels.ply")
    if learned_file(settings.surfels_file).is_file():
        shutil.copyfile(learned_file(settings.surfels_file), learned_file(copy))
    return {"surfels": count}
