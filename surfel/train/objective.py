"""The losses of a step, and their gradients by the surfels.

Our own losses need no autograd: each kernel gives its gradients by the maps, which the rasterizer's backward pass takes
to the surfels. To a loss that is written in torch the maps are leaves, whose gradients are added to those.
"""

from dataclasses import replace
from typing import cast

import torch
from torch import Tensor

from surfel.backend import Workspace
from surfel.losses.masking import blanked
from surfel.losses.normal import set_normal_loss
from surfel.losses.photometric import set_photometric_loss
from surfel.raster.maps import Maps
from surfel.raster.passes import CHANNELS_OF, Channels, Job, backward_pass, drawing_rules, forward_pass
from surfel.settings import Settings
from surfel.train.exposure import exposed, exposed_backward
from surfel.train.photos import TrainingPhotos
from surfel.train.step import Step
from surfel.train.terms import ExtraLoss
from surfel.train.watch import Terms

SILHOUETTE_WEIGHT = 0.1
_COUNTS = ("radii", "hits")  # the maps that take no gradient


class Objective:
    def __init__(
        self, settings: Settings, photos: TrainingPhotos, extra: list[ExtraLoss], workspace: Workspace, scales: int
    ) -> None:
        self._rules = drawing_rules(settings.raster, scales)
        self.settings, self.photos, self.extra, self.workspace = settings, photos, extra, workspace
        self.background = torch.tensor(settings.train.background_color, device=workspace.device)

    def find_gradients(self, step: Step, sh_degree: int) -> Terms:
        """Renders the step's maps, and gives each parameter its `grad`. Call it with autograd turned off."""
        settings, workspace, number, surfels = self.settings, self.workspace, step.number, step.surfels
        has_distortion = bool(settings.dist.weight) and number > settings.warmup.dist
        has_normal = bool(settings.normal.weight) and number > settings.warmup.normal
        extra = [loss for loss in self.extra if number > loss.settings.after]
        channels = CHANNELS_OF[settings.dist.form if has_distortion else "none"]
        if not (has_distortion or has_normal or extra):
            channels = Channels.COLOR
        features = {loss: values for loss in extra if (values := loss.features(surfels)) is not None}
        joined = _joined([*features.values()]) if features else None

        job = Job(step.view.camera, self.background, sh_degree, channels, settings.ndc.far, *self._rules)
        parameters = [surfels.means, surfels.quats, surfels.log_scales, surfels.opacity_logits, surfels.sh]
        frame, maps = forward_pass(workspace, job, parameters, joined)
        vars(step.maps).update(maps)
        leaves = {name: maps[name].requires_grad_() for name in maps if name not in _COUNTS} if extra else {}
        shown = _shown_to(extra, step, features) if extra else {}

        valid = step.view.valid
        regularisers = self._regularisers(step, valid, has_distortion, has_normal)
        terms = {"photometric": (1.0, self._photometric(step, valid, shown)), **regularisers}
        if extra:
            terms |= _extra_terms(shown, keep_graph=joined is not None)
        for name, leaf in leaves.items():
            if leaf.grad is not None:
                step.gradients[name] += leaf.grad
                leaf.grad = None
        if valid is not None:  # whichever loss they come from
            for gradient in step.gradients.values():
                blanked(gradient, valid, gradient)

        *found, by_screen, by_features = backward_pass(
            workspace, job, parameters, joined, frame, maps.get("distortion"), step.gradients
        )
        step.screen_gradients = cast(Tensor, by_screen)
        for parameter, gradient in zip(parameters, cast(list[Tensor], found), strict=True):
            parameter.grad = gradient if parameter.grad is None else gradient.add_(parameter.grad)
        if joined is not None and by_features is not None:
            joined.backward(by_features)
        return terms

    def _regularisers(self, step: Step, valid: Tensor | None, has_distortion: bool, has_normal: bool) -> Terms:
        settings, maps, gradients, camera = self.settings, step.maps, step.gradients, step.view.camera
        terms: Terms = {}
        if has_distortion:
            per_pixel = settings.dist.weight / (camera.width * camera.height)
            gradients["distortion"] = gradients.blank("distortion").fill_(per_pixel)
            terms["distortion"] = settings.dist.weight, blanked(maps.distortion, valid).mean()
        if has_normal:
            normal, depth = settings.normal, settings.depth.kind
            value = set_normal_loss(gradients, normal.weight, camera, depth, normal.form, normal.rays, valid)
            terms["normal"] = normal.weight, value
        if self.photos.silhouettes is not None:  # or surfels of the background's colour could fill the background
            excess = maps.alpha - self.photos.silhouettes[step.view.index].float()
            gradients["alpha"].add_(excess.sign(), alpha=SILHOUETTE_WEIGHT / excess.numel())
            terms["silhouette"] = SILHOUETTE_WEIGHT, excess.abs().mean()
        return terms

    def _photometric(self, step: Step, valid: Tensor | None, shown: dict[ExtraLoss, Step]) -> Tensor:
        train, gradients, photo, color = self.settings.train, step.gradients, step.view.pixels, step.maps.color
        if train.exposure == "gains":
            color, gains = exposed(gradients, photo, self.background, valid)
        if correcting := [loss for loss in shown if loss.corrects_color]:
            with torch.enable_grad():
                color = uncorrected = color.detach().requires_grad_()
                for loss in correcting:
                    color = loss.color(shown[loss], color)
        value = set_photometric_loss(gradients, color, photo, train.dssim_weight, train.ssim_contrast, valid)
        if correcting:
            color.backward(gradients["color"], retain_graph=True)  # the loss's own term may share it
            gradients["color"] = torch.zeros_like(color) if uncorrected.grad is None else uncorrected.grad.contiguous()
        if train.exposure == "gains":
            exposed_backward(gradients, gains, self.background, train.background == "black")
        return value


def _shown_to(extra: list[ExtraLoss], step: Step, features: dict[ExtraLoss, Tensor]) -> dict[ExtraLoss, Step]:
    """Each loss sees only its own priors, and its own feature channels."""
    shown = {loss: replace(step, view=loss.views[step.view.index]) if loss.views else step for loss in extra}
    if len(features) > 1:
        with torch.enable_grad():
            shares = step.maps.features.split([values.shape[1] for values in features.values()], dim=2)
        for loss, own in zip(features, shares, strict=True):
            shown[loss] = replace(shown[loss], maps=Maps(**vars(step.maps) | {"features": own}))
    return shown


def _extra_terms(shown: dict[ExtraLoss, Step], keep_graph: bool) -> Terms:
    with torch.enable_grad():
        terms = {loss.name: (loss.settings.weight, loss(step)) for loss, step in shown.items()}
        if weighted := [weight * value for weight, value in terms.values() if value.requires_grad]:
            torch.autograd.backward(weighted, retain_graph=keep_graph)
            return {name: (weight, value.detach()) for name, (weight, value) in terms.items()}
    return terms


@torch.enable_grad()
def _joined(features: list[Tensor]) -> Tensor:
    return (torch.cat(features, 1) if len(features) > 1 else features[0]).float().contiguous()
