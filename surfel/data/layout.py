"""Which layout a scene's folder has, and whether its files are all there. Nothing here imports torch."""

from collections import defaultdict
from pathlib import Path

from surfel.data.layouts.base import Layout, locate
from surfel.data.layouts.blender import BlenderLayout
from surfel.data.layouts.colmap import ColmapLayout
from surfel.data.layouts.idr import IdrLayout
from surfel.errors import SurfelError

LAYOUTS: tuple[type[Layout], ...] = (ColmapLayout, BlenderLayout, IdrLayout)  # the first that fits wins


def check_scene(folder: Path, *, photos: str | None = None) -> None:
    """Raises one error that names every missing file. It reads the lists of photos, and no photo."""
    open_layout(folder, photos)


def input_files(folder: Path, *, photos: str | None = None) -> list[Path]:
    """Every file that the loaded scene depends on, sorted."""
    return sorted(set(open_layout(folder, photos).files()))


def open_layout(folder: Path, photos: str | None) -> Layout:
    """The folder's layout, with no file missing."""
    try:
        layout = _recognise(folder, photos)
        missing = [path for path in dict.fromkeys(layout.files()) if not path.exists()]
    except OSError as error:
        raise SurfelError(f"Cannot read {error.filename}: {error.strerror}.") from error
    if missing:
        raise SurfelError("\n".join([f"The {layout.name} scene {folder} lacks:", *_by_folder(missing)]))
    return layout


def _recognise(folder: Path, photos: str | None) -> Layout:
    if not folder.is_dir():
        raise SurfelError(f"There is no scene folder {folder}.")
    kind = next((kind for kind in LAYOUTS if any(locate(folder / name).exists() for name in kind.markers)), None)
    if kind is None:
        expected = " or ".join(f"{kind.markers[0]} ({kind.name})" for kind in LAYOUTS)
        raise SurfelError(f"{folder} is not a scene: it has no {expected}.")
    if photos is None:
        return kind(folder)
    if kind is not ColmapLayout:
        raise SurfelError(f"Only a COLMAP scene has a choice of photo folder, and {folder} is in {kind.name}'s layout.")
    return ColmapLayout(folder, photos)


def _by_folder(paths: list[Path]) -> list[str]:
    """One line a folder, so that hundreds of photos stay readable."""
    names = defaultdict(list)
    for path in paths:
        names[path.parent].append(path.name)
    return [f"  in {parent}: {', '.join(listed)}" for parent, listed in names.items()]
