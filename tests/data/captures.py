"""A small capture with a known answer, and the ways that people's tools save one."""

import json
from dataclasses import dataclass, replace

import numpy as np
from PIL import Image
from scipy.ndimage import gaussian_filter, map_coordinates

from surfel.data.colmap import ColmapCamera, ColmapImage, write_text_model

RADIUS = 0.8  # of a ball at the origin, in a round room of five times that


def look(centre, target):
    forward = np.subtract(target, centre) / np.linalg.norm(np.subtract(target, centre))
    right = np.cross(forward, (0, 0, 1))
    right /= np.linalg.norm(right)
    pose = np.eye(4)
    pose[:3, :3] = right, np.cross(forward, right), forward
    pose[:3, 3] = -pose[:3, :3] @ centre
    return pose


def on_ball(count):
    directions = np.random.default_rng(0).normal(size=(count, 3))
    return RADIUS * directions / np.linalg.norm(directions, axis=1, keepdims=True)


def centres(poses):
    return np.linalg.inv(poses)[:, :3, 3]


@dataclass
class Ball:
    poses: np.ndarray
    pinhole: tuple
    photos: list  # (H, W, 3) uint8
    masks: list  # (H, W) bool
    points: np.ndarray

    @classmethod
    def shot(cls, views=6, width=64, step=2 * np.pi / 6, shift=0.0):
        height, angles = width * 3 // 4, step * np.arange(views)
        fx, fy, cx, cy = pinhole = (0.9 * width, 0.9 * width, (0.5 + shift) * width, height / 2)
        poses = np.stack([look(np.array([3 * np.cos(a), 3 * np.sin(a), 0.3 * np.sin(7 * a)]), 0) for a in angles])
        noise = gaussian_filter(np.random.default_rng(0).normal(size=(48, 48, 48)), 1, mode="wrap")
        x, y = np.meshgrid(np.arange(width) + 0.5, np.arange(height) + 0.5)
        photos, masks = [], []
        for pose, eye in zip(poses, centres(poses), strict=True):
            rays = np.dstack([(x - cx) / fx, (y - cy) / fy, np.ones_like(x)]) @ pose[:3, :3]
            rays /= np.linalg.norm(rays, axis=2, keepdims=True)
            middle = -rays @ eye
            miss = eye @ eye - middle**2
            masks.append(miss < RADIUS**2)
            reach = np.where(masks[-1], -np.sqrt(abs(RADIUS**2 - miss)), np.sqrt((5 * RADIUS) ** 2 - miss))
            hits = (eye + rays * (middle + reach)[..., None]) * np.where(masks[-1], 22, 9)[..., None]
            grey = 128 + 350 * map_coordinates(noise, hits.transpose(2, 0, 1), order=1, mode="grid-wrap")
            photos.append(np.dstack([grey.clip(20, 255).astype(np.uint8)] * 3))
        return cls(poses, pinhole, photos, masks, np.concatenate([on_ball(300), 5 * on_ball(60)]))

    def moved(self, scale, offset):
        poses = self.poses.copy()
        poses[:, :3, 3] = scale * poses[:, :3, 3] - poses[:, :3, :3] @ np.full(3, offset)
        return replace(self, poses=poses, points=scale * self.points + offset)

    @property
    def names(self):
        return [f"{index:02}.png" for index in range(len(self.poses))]

    @property
    def size(self):
        return self.photos[0].shape[1::-1]

    def save_photos(self, folder, names=None, arrays=None):
        for name, array in zip(names or self.names, arrays or self.photos, strict=True):
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            Image.fromarray(array).save(folder / name)
        return folder

    def save_model(self, folder, names=None, camera=None):
        images = [ColmapImage(name, 1, pose) for name, pose in zip(names or self.names, self.poses, strict=False)]
        camera = camera or ColmapCamera(1, "PINHOLE", *self.size, self.pinhole)
        write_text_model(folder, camera, images, self.points, np.full(self.points.shape, 128))

    def as_colmap(self, folder, names=None):
        self.save_photos(folder / "images", names)
        self.save_model(folder / "sparse/0", names)
        return folder

    def as_transforms(self, folder, names=None, each=lambda index: {}, **keys):
        self.save_photos(folder / "images", names)
        frames = [
            {"file_path": f"images/{name}", "transform_matrix": (np.linalg.inv(pose) * [1, -1, -1, 1]).tolist()}
            | each(index)
            for index, (name, pose) in enumerate(zip(names or self.names, self.poses, strict=True))
        ]
        camera = dict(zip(["fl_x", "fl_y", "cx", "cy", "w", "h"], [*self.pinhole, *self.size], strict=True))
        text = json.dumps(camera | keys | {"frames": frames}, indent=1, ensure_ascii=False)
        (folder / "transforms.json").write_text(text, encoding="utf-8")
        return folder


def input_poses(scene):
    return np.stack([scene.frame.camera_to_input(view.camera).world_to_camera for view in scene.views])


def input_points(scene):
    return scene.frame.points_to_input(scene.points.numpy())
