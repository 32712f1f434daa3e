"""Small scenes and comparisons that several test files share."""

import math
from dataclasses import replace

import torch

from surfel import Camera, Surfels, configure, render, train_model
from surfel.scene import Scene, View
from surfel.surfels import SH_CONSTANT, rotation_matrices
from surfel.train.trainer import Trainer

MAPS = ("color", "alpha", "depth_sum", "normal", "median_depth", "distortion")
MAP_TOLERANCE, GRADIENT_TOLERANCE = 1e-3, 3e-3


def relative_error(ours, theirs):
    ours, theirs = (torch.as_tensor(values).detach().cpu().double() for values in (ours, theirs))
    return float((ours - theirs).norm() / theirs.norm().clamp(min=1e-30))


def gpu_error(device):
    """The relative error that a GPU's approximate instructions can add to a hit's weight.

    CUDA documents 2 ulp for `exp2f`, which gives the opacity and the Gaussian, and 2 for `__fdividef`, the reciprocal.
    """
    return (2 + 2 + 2) * torch.finfo(torch.float32).eps if device.type == "cuda" else 0


def pinhole(width, height, fx, fy=None, cx=None, cy=None, world_to_camera=None):
    intrinsics = [[fx, 0, cx or width / 2], [0, fy or fx, cy or height / 2], [0, 0, 1]]
    return Camera(intrinsics, torch.eye(4) if world_to_camera is None else world_to_camera, width, height)


def disks(means, scales, opacities, quats=(1.0, 0.0, 0.0, 0.0), colors=1.0):
    """Surfels from activated values, each of which may be given once for all."""
    means = torch.as_tensor(means, dtype=torch.float32).reshape(-1, 3)

    def each(values, *shape):
        return torch.as_tensor(values, dtype=torch.float32).expand(len(means), *shape).clone()

    sh = torch.zeros(len(means), 16, 3)
    sh[:, 0] = (each(colors, 3) - 0.5) / SH_CONSTANT
    return Surfels(means, each(quats, 4), each(scales, 2).log(), each(opacities).logit(), sh)


def random_scene(seed, count=60, width=45, height=37, log_scale=-2.2, distance=2.5):
    """Surfels about the origin, and a turned camera with an off-centre principal point that looks at them."""
    generator = torch.Generator().manual_seed(seed)

    def normal(*shape):
        return torch.randn(shape, generator=generator)

    surfels = Surfels(
        0.5 * normal(count, 3),
        normal(count, 4),
        log_scale + 0.8 * normal(count, 2),
        2 * normal(count),
        0.4 * normal(count, 16, 3),
    )
    pose = torch.eye(4).double()
    pose[:3, :3], pose[2, 3] = rotation_matrices(normal(4).double()), distance
    return surfels, pinhole(width, height, 1.1 * width, 1.3 * width, 0.42 * width, 0.56 * height, pose)


def gradients(renderer, surfels, camera, upstream, **options):
    """The maps, and the gradients of Σ map × upstream over the maps that `upstream` names."""
    leaves = surfels.map(lambda tensor: tensor.detach().clone().requires_grad_())
    screen = leaves.means.new_zeros(len(leaves), 2, requires_grad=True)
    maps = renderer(leaves, camera, screen=screen, **options)
    loss = sum((getattr(maps, name) * weights.to(screen.device)).sum() for name, weights in upstream.items())
    inputs = {**leaves.tensors(), "screen": screen}
    found = torch.autograd.grad(loss, list(inputs.values()), materialize_grads=True)
    return maps, {name: gradient.cpu() for name, gradient in zip(inputs, found, strict=True)}


def random_upstream(camera, names=MAPS, seed=0):
    generator = torch.Generator().manual_seed(seed)
    shapes = {name: (camera.height, camera.width, *[3] * (name in ("color", "normal"))) for name in names}
    return {name: torch.randn(shape, generator=generator) for name, shape in shapes.items()}


def settings(*overrides):
    """As the command line gives them, with the release's schedule."""
    return configure("schedule=30k", "device=cpu", *overrides)


def trainer_on(device, scene, chosen):
    return Trainer(scene, replace(chosen, device=str(device)))


def trained(scene, chosen, device="cpu"):
    return train_model(scene, replace(chosen, device=str(device))).surfels


def same(a, b):
    """Whether two sets of surfels have the same bits."""
    ours, theirs = a.parameters(), b.parameters()
    return ours.keys() == theirs.keys() and all(torch.equal(ours[name], theirs[name]) for name in ours)


def photographed_scene(views=6, width=40, height=30, points=301):
    """Renders of random surfels from a ring of cameras, with random starting points."""
    subject, _ = random_scene(0, count=40, log_scale=-2)
    shots = []
    for index in range(views):
        angle = math.pi * index / views
        pose = torch.eye(4).double()
        pose[:3, :3], pose[2, 3] = rotation_matrices(pose.new_tensor([math.cos(angle), 0, math.sin(angle), 0])), 3
        camera = pinhole(width, height, width, world_to_camera=pose)
        photo = (255 * render(subject, camera, 0).color.clamp(0, 1)).round().byte()
        shots.append(View(f"{index}.png", camera, photo))
    positions = 0.5 * torch.randn(points, 3, generator=torch.Generator().manual_seed(1))
    return Scene(tuple(shots), positions, torch.full((points, 3), 128, dtype=torch.uint8))


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    return folder
