"""Loads the extra losses."""

import sys
from functools import partial
from importlib import import_module
from importlib.machinery import ModuleSpec
from importlib.util import module_from_spec
from inspect import signature
from pathlib import Path
from typing import Any

import torch

from surfel.data.priors import load_priors
from surfel.errors import SurfelError
from surfel.harness.plan.groups import USER_PLUGINS, loss_module
from surfel.harness.stages.inputs import Inputs
from surfel.losses.extra import ExtraLoss


def extra_losses(inputs: Inputs, plugins: Path | None) -> dict[str, ExtraLoss]:
    """The user's folder is imported as a package, so that its files can share code by relative imports."""
    spec = ModuleSpec(USER_PLUGINS, None, is_package=True)
    spec.submodule_search_locations = [str(plugins)] if plugins else []
    sys.modules[USER_PLUGINS] = module_from_spec(spec)
    losses = {}
    for name, settings in inputs.settings.loss.items():
        if not settings.weight:
            continue
        function: Any = getattr(import_module(loss_module(name)), "loss", None)
        try:
            signature(function).bind(None, **settings.options)
        except TypeError as error:
            keys = ", ".join(["step", *settings.options])
            raise SurfelError(f"loss/{name}.py must define loss({keys}): {error}.") from error
        priors = {
            prior: [
                torch.from_numpy(values).to(inputs.device)
                for values in load_priors(inputs.settings.data.folder / folder, inputs.scene.views)
            ]
            for prior, folder in settings.priors.items()
        }
        losses[name] = ExtraLoss(partial(function, **settings.options), settings.weight, settings.after, priors)
    return losses
