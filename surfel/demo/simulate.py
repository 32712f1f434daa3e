"""Writes a built-in place as an ordinary capture: photos, a COLMAP model, and a mesh to be scored against."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
from PIL import Image

from surfel.data.points import Points
from surfel.demo import places
from surfel.demo.features import feature_points
from surfel.demo.generate import THREADS, photo_name, write_model
from surfel.demo.lighting import LitSolid
from surfel.demo.sensor import expose
from surfel.demo.shapes import merge
from surfel.demo.solid import Solid
from surfel.demo.studio import SUPERSAMPLING
from surfel.mesh.mesh import Mesh


def simulate(folder: Path, name: str) -> None:
    write_capture(folder, getattr(places, name)())


def write_capture(folder: Path, place: places.Place) -> None:
    solid = Solid(place.subject + place.background)
    lit = LitSolid(solid, place.lights)
    truth = merge([shape for shape, _ in place.subject])
    rig, fine = place.rig, place.rig.resized(place.rig.width * SUPERSAMPLING)
    for subfolder in ("images", "truth"):
        (folder / subfolder).mkdir(parents=True)

    def write_view(view: int) -> Points:
        eye, random = rig.centres[view], np.random.default_rng(view)
        hit, points = solid.cast(eye, fine.directions(view, *np.ogrid[: fine.height, : fine.width]))
        radiance = np.zeros((*hit.shape, 3), np.float32)
        radiance[hit] = lit.radiance(points, eye)
        photo = expose(radiance, random)
        Image.fromarray(photo).save(folder / "images" / photo_name(view), compress_level=1)
        return feature_points(photo, rig, view, solid, len(truth.triangles), random)

    with ThreadPoolExecutor(THREADS) as pool:
        positions, colors = zip(*pool.map(write_view, range(len(rig.centres))), strict=True)
    write_model(folder, rig, np.concatenate(positions), np.concatenate(colors))
    Mesh(truth.vertices, truth.triangles).save(folder / "truth/mesh.ply")
    (folder / "truth/protocol.yaml").write_text(f"tau: {place.tau}\n")
