"""The public name of the function that generates a built-in scene. No other module of `surfel.data` imports it."""

from surfel.demo import ensure_scene

__all__ = ["ensure_scene"]
