"""Finds out whether Open3D works here, so that a lack of it is told before training and not after."""

from importlib import import_module

from surfel.errors import SurfelError


def require_open3d(purpose: str) -> None:
    """Imports Open3D, or says what is missing. `purpose` starts the message, as in "Meshing"."""
    try:
        import_module("open3d")
    except (ImportError, OSError) as error:
        raise SurfelError(f"{purpose} needs Open3D ({error}).") from error
