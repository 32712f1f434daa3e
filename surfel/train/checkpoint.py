"""A trainer's whole state, as an .npz file of plain arrays.

The order of the views and all other random numbers follow from the seed and the step, so they need no saving.
"""

import json
import zipfile
from pathlib import Path

import numpy as np
import torch

from surfel.errors import SurfelError
from surfel.files import replacing
from surfel.train.trainer import Trainer

FORMAT = 1
_PARTS = ("surfels", "means", "variances")


class DamagedCheckpointError(SurfelError):
    pass


def save_checkpoint(path: Path, trainer: Trainer, seconds: float) -> None:
    """`seconds` is the time spent training so far."""
    arrays = {
        f"{part}.{name}": tensor.detach().cpu().numpy()
        for part in _PARTS
        for name, tensor in getattr(trainer.optimizer, part).tensors().items()
    }
    arrays["statistics"] = trainer.densifier.statistics.cpu().numpy()
    state = {
        "format": FORMAT,
        "next_step": trainer.next_step,
        "adam_steps": trainer.optimizer.steps,
        "curves": trainer.watch.curves,
        "sums": trainer.watch.sums,
        "seconds": seconds,
    }
    arrays["state"] = np.frombuffer(json.dumps(state).encode(), np.uint8)
    with replacing(path) as temporary, temporary.open("wb") as file:
        np.savez(file, **arrays)


def restore_checkpoint(path: Path, trainer: Trainer) -> float:
    """Returns the seconds spent before it. A damaged file leaves the trainer as it was."""
    optimizer, device = trainer.optimizer, trainer.surfels.means.device
    try:
        with np.load(path, allow_pickle=False) as file:
            state = json.loads(file["state"].tobytes())
            if state["format"] != FORMAT:
                raise SurfelError(f"{path} is of format {state['format']}, and this version reads {FORMAT}.")
            tensors = {name: torch.from_numpy(file[name]).to(device) for name in file.files if name != "state"}
        parts = [[tensors[f"{part}.{name}"] for name in trainer.surfels.tensors()] for part in _PARTS]
        statistics = tensors["statistics"]
    except (zipfile.BadZipFile, EOFError, KeyError, ValueError) as error:
        raise DamagedCheckpointError(f"The checkpoint {path} is damaged.") from error

    surfels, optimizer.means, optimizer.variances = (type(trainer.surfels)(*part) for part in parts)
    optimizer.surfels = surfels.map(torch.Tensor.requires_grad_)
    optimizer.steps = state["adam_steps"]
    trainer.densifier.statistics = statistics
    trainer.watch.curves, trainer.watch.sums = state["curves"], state["sums"]
    trainer.next_step = state["next_step"]
    return state["seconds"]
