"""From a model to its mesh, by the mesher that the settings name."""

from collections.abc import Callable
from copy import copy
from typing import Any

import numpy as np
import torch

from surfel.camera import Camera
from surfel.errors import SurfelError
from surfel.frame import SceneFrame
from surfel.mesh.decimate import decimated
from surfel.mesh.frames import Render
from surfel.mesh.mesh import Mesh
from surfel.model import Model
from surfel.parts import load_part
from surfel.raster.maps import Maps
from surfel.scene import Scene, View
from surfel.settings import DepthKind, Settings
from surfel.surfels import MAX_SH_DEGREE

Renderer = Callable[..., Maps]  # of a view or a camera, with the options of `surfel.render`


def extract_mesh(model: Model, scene: Scene, settings: Settings) -> Mesh:
    """Meshes the model, in the input's coordinates."""
    # The mesher works in the input's units, which are those of its settings and messages, but about the scene's centre.
    units, position = SceneFrame(scale=model.frame.scale), SceneFrame(centre=model.frame.centre)

    def for_mesher(view: View) -> View:
        camera = units.camera_to_input(view.camera)
        if settings.mesh.principal_point == "shifted":
            shift = camera.intrinsics.new_tensor([[0, 0, 0.5], [0, 0, 0.5], [0, 0, 0]])
            camera = Camera(camera.intrinsics + shift, camera.world_to_camera, camera.width, camera.height)
        return View(view.name, camera, view.image, view.mask)

    solid = model.without_backdrop()
    true_views = {for_mesher(view): view for view in scene.decode().views}

    def render(view: View | Camera, **options: Any) -> Maps:
        camera = view if isinstance(view, Camera) else view.camera
        true_view = true_views.get(view) or units.camera_from_input(camera)  # type: ignore[arg-type]
        maps = copy(solid.render(true_view, **options))
        for name in {"depth_sum", "median_depth"} & vars(maps).keys():
            depths = getattr(maps, name) / units.scale
            setattr(maps, name, depths if solid is model else torch.where(maps.alpha > 0.5, depths, 0))
        if solid is not model:  # the colours were fitted with the backdrop showing through
            maps.color = model.render(
                true_view, sh_degree=options.get("sh_degree", MAX_SH_DEGREE), geometry=False
            ).color
        return maps

    method = settings.mesh.method
    with torch.no_grad():
        surfels = units.surfels_to_input(solid.surfels)
        mesh = load_part("mesh", method, settings)(surfels, list(true_views), render, settings.mesh)
    if not isinstance(mesh, Mesh) or not len(mesh.faces) or np.shape(mesh.faces)[1:] != (3,):
        raise SurfelError(f"mesh={method} must return a surfel.Mesh, with at least one triangle.")
    mesh = Mesh(np.asarray(mesh.vertices, np.float64), np.asarray(mesh.faces), np.asarray(mesh.colors))
    if mesh.colors.dtype != np.uint8 or mesh.colors.shape != mesh.vertices.shape:
        raise SurfelError(f"The colours of mesh={method} must be (V, 3) uint8.")
    if settings.mesh.max_faces:
        mesh = decimated(mesh, settings.mesh.max_faces)
    return position.mesh_to_input(mesh)


def depth_and_color(render: Renderer, depth: DepthKind) -> Render:
    """What fusion reads of each view: a depth, and the colour that does not depend on the direction."""

    def frame(view: View) -> tuple[np.ndarray, np.ndarray]:
        maps = render(view, sh_degree=0)
        return maps.depth(depth).cpu().numpy(), maps.color.cpu().numpy()

    return frame
