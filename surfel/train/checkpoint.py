"""A trainer's whole state, as an .npz file of plain arrays."""

import json
import pickle
import zipfile
from dataclasses import asdict
from pathlib import Path

import numpy as np
import torch

from surfel.errors import SurfelError
from surfel.files import replacing
from surfel.train.trainer import Trainer
from surfel.train.weights import unweighted

FORMAT = 2
_SINCE_FORMAT_1 = {"means": "first_moments", "variances": "second_moments"}


class DamagedCheckpointError(SurfelError):
    pass


def save_checkpoint(path: Path, trainer: Trainer, seconds: float) -> None:
    """`seconds` is the time spent training so far."""
    trainer.part_state.check()
    values, tensors = trainer.state()
    arrays = {name: tensor.cpu().numpy() for name, tensor in tensors.items()}
    arrays["state"] = np.frombuffer(json.dumps({"format": FORMAT, "seconds": seconds, **values}).encode(), np.uint8)
    with replacing(path) as temporary, temporary.open("wb") as file:
        np.savez(file, **arrays)  # type: ignore[arg-type]


def restore_checkpoint(path: Path, trainer: Trainer) -> float:
    """Returns the seconds spent before it. A damaged file leaves the trainer as it was."""
    try:
        with np.load(path, allow_pickle=False) as file:
            values = json.loads(file["state"].tobytes())
            if values["format"] not in (1, FORMAT):
                raise SurfelError(f"{path} is of format {values['format']}, and this version reads up to {FORMAT}.")
            tensors = {name: torch.from_numpy(file[name]) for name in file.files if name != "state"}
        if values["format"] == 1:  # it had one strategy, and no part had any state
            named = (name.partition(".") for name in tensors)
            tensors = {
                _SINCE_FORMAT_1.get(group, group) + dot + name: tensors[group + dot + name]
                for group, dot, name in named
            }
            config = asdict(trainer.settings)  # and its terms were weighted
            values["curves"] = [unweighted(row, config) for row in values["curves"]]
            values["sums"] = unweighted(values["sums"], config)
            trainer.strategy.statistics = tensors["statistics"].to(trainer.surfels.means.device)
        trainer.load_state((values, tensors))
    except (zipfile.BadZipFile, EOFError, KeyError, IndexError, ValueError, pickle.UnpicklingError) as error:
        raise DamagedCheckpointError(f"The checkpoint {path} is damaged.") from error
    return values["seconds"]
