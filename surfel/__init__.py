"""2D Gaussian Splatting (Huang et al., SIGGRAPH 2024)."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from surfel.errors import SurfelError
from surfel.settings import Raster

if TYPE_CHECKING:
    from surfel.camera import Camera
    from surfel.raster.maps import Maps
    from surfel.raster.native import render
    from surfel.surfels import Gaussians, Surfels

__all__ = ["Camera", "Gaussians", "Maps", "Raster", "SurfelError", "Surfels", "render"]

# Imported on first use, so that `--help` and a mistyped key do not wait for torch.
_MODULE_OF = {
    "Camera": "surfel.camera",
    "Gaussians": "surfel.surfels",
    "Maps": "surfel.raster.maps",
    "Surfels": "surfel.surfels",
    "render": "surfel.raster.native",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULE_OF:
        raise AttributeError(f"module 'surfel' has no attribute {name!r}")
    return getattr(import_module(_MODULE_OF[name]), name)
