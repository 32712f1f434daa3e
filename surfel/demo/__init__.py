"""Built-in scenes with exact ground truth, generated on first use. Importing this needs neither torch nor Open3D."""

import logging
from pathlib import Path

from surfel.errors import SurfelError
from surfel.files import create_folder

SCENES = ("teapot", "chair", "biplane", "mortar")  # cut out, in DTU's layout
CAPTURES = ("bust", "room")  # as a phone takes them, with a measured mesh

# Raise it with any change to what is generated: scores from different versions cannot be compared.
VERSION = 2
_STAMP = "demo_version.txt"

logger = logging.getLogger(__name__)


def ensure_scene(root: Path, name: str, choices: tuple[str, ...] = SCENES) -> Path:
    """Returns the folder `root/name`, generated if absent. One that exists is never changed: a run may be using it."""
    if name not in choices:
        raise SurfelError(f"There is no built-in scene {name!r}. Choose from {', '.join(choices)}.")

    def fill(draft: Path) -> None:
        from surfel.demo.generate import generate
        from surfel.demo.simulate import simulate

        logger.info("Generating the scene %s.", root / name)
        write = simulate if name in CAPTURES else generate
        write(draft, name)
        (draft / _STAMP).write_text(f"{VERSION}\n")

    folder = create_folder(root / name, fill)
    if not (folder / _STAMP).is_file():
        raise SurfelError(f"{folder} exists but is not a built-in scene. Move it, or choose another data.root.")
    if (folder / _STAMP).read_bytes().strip() != str(VERSION).encode():
        raise SurfelError(f"{folder} comes from another version of surfel. Delete it, and it is generated anew.")
    return folder
