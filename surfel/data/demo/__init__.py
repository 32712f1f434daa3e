"""Built-in scenes with exact ground truth, generated on first use. Importing this needs neither torch nor Open3D."""

import logging
import tempfile
from pathlib import Path

from surfel.errors import SurfelError

SCENES = ("teapot", "chair", "biplane", "mortar")

# Raise it with any change to what is generated: scores from different versions cannot be compared.
VERSION = 2
_STAMP = "demo_version.txt"

logger = logging.getLogger(__name__)


def ensure_scene(root: Path, name: str) -> Path:
    """The folder `root/name`, generated if absent. One that exists is never changed, since a run may be reading it."""
    if name not in SCENES:
        raise SurfelError(f"There is no built-in scene {name!r}. Choose from {', '.join(SCENES)}.")
    folder = root / name
    try:
        if not folder.exists():
            _create(folder)
        if not (folder / _STAMP).is_file():
            raise SurfelError(f"{folder} exists but is not a built-in scene. Move it, or choose another data.root.")
        if (folder / _STAMP).read_bytes().strip() != str(VERSION).encode():
            raise SurfelError(f"{folder} comes from another version of surfel. Delete it, and it is generated anew.")
    except OSError as error:
        raise SurfelError(f"Cannot generate the scene {folder}: {error.strerror}.") from error
    return folder


def _create(folder: Path) -> None:
    from surfel.data.demo.generate import generate

    logger.info("Generating the scene %s.", folder)
    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=f".{folder.name}-", dir=folder.parent) as scratch:
        draft = Path(scratch) / folder.name
        generate(draft, folder.name)
        (draft / _STAMP).write_text(f"{VERSION}\n")
        try:
            draft.rename(folder)
        except OSError:
            if not folder.exists():  # Otherwise another process finished first, and its scene is the same.
                raise
