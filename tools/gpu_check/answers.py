"""Right answers at full size: the device against the CPU's widest kernels, against itself, and against a floor."""

import os
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, TypeVar
from unittest import mock

import torch
from torch import Tensor

import surfel
from gpu_check import models
from gpu_check.job import Job
from surfel import Camera, Maps, Scene, Surfels
from surfel.losses.multiview import warped_ncc_loss
from surfel.losses.normal import normal_loss
from surfel.losses.photometric import photometric_loss
from surfel.settings import Settings
from surfel.train.trainer import Trainer

MAPS = ("color", "alpha", "depth_sum", "normal", "median_depth", "distortion", "features")
FEATURE_CHANNELS = 5
FIRST_STEPS = 5

# As in the tests. But among millions of hits, rounding moves a few across a threshold, and those of a surfel that is
# seen edge-on have huge gradients. So a share of the values is held only to a wider tolerance.
MAP_TOLERANCE, GRADIENT_TOLERANCE = 1e-3, 3e-3
OUTLIERS, WHOLE_TOLERANCE = 1e-3, 0.05
MOVE_TOLERANCE = 0.1
PSNR_TOLERANCE = 1  # in dB. Two builds of the CPU's kernels drift up to 0.3 apart
COUNT_TOLERANCE = 0.02

T = TypeVar("T")
Tensors = dict[str, Tensor]


def maps(job: Job) -> None:
    scene, settings = models.load_scene(job), models.configure(job)
    # The first surfels need no training, so they still tell something if that fails.
    compare_renders(job, "first surfels", models.snapshot(Trainer(scene, settings)), scene.views[0].camera)
    surfels = models.trained(job)
    compare_renders(job, "trained", surfels, scene.views[0].camera)
    compare_renders(job, "trained, l1", surfels, scene.views[len(scene.views) // 2].camera, distortion="l1")
    for recipe in ("recipe=best", "recipe=paper"):
        raster = models.configure(job, recipe).raster
        compare_renders(job, f"trained, {recipe}", surfels, scene.views[-1].camera, raster=raster)
    compare_losses(job, surfels, scene)


def training(job: Job) -> None:
    scene = models.load_scene(job)
    settings = models.configure(job, "schedule=quick", f"train.iterations={job.sizes.quick_steps}")
    first, second = (surfel.train_model(scene, settings).surfels for _ in range(2))
    job.check_range("schedule=quick: PSNR", models.psnr(first, scene, settings), least=job.sizes.least_psnr)
    check_same_bits(job, "schedule=quick", first.tensors(), second.tensors())
    for recipe in models.RECIPES:
        compare_trainings(job, recipe, scene, models.configure(job, recipe, *models.eventful(job.sizes.twin_steps)))


def compare_renders(job: Job, title: str, surfels: Surfels, camera: Camera, **options: Any) -> None:
    draw = partial(_maps_and_gradients, surfels, camera, options)
    found = draw(job.device)
    _compare(job, title, found, _on_reference(draw))
    check_same_bits(job, title, found, draw(job.device))


def compare_losses(job: Job, surfels: Surfels, scene: Scene) -> None:
    """Both sides are given the same maps."""
    losses = partial(_losses_and_gradients, surfel.render(surfels, scene.views[0].camera), scene)
    _compare(job, "losses", losses(job.device), _on_reference(losses))


def compare_trainings(job: Job, title: str, scene: Scene, settings: Settings) -> None:
    """Two trainings drift apart, so only their first steps are compared surfel by surfel."""
    start = models.snapshot(Trainer(scene, settings))
    # A sphere's rotation has only rounding errors for a gradient, which Adam would scale up to whole steps.
    start.log_scales.sub_(0.2 * torch.arange(start.SCALES, device=start.means.device))
    train = partial(_train, scene, settings, start)
    (moves, found), (expected_moves, expected) = train(job.device), _on_reference(train)
    for name, move in moves.items():
        job.check_range(f"{title}: first moves of {name}", _errors(move, expected_moves[name])[0], most=MOVE_TOLERANCE)
    job.check_range(f"{title}: surfels", len(found) / len(expected), 1 - COUNT_TOLERANCE, 1 + COUNT_TOLERANCE)
    gain = models.psnr(found, scene, settings) - models.psnr(expected.to(job.device), scene, settings)
    job.check_range(f"{title}: PSNR over the CPU's", gain, -PSNR_TOLERANCE, PSNR_TOLERANCE)
    check_same_bits(job, title, found.tensors(), train(job.device)[1].tensors())


def check_same_bits(job: Job, title: str, first: Tensors, second: Tensors) -> None:
    changed = [name for name in first if not torch.equal(first[name], second[name])]
    job.check(f"{title}: the same bits twice", not changed, f"{', '.join(changed)} differ" if changed else "")


def _on_reference(compute: Callable[[str], T]) -> T:
    with mock.patch.dict(os.environ, SURFEL_CPU_KERNELS=""):
        return compute("cpu")


def _compare(job: Job, title: str, found: Tensors, expected: Tensors) -> None:
    for name, values in expected.items():
        whole, bulk = _errors(found[name], values)
        tolerance = GRADIENT_TOLERANCE if " by " in name else MAP_TOLERANCE
        passed = bulk <= tolerance and whole <= WHOLE_TOLERANCE
        job.check(f"{title}: {name}", passed, f"error {whole:.2g}, and {bulk:.2g} without the outliers")


def _errors(found: Tensor, expected: Tensor) -> tuple[float, float]:
    """The norm of the difference over the norm of the expected values: of all, and with the outliers forgiven."""
    expected = expected.to(found.device).double().flatten()
    squares = (found.flatten() - expected).square()
    outliers = squares.topk(int(OUTLIERS * len(squares)), sorted=False).indices
    norm = expected.norm().clamp(min=1e-30)
    return float(squares.sum().sqrt() / norm), float(squares.index_fill(0, outliers, 0).sum().sqrt() / norm)


def _maps_and_gradients(surfels: Surfels, camera: Camera, options: dict[str, Any], device: str) -> Tensors:
    """Each map has a backward pass of its own, since in a sum the larger ones would hide the distortion's."""
    generator = torch.Generator().manual_seed(0)
    leaves = surfels.to(device).map(lambda tensor: tensor.detach().requires_grad_())
    features = torch.rand(len(surfels), FEATURE_CHANNELS, generator=generator).to(device).requires_grad_()
    screen = torch.zeros(len(surfels), 2, device=device, requires_grad=True)
    rendered = surfel.render(leaves, camera, background=(0.2, 0.5, 0.9), features=features, screen=screen, **options)
    inputs = leaves.tensors() | {"screen": screen, "features": features}
    found: Tensors = {}
    for name in MAPS:
        values = getattr(rendered, name)
        upstream = torch.rand(values.shape, generator=generator).to(device)
        found |= _with_gradients(name, values, inputs, upstream)
    del found["median_depth by log_scales"]  # it is zero, but for rounding
    return found


def _losses_and_gradients(rendered: Maps, scene: Scene, device: str) -> Tensors:
    names = ("color", "alpha", "depth_sum", "normal", "median_depth")
    inputs = {name: getattr(rendered, name).detach().to(device).requires_grad_() for name in names}
    given, (view, other) = Maps(**inputs), scene.views[:2]
    photos = view.image.to(device), other.image.to(device)
    losses = {
        "photometric": photometric_loss(given.color, photos[0], 0.2),
        "normal, code": normal_loss(given, view.camera, "median", "code"),
        "normal, paper": normal_loss(given, view.camera, "expected", "paper", "exact"),
        "multiview": warped_ncc_loss(
            given, (view.camera, other.camera), photos, noise=0.0015, tolerance=0.05, cutoff=0.9
        ),
    }
    found: Tensors = {}
    for name, loss in losses.items():
        found |= _with_gradients(name, loss, inputs, torch.ones_like(loss))
    return found


def _with_gradients(name: str, values: Tensor, inputs: Tensors, upstream: Tensor) -> Tensors:
    gradients = torch.autograd.grad(values, [*inputs.values()], upstream, retain_graph=True, allow_unused=True)
    found = {f"{name} by {each}": gradient for each, gradient in zip(inputs, gradients, strict=True)}
    return {name: values.detach()} | {key: gradient for key, gradient in found.items() if gradient is not None}


def _train(scene: Scene, settings: Settings, start: Surfels, device: str) -> tuple[Tensors, Surfels]:
    """How far the first steps move each parameter, and the surfels at the end."""
    start = start.to(device)
    trainer = Trainer(scene, replace(settings, device=device), start.map(Tensor.clone))
    models.advance(trainer, 1 + FIRST_STEPS)
    moves = {name: values - getattr(start, name) for name, values in models.snapshot(trainer).tensors().items()}
    models.advance(trainer, settings.train.iterations)
    return moves, models.snapshot(trainer)
