"""Training that can be stopped at any moment, and goes on from its checkpoint."""

import csv
import io
import logging
import time
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Any

import torch
from PIL import Image

from surfel.files import replacing, write_text
from surfel.harness.stages.signals import deferring_signals
from surfel.train.checkpoint import DamagedCheckpointError, restore_checkpoint, save_checkpoint
from surfel.train.trainer import CHECK_INTERVAL, Trainer

if TYPE_CHECKING:
    from surfel.harness.stages.inputs import Inputs
    from surfel.harness.store.stage import Stage

PREVIEWS = 10
CURVE_SECONDS = 10

logger = logging.getLogger(__name__)


def compute(inputs: "Inputs", stage: "Stage") -> dict[str, Any]:
    scene, started = inputs.scene.decode(), time.monotonic()  # finding the start is part of a method's time
    trainer = Trainer(scene, inputs.run.settings)
    if earlier := _resume(stage.checkpoint, trainer):
        started = time.monotonic() - earlier
    saved_at = drawn_at = time.monotonic()
    total = trainer.settings.train.iterations
    preview_interval = CHECK_INTERVAL * max(1, total // (PREVIEWS * CHECK_INTERVAL))

    with deferring_signals() as signalled, ExitStack() as at_end:
        at_end.callback(_save_curves, trainer, stage.folder)  # of a run that fails too
        for step in trainer.run(signalled):
            if (step - 1) % preview_interval == 0 or step == total:
                _save_previews(trainer, stage.folder / "previews", step - 1)
            if time.monotonic() - drawn_at > CURVE_SECONDS:
                _save_curves(trainer, stage.folder)
                drawn_at = time.monotonic()
            if signalled() or time.monotonic() - saved_at > inputs.checkpoint_seconds:
                save_checkpoint(stage.checkpoint, trainer, time.monotonic() - started)
                saved_at = time.monotonic()
                if signalled():
                    logger.info("Saved a checkpoint at step %d.", step)
                    break
        seconds = time.monotonic() - started
    (model := trainer.model()).save(stage.folder / "surfels.ply")
    record: dict[str, Any] = {"surfels": len(trainer.surfels), "seconds": seconds}
    if model.learned or model.surfels.extras:  # otherwise the size follows from the count
        record["metrics"] = {"storage_mb": sum(file.stat().st_size for file in stage.folder.glob("surfels.*")) / 1e6}
    return record


def _resume(checkpoint: Path, trainer: Trainer) -> float:
    if not checkpoint.exists():
        return 0
    try:
        seconds = restore_checkpoint(checkpoint, trainer)
    except DamagedCheckpointError as error:
        logger.warning("%s Training starts again.", error)
        return 0
    logger.info("Resuming at step %d.", trainer.next_step)
    return seconds


def _save_curves(trainer: Trainer, folder: Path) -> None:
    rows, text = trainer.watch.curves, io.StringIO()
    writer = csv.DictWriter(text, list(dict.fromkeys(["step", *(name for row in rows for name in row)])))
    writer.writeheader()
    writer.writerows(rows)
    write_text(folder / "curves.csv", text.getvalue())


def _save_previews(trainer: Trainer, folder: Path, step: int) -> None:
    """The first view's colour, depth (nearer is brighter) and normals."""
    maps = trainer.model().render(trainer.scene.views[0])
    depth = maps.median_depth
    nearness = torch.where(depth > 0, 0.5 * depth[depth > 0].nanmedian() / depth, 0)
    for name, image in {"render": maps.color, "depth": nearness, "normal": 0.5 - 0.5 * maps.normal}.items():
        with replacing(folder / f"{name}-{step:06}.jpg") as temporary:
            Image.fromarray((255 * image.clamp(0, 1)).byte().cpu().numpy()).save(temporary, quality=90)
