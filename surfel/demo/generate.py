"""Writes one built-in scene in DTU's layout."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

from surfel.data.colmap import ColmapCamera, ColmapImage, write_text_model
from surfel.demo import objects
from surfel.demo.rig import Rig, surround
from surfel.demo.solid import Solid
from surfel.demo.sparse import sparse_points
from surfel.demo.studio import Studio
from surfel.demo.truth import write_projections, write_truth

WIDTH, HEIGHT = 320, 240
MASK_WIDTH = 1600  # fixed by DTU's protocol
THREADS = 2


def generate(folder: Path, name: str, views: int = 36, truth_spacing_mm: float = 0.5) -> None:
    solid = Solid(getattr(objects, name)())
    studio = Studio(solid)
    rig = surround(solid.mesh.vertices, views, WIDTH, HEIGHT)
    mask_rig = rig.resized(MASK_WIDTH)
    for subfolder in ("images", "mask", "truth"):
        (folder / subfolder).mkdir(parents=True)

    def write_view(view: int) -> None:
        photo = studio.photograph(rig, view)
        photo.save(folder / "images" / photo_name(view))
        studio.silhouette(mask_rig, view, photo).save(folder / "mask" / f"{view:03}.png", compress_level=1)

    with ThreadPoolExecutor(THREADS) as pool:
        truth = pool.submit(write_truth, folder / "truth", solid, rig, truth_spacing_mm)
        list(pool.map(write_view, range(views)))
        truth.result()
    write_projections(folder / "cameras.npz", mask_rig)
    write_model(folder, rig, *sparse_points(studio, rig, np.random.default_rng(0)))


def photo_name(view: int) -> str:
    return f"{view:04}.png"


def write_model(folder: Path, rig: Rig, points: np.ndarray, colors: np.ndarray) -> None:
    camera = ColmapCamera(1, "PINHOLE", rig.width, rig.height, (rig.focal, rig.focal, rig.width / 2, rig.height / 2))
    images = [ColmapImage(photo_name(view), 1, pose) for view, pose in enumerate(rig.world_to_cameras)]
    write_text_model(folder / "sparse/0", camera, images, points, colors)
