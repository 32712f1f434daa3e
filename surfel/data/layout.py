"""Which layout a benchmark's scene has, and whether its files are all there. Nothing here imports torch."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from surfel.data.layouts.base import Layout, Shot
from surfel.data.layouts.blender import BlenderLayout
from surfel.data.layouts.colmap import ColmapLayout
from surfel.data.layouts.idr import IdrLayout
from surfel.data.paths import locate
from surfel.errors import SurfelError


def check_scene(folder: Path, *, photos: str | None = None) -> None:
    """Raises one error that names every missing file. It reads the lists of photos, and no photo."""
    open_layout(folder, photos)


def input_files(folder: Path, *, photos: str | None = None) -> list[Path]:
    """Every file that the loaded scene depends on, sorted."""
    return sorted(set(open_layout(folder, photos).files()))


def open_layout(folder: Path, photos: str | None) -> Layout:
    """The folder's layout, with no file missing."""
    with reading():
        layout = _recognise(folder, photos)
        require(layout.files(), f"The {layout.name} scene {folder}")
    return layout


def hold_out(shots: list[Shot], every: int | None) -> list[Shot]:
    return [replace(shot, held_out=index % every == 0) for index, shot in enumerate(shots)] if every else shots


@contextmanager
def reading() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise SurfelError(f"Cannot read {error.filename}: {error.strerror}.") from error


def require(files: Iterable[Path], owner: str) -> None:
    """The message has one line a folder, so that hundreds of photos stay readable."""
    missing = defaultdict(list)
    for path in dict.fromkeys(files):
        if not path.exists():
            missing[path.parent].append(path.name)
    if missing:
        lines = [f"  in {parent}: {', '.join(names)}" for parent, names in missing.items()]
        raise SurfelError("\n".join([f"{owner} lacks:", *lines]))


def _recognise(folder: Path, photos: str | None) -> Layout:
    if not folder.is_dir():
        raise SurfelError(f"There is no scene folder {folder}.")
    if (folder / "sparse").exists():
        return ColmapLayout([folder / "sparse/0", folder / "sparse"], locate(folder, photos or "images"))
    layout: Layout = BlenderLayout(folder)
    if not any(path.exists() for path in layout.camera_files()):
        if not (folder / "image").exists():
            raise SurfelError(
                f"{folder} is not a benchmark's scene: it has no sparse/ (COLMAP), transforms_train.json "
                "(NeRF-Synthetic) or image/ (IDR). data=folder takes other layouts."
            )
        layout = IdrLayout(folder)
    if photos is not None:
        raise SurfelError(f"Only a COLMAP scene has a choice of photo folder, and {folder} is {layout.name}'s.")
    return layout
