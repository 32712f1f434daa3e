"""2D Gaussian Splatting (Huang et al., SIGGRAPH 2024)."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from surfel.errors import SurfelError
from surfel.settings import Raster

if TYPE_CHECKING:
    from surfel.camera import Camera
    from surfel.config.compose import configure
    from surfel.data.benchmark import Benchmark
    from surfel.mesh.extract import extract_mesh
    from surfel.mesh.mesh import Mesh
    from surfel.metrics.evaluate import image_metrics
    from surfel.model import Model
    from surfel.pipeline import load_scene, score_mesh
    from surfel.raster.maps import Maps
    from surfel.raster.native import render
    from surfel.scene import Scene, View
    from surfel.surfels import Gaussians, Surfels
    from surfel.train.trainer import train_model

__all__ = [
    "Benchmark", "Camera", "Gaussians", "Maps", "Mesh", "Model", "Raster", "Scene", "SurfelError", "Surfels", "View",
    "configure", "extract_mesh", "image_metrics", "load_scene", "render", "score_mesh", "train_model",
]  # fmt: skip

# The module of each name. It is imported on first use, so that `--help` and a mistyped key do not wait for torch.
PUBLIC = {
    "Benchmark": "surfel.data.benchmark",
    "Camera": "surfel.camera",
    "Gaussians": "surfel.surfels",
    "Maps": "surfel.raster.maps",
    "Mesh": "surfel.mesh.mesh",
    "Model": "surfel.model",
    "Scene": "surfel.scene",
    "Surfels": "surfel.surfels",
    "View": "surfel.scene",
    "configure": "surfel.config.compose",
    "extract_mesh": "surfel.mesh.extract",
    "image_metrics": "surfel.metrics.evaluate",
    "load_scene": "surfel.pipeline",
    "render": "surfel.raster.native",
    "score_mesh": "surfel.pipeline",
    "train_model": "surfel.train.trainer",
}


def __getattr__(name: str) -> Any:
    if name not in PUBLIC:
        raise AttributeError(f"module 'surfel' has no attribute {name!r}")
    return getattr(import_module(PUBLIC[name]), name)
