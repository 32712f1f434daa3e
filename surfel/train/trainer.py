"""The training loop."""

import sys

import torch
from torch import Tensor
from tqdm import tqdm

from surfel.errors import SurfelError
from surfel.losses.normal import normal_loss
from surfel.losses.photometric import photometric_loss
from surfel.raster.maps import Maps
from surfel.raster.native import render
from surfel.scene import Scene
from surfel.settings import TrainingSettings
from surfel.surfels import Surfels
from surfel.train.adam import Adam
from surfel.train.densify import Densifier
from surfel.train.randomness import view_order
from surfel.train.start import initial_surfels
from surfel.train.watch import LossWatch

CHECK_INTERVAL = 50


def train(scene: Scene, settings: TrainingSettings, device: torch.device) -> Surfels:
    trainer = Trainer(scene, settings, initial_surfels(scene, settings.seed).to(device))
    # As in the release, the model "at step k" is the one that step k would render: k − 1 steps have changed it.
    iterations = settings.train.iterations
    refresh_seconds = 0.2 if sys.stderr.isatty() else 30
    with tqdm(total=iterations, initial=1, desc="Training", unit="step", mininterval=refresh_seconds) as progress:
        for step in range(1, iterations):
            trainer.step(step)
            if step % CHECK_INTERVAL == 0:
                status = f"loss {trainer.watch.mean_loss:.4f}, {len(trainer.surfels)} surfels"
                progress.set_postfix_str(status, refresh=False)
            progress.update()
    trainer.watch.check(trainer.surfels)
    return trainer.surfels.map(torch.Tensor.detach)


class Trainer:
    def __init__(self, scene: Scene, settings: TrainingSettings, surfels: Surfels) -> None:
        self.views = scene.views
        self.settings = settings
        self.extent = scene.extent
        if self.extent < 1e-6 * float(scene.views[0].camera.centre.norm()) or self.extent == 0:
            raise SurfelError("All the photos were taken from one point, so they give no depth.")
        device = surfels.means.device
        self.photos = [view.image.to(device) for view in scene.views]
        self.background = torch.tensor(settings.train.background_color, device=device)
        self.optimizer = Adam(surfels)
        self.densifier = Densifier(settings, self.extent, self.optimizer)
        self.watch = LossWatch()

    @property
    def surfels(self) -> Surfels:
        return self.optimizer.surfels

    def step(self, step: int) -> None:
        """Steps count from 1."""
        index = self.view_index(step)
        screen = self.surfels.means.new_empty(len(self.surfels), 2).requires_grad_()
        maps, terms = self.losses(step, index, screen)
        torch.autograd.backward(list(terms.values()))
        self.watch.record(step, self.views[index].name, terms)

        if self.densifier.is_active(step):
            assert screen.grad is not None
            self.densifier.record(screen.grad, maps.radii)
        if step % CHECK_INTERVAL == 0 or self.densifier.densifies_at(step):
            self.watch.check(self.surfels)
        # Both drop the gradients of what they change, which so misses this step's update, as in the release.
        if self.densifier.densifies_at(step):
            self.densifier.densify(step)
        if self.densifier.resets_at(step):
            self.densifier.reset_opacities()
        self.optimizer.step(self.rates(step), self.settings.train.rates.higher_sh, self.sh_degree(step))

    def losses(self, step: int, view_index: int, screen: Tensor) -> tuple[Maps, dict[str, Tensor]]:
        """Renders the channels that this step's loss needs, and returns its weighted terms."""
        settings, camera = self.settings, self.views[view_index].camera
        dist_form = settings.dist.form if settings.dist.weight and step > settings.warmup.dist else "none"
        normal_form = settings.normal.form if settings.normal.weight and step > settings.warmup.normal else "none"
        maps = render(
            self.surfels,
            camera,
            self.sh_degree(step),
            self.background,
            geometry=dist_form != "none" or normal_form != "none",
            distortion=dist_form,
            ndc_far=settings.ndc.far,
            screen=screen,
        )
        terms = {"photometric": photometric_loss(maps.color, self.photos[view_index], settings.train.dssim_weight)}
        if dist_form != "none":
            terms["distortion"] = settings.dist.weight * maps.distortion.mean()
        if normal_form != "none":
            terms["normal"] = settings.normal.weight * normal_loss(maps, camera, settings.depth.kind, normal_form)
        return maps, terms

    def view_index(self, step: int) -> int:
        epoch, position = divmod(step - 1, len(self.views))
        return view_order(self.settings.seed, epoch, len(self.views))[position]

    def sh_degree(self, step: int) -> int:
        return min(step // self.settings.schedule.sh_interval, self.settings.train.sh_degree)

    def rates(self, step: int) -> dict[str, float]:
        rates = self.settings.train.rates
        decay = (rates.final_position / rates.position) ** min(step / self.settings.schedule.position_decay, 1)
        return {
            "means": rates.position * decay * self.extent,
            "quats": rates.rotation,
            "log_scales": rates.scale,
            "opacity_logits": rates.opacity,
            "sh": rates.color,
        }
