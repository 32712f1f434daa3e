"""Two small scenes that are traced in closed form: a ball before a far sky, and the corner of a room."""

import math
from functools import cache

import torch

from surfel import Scene, View
from tests.support import pinhole

WIDTH, HEIGHT, FOCAL = 96, 72, 90


def looking_at(eye, target):
    eye, forward = torch.tensor(eye).double(), torch.tensor(target).double() - torch.tensor(eye)
    forward /= forward.norm()
    right = torch.linalg.cross(forward, forward.new_tensor([0, 0, 1]))
    right /= right.norm()
    pose = torch.eye(4).double()
    pose[:3, :3] = torch.stack([right, torch.linalg.cross(forward, right), forward])
    pose[:3, 3] = -pose[:3, :3] @ eye
    return pinhole(WIDTH, HEIGHT, FOCAL, world_to_camera=pose)


def marble(points):
    """From about 0 to 1, with no period."""
    waves = 13 * torch.randn(3, 24, generator=torch.Generator().manual_seed(0)).double()
    return (0.5 + 0.06 * (points @ waves + torch.arange(24)).sin().sum(-1)).clamp(0.05, 1)


def trace_ball(eye, rays):
    """The depths and grey values of a unit ball. The sky is smooth, and at an infinite depth."""
    square, along = rays.square().sum(-1), -rays @ eye
    reach = along**2 - square * (eye @ eye - 1)
    depths = torch.where(reach > 0, (along - reach.clamp(min=0).sqrt()) / square, torch.inf)
    sky = 0.6 + 0.3 * (rays / square.sqrt()[..., None])[..., 1]
    return depths, torch.where(reach > 0, marble(eye + rays * depths.nan_to_num(posinf=0)[..., None]), sky)


def trace_corner(eye, rays):
    """A marble floor at z = 0, and plain walls at x = 0 and y = 0, each with a marble skirting and a picture."""
    depths, wall = torch.where(rays < 0, -eye / rays, torch.inf).min(-1)
    points = eye + rays * depths[..., None]
    return depths, torch.where(is_plain(points), 0.6 + 0.2 * wall, marble(points))


def is_plain(points):
    along, height = points[..., :2].amax(-1), points[..., 2]
    return (height > 0.25) & ~(((along - 0.9).abs() < 0.3) & ((height - 0.9).abs() < 0.25))


def photographed(trace, cameras):
    """The scene, with a few of its points, and its views' true depths."""
    views, depths, points = [], [], []
    for index, camera in enumerate(cameras):
        rays = camera.unproject(torch.ones(HEIGHT, WIDTH).double()) - camera.centre
        depth, grey = trace(camera.centre, rays)
        views.append(View(f"{index}.png", camera, (255 * grey[..., None].expand(-1, -1, 3)).round().byte()))
        depths.append(depth.float())
        points.append(camera.unproject(depth)[HEIGHT // 2 :: 9, ::9].flatten(0, 1))
    points = torch.cat(points).float()
    points = points[points.isfinite().all(1)]
    return Scene(tuple(views), points, torch.full((len(points), 3), 128, dtype=torch.uint8)), depths


@cache
def ball():
    angles = [(0.2 * index, 0.3 + 0.4 * (index % 2)) for index in range(9)]
    eyes = [[3.5 * math.cos(turn), 3.5 * math.sin(turn), height] for turn, height in angles]
    return photographed(trace_ball, [looking_at(eye, [0.0, 0, 0]) for eye in eyes])


@cache
def corner():
    angles = [(0.4 + 0.1 * index, 1.2 + 0.4 * (index % 2)) for index in range(9)]
    eyes = [[3 * math.cos(turn), 3 * math.sin(turn), height] for turn, height in angles]
    return photographed(trace_corner, [looking_at(eye, [0.3, 0.3, 0.4]) for eye in eyes])
