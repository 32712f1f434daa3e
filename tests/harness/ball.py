"""A finished run that needs no training: a ball, red above and blue below, in a ring of cameras."""

import numpy as np
import torch
import trimesh
from PIL import Image
from scipy.spatial.transform import Rotation

from surfel.config.schema import plain
from surfel.harness.store.result import Result
from surfel.mesh.mesh import Mesh
from tests.support import disks, settings

TILT = Rotation.from_rotvec([0.7, -1.9, 0.4])  # from the ball's axes, where z is up, to the input's
UP = TILT.apply([0, 0, 1])
CENTRE, RADIUS = np.array([1e6, -2e6, 5e5]), 0.01
DISTANCE, FOCAL, WIDTH, HEIGHT = 4, 80, 64, 48  # the first in radii
RED, BLUE = (200, 30, 30), (30, 30, 200)


def make_scene(folder, roll=0):
    """In COLMAP's text format. `roll` turns each camera clockwise, in degrees."""
    (folder / "images").mkdir(parents=True)
    (folder / "sparse/0").mkdir(parents=True)
    lines = []
    for index, angle in enumerate(np.linspace(0, 2 * np.pi, 8, endpoint=False)):
        outward = np.array([np.cos(angle), np.sin(angle), 0])
        rotation = TILT.apply([np.cross([0, 0, 1], outward), [0, 0, -1], -outward])
        rotation = Rotation.from_euler("z", -roll, degrees=True).as_matrix() @ rotation
        translation = -rotation @ (CENTRE + DISTANCE * RADIUS * TILT.apply(outward))
        pose = [*np.roll(Rotation.from_matrix(rotation).as_quat(), 1), *translation]
        lines.append(f"{index + 1} {' '.join(map(str, pose))} 1 {index}.png\n\n")
        Image.new("RGB", (WIDTH, HEIGHT)).save(folder / f"images/{index}.png")
    points = CENTRE + RADIUS * trimesh.creation.icosphere(1).vertices
    texts = {
        "cameras": f"1 PINHOLE {WIDTH} {HEIGHT} {FOCAL} {FOCAL} {WIDTH / 2} {HEIGHT / 2}\n",
        "images": "".join(lines),
        "points3D": "".join(f"{index + 1} {x} {y} {z} 9 9 9 0.5\n" for index, (x, y, z) in enumerate(points)),
    }
    for name, text in texts.items():
        (folder / f"sparse/0/{name}.txt").write_text(text)
    return folder


def make_run(folder, scene, top=RED, axes=None, until="mesh"):
    folder.mkdir(parents=True)
    sphere = trimesh.creation.icosphere(4)
    normals = np.array(sphere.vertices)
    colors = np.where((normals @ UP > 0)[:, None], top, BLUE).astype(np.uint8)
    quats = np.column_stack([1.000001 + normals[:, 2], np.cross([0, 0, 1], normals)])  # from z to the normal
    quats[np.linalg.norm(quats, axis=1) < 1e-3] = 0, 1, 0, 0
    model = disks(normals, 0.04 * RADIUS, 0.99, quats, colors / 255)
    type(model)(**model.tensors() | {"means": torch.from_numpy(CENTRE + RADIUS * normals)}).save(folder / "surfels.ply")
    if until == "mesh":
        Mesh(CENTRE + RADIUS * normals, np.array(sphere.faces), colors).save(folder / "mesh.ply")
    config = plain(settings("data=folder", f"data.root={scene}", "data.downscale=1", f"until={until}"))
    Result(status="done", axes=axes or {}, config=config | {"device": "cuda:7"}).save(folder)  # another machine's
    return folder
