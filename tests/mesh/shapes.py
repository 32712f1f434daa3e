"""Meshes and depth maps in closed form."""

import numpy as np
import torch

from surfel.camera import Camera
from surfel.mesh.mesh import Mesh
from surfel.scene import View
from surfel.settings import MeshSettings


def settings(voxel=None, truncation=None, max_depth=None, clusters=50, **others):
    return MeshSettings("median", voxel, truncation, max_depth, clusters, **others)


def sheet(cells, side=1.0, centre=(0, 0, 0)):
    """A square at constant z, of 2 * cells**2 faces."""
    ticks = np.linspace(-side / 2, side / 2, cells + 1)
    vertices = np.stack(np.meshgrid(ticks, ticks, [0.0]), -1).reshape(-1, 3) + centre
    corners = np.arange(len(vertices)).reshape(cells + 1, -1)[:-1, :-1].reshape(-1, 1)
    faces = np.concatenate([corners + np.array(steps) for steps in ([0, 1, cells + 1], [cells + 2, cells + 1, 1])])
    return Mesh(vertices, faces, np.random.default_rng(0).integers(256, size=vertices.shape, dtype=np.uint8))


def joined(*meshes):
    offsets = np.cumsum([0] + [len(mesh.vertices) for mesh in meshes[:-1]])
    return Mesh(
        np.concatenate([mesh.vertices for mesh in meshes]),
        np.concatenate([mesh.faces + offset for mesh, offset in zip(meshes, offsets, strict=True)]),
        np.concatenate([mesh.colors for mesh in meshes]),
    )


def area_vectors(mesh):
    a, b, c = mesh.vertices[mesh.faces.T]
    return np.cross(b - a, c - a) / 2


def camera_at(position=(0, 0, 0), yaw=0.0, width=80, height=60, focal=100.0):
    pose = np.eye(4)
    pose[:3, :3] = [[np.cos(yaw), 0, -np.sin(yaw)], [0, 1, 0], [np.sin(yaw), 0, np.cos(yaw)]]
    pose[:3, 3] = -pose[:3, :3] @ position
    return Camera([[focal, 0, width / 2], [0, focal, height / 2], [0, 0, 1]], pose, width, height)


def ring(distance, centre=(0, 0, 0), count=7):
    """Cameras around `centre`, looking at it."""
    yaws = 0.1 + np.arange(count) * 2 * np.pi / count
    return [camera_at(centre - distance * np.array([np.sin(yaw), 0, np.cos(yaw)]), yaw) for yaw in yaws]


def view_of(camera, mask=None):
    return View("view", camera, torch.zeros(camera.height, camera.width, 3, dtype=torch.uint8), mask)


def rays(camera):
    """(H, W, 3), in the world, of unit depth."""
    x, y = np.meshgrid(np.arange(camera.width) + 0.5, np.arange(camera.height) + 0.5)
    local = np.stack([x, y, np.ones_like(x)], -1) @ np.linalg.inv(camera.intrinsics.numpy()).T
    return local @ camera.world_to_camera[:3, :3].numpy()


def plane_depth(camera, normal, offset):
    return (offset - camera.centre.numpy() @ normal) / (rays(camera) @ normal)


def wall(camera):
    return plane_depth(camera, np.array([0, 0, 1]), 2.003)


def sphere_depth(camera, centre=(0, 0, 0), radius=1.0):
    direction, to_centre = rays(camera), centre - camera.centre.numpy()
    a, b = (direction**2).sum(-1), direction @ to_centre
    discriminant = b**2 - a * (to_centre @ to_centre - radius**2)
    return np.where(discriminant > 0, (b - np.sqrt(np.abs(discriminant))) / a, 0)


def renderer(depth_of, color=(0.5, 0.5, 0.5)):
    def render(view):
        depth = depth_of(view.camera).astype(np.float32)
        return depth, np.full((*depth.shape, 3), color, np.float32)

    return render
