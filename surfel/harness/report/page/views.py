"""Which of a scene's views the pictures are taken from, and at what size."""

import math
from collections.abc import Sequence
from pathlib import PurePath

import numpy as np

from surfel.camera import Camera
from surfel.errors import SurfelError
from surfel.scene import Scene, View

PIXELS, LEAST_WIDTH = 960 * 720, 800
_ROUNDS = 5


def enlarged(camera: Camera, turns: int, zoom: float = 1) -> Camera:
    """A mesh has no resolution of its own, so it is drawn large. Its picture is then given so many quarter `turns`."""
    width = camera.height if turns % 2 else camera.width
    zoom *= max(math.sqrt(PIXELS / (camera.width * camera.height)), LEAST_WIDTH / width)
    return camera.resized(round(zoom * camera.width), round(zoom * camera.height))


def named_view(scene: Scene, name: str) -> View:
    """By its photo's name, with or without the suffix, or else by its number in the order of the names."""
    views = sorted([*scene.views, *scene.test_views], key=lambda view: view.name)
    numbered = {str(number): view for number, view in enumerate(views)}
    stems = {view.name.removesuffix(PurePath(view.name).suffix): view for view in views}
    if (view := (numbered | stems | {view.name: view for view in views}).get(name)) is None:
        raise SurfelError(f"the scene has no view {name}. Its {len(views)} views begin with {views[0].name}.")
    return view


def spread_views(views: Sequence[View], count: int) -> list[View]:
    """Each is typical of a group of cameras, and each is as unlike those before it as can be.

    The farthest cameras themselves would be poor ones: at the edge of a capture little was seen twice.
    """
    centres = np.stack([view.camera.centre.numpy() for view in views])
    forwards = np.stack([view.camera.world_to_camera[2, :3].numpy() for view in views])
    reach = np.linalg.norm(centres - centres.mean(axis=0), axis=1).max() or 1
    places = np.hstack([centres / reach, forwards])

    def distances(some: np.ndarray) -> np.ndarray:
        return np.linalg.norm(places[:, None] - some, axis=2)

    def farthest_first(candidates: np.ndarray) -> list[int]:
        chosen = [candidates[distances(places.mean(axis=0))[candidates].argmin()]]
        while len(chosen) < count and (gaps := distances(places[chosen]).min(axis=1)[candidates]).any():
            chosen.append(candidates[gaps.argmax()])
        return chosen

    chosen = farthest_first(np.arange(len(views)))
    for _ in range(_ROUNDS):
        groups = distances(places[chosen]).argmin(axis=1)
        means = np.stack([places[groups == group].mean(axis=0) for group in np.unique(groups)])
        chosen = list(distances(means).argmin(axis=0))
    return [views[index] for index in farthest_first(np.array(chosen))]
