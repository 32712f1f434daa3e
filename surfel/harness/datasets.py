"""What each `data` option needs on disk."""

from collections.abc import Iterable
from pathlib import Path

from surfel.data.demo import ensure_scene
from surfel.data.layout import input_files
from surfel.data.recognise import open_capture
from surfel.errors import SurfelError
from surfel.harness.config import Data
from surfel.metrics.dtu_truth import TruthFiles
from surfel.metrics.tnt_truth import TntFiles

_RELEASE = "https://github.com/hbb1/2d-gaussian-splatting"
_PUBLISHED = {
    "dtu": f"The preprocessed DTU scans are linked from {_RELEASE}.",
    "tnt": f"The preprocessed Tanks and Temples scenes are linked from {_RELEASE}.",
    "m360": "Mip-NeRF 360 is published at https://jonbarron.info/mipnerf360/.",
    "blender": "NeRF-Synthetic is linked from https://www.matthewtancik.com/nerf.",
}


def prepare_scenes(scenes: Iterable[Data], dry_run: bool = False) -> None:
    """Poses or triangulates the users' own. That comes before a run is named, since its name covers what is found."""
    for folder, photos in dict.fromkeys((data.folder, data.photos) for data in scenes if data.kind == "folder"):
        open_capture(folder, photos).prepare(dry_run)


def photo_sizes(data: Data) -> list[tuple[int, int]]:
    """Of each photo of a user's scene, test views too. Nothing is posed, and only headers are read."""
    return open_capture(data.folder, data.photos).sizes()


def scene_files(data: Data) -> list[Path]:
    """All that training reads. A built-in scene is generated now; whatever else is missing is named."""
    if data.kind == "folder":
        return open_capture(data.folder, data.photos).files()
    if data.kind == "demo":
        ensure_scene(data.root, data.scene or "")
    try:
        return input_files(data.folder, photos=data.photos)
    except SurfelError as error:
        raise SurfelError("\n".join(filter(None, [str(error), _PUBLISHED.get(data.kind)]))) from error


def ground_truth(data: Data) -> TruthFiles | TntFiles:
    """Checked, with all the settings that scoring needs."""
    truth: TruthFiles | TntFiles
    if data.kind == "tnt":
        truth, needs = TntFiles.find(data.folder, (data.truth or data.root) / data.folder.name), ["tau", "sampling"]
    elif data.kind == "dtu":
        truth, needs = TruthFiles.dtu(data.folder, data.truth or data.root), ["f1_distance"]
    elif data.kind == "demo":
        truth, needs = TruthFiles.beside(ensure_scene(data.root, data.scene or "")), ["f1_distance"]
    else:
        raise SurfelError(f"data={data.kind} has no ground-truth surface to score a mesh against.")
    truth.check()
    for name in needs:
        if getattr(data, name) is None:
            raise SurfelError(f"Scoring {data.scene} needs data.{name}.")
    return truth


def has_test_views(data: Data) -> bool:
    return data.holdout is not None or any(file.name.lower() == "transforms_test.json" for file in scene_files(data))
