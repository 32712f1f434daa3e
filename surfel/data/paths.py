"""Finding files under names that another system wrote."""

import os
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path, PurePosixPath

from surfel.errors import SurfelError

HEIC_SUFFIXES = (".heic", ".heif", ".hif")
IMAGE_SUFFIXES = (".png", ".jpg", ".jpeg", ".bmp", ".tif", ".tiff", ".webp", ".avif", *HEIC_SUFFIXES)
RAW_SUFFIXES = (  # and the other pictures that are not read
    ".dng", ".cr2", ".cr3", ".nef", ".arw", ".raf", ".orf", ".rw2", ".pef", ".exr", ".hdr", ".jxl", ".jp2", ".gif",
    ".ppm", ".pgm", ".tga", ".jfif", ".insp",
)  # fmt: skip
VIDEO_SUFFIXES = (".mp4", ".mov", ".m4v", ".mkv", ".webm", ".avi", ".mts", ".mpg")
MAX_NAMED = 3
MAX_LEFT_OUT = 20  # photos that are named when they are left out


def portable(name: str) -> str:
    """A listed path with forward slashes, composed accents and no `./`, whichever system wrote it."""
    return str(PurePosixPath(unicodedata.normalize("NFC", name).replace("\\", "/")))


def locate(folder: Path, name: str) -> Path:
    """`folder / name`, or the file that differs only in its slashes, its accents' form or its extension's case."""
    if (folder / name).exists():
        return folder / name
    for part in PurePosixPath(portable(name)).parts:
        stem, suffix = PurePosixPath(part).stem, PurePosixPath(part).suffix
        spellings = [part, stem + suffix.lower(), stem + suffix.upper()] if suffix else [part]
        folder = first_existing(
            [folder / form for text in spellings for form in (text, unicodedata.normalize("NFD", text))]
        )
    return folder


def locate_image(folder: Path, name: str) -> Path:
    """Finds an image as `locate` does, or else in another format: tools that reduce photos often change it."""
    if (path := locate(folder, name)).exists() or not path.parent.is_dir():
        return path
    return first_existing([path, *(locate(path.parent, path.stem + suffix) for suffix in IMAGE_SUFFIXES)])


def first_existing(candidates: list[Path]) -> Path:
    """Returns the first path that exists, or else the first of all, to be reported as missing."""
    return next((path for path in candidates if path.exists()), candidates[0])


def files_in(folder: Path, suffixes: Sequence[str] = IMAGE_SUFFIXES) -> list[Path]:
    """Lists the files with these suffixes by name, except hidden ones: macOS leaves a ._ file beside each photo."""
    return sorted(path for path in folder.glob("[!.]*") if path.suffix.lower() in suffixes)


def files_under(root: Path, is_skipped: Callable[[Path], bool] = lambda folder: False) -> list[Path]:
    """Lists the files at any depth. Links are followed, since photos are often linked into a scene, but not upwards."""
    files, above = [], {root: {root.resolve(), *root.resolve().parents}}
    for name, children, names in os.walk(root, followlinks=True):
        folder = Path(name)
        targets = {child: (folder / child).resolve() for child in children if not is_skipped(folder / child)}
        children[:] = sorted(child for child, target in targets.items() if target not in above[folder])
        above |= {folder / child: {*above[folder], targets[child]} for child in children}
        files += [folder / each for each in names]
    return files


@contextmanager
def reading() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise SurfelError(f"Cannot read {error.filename}: {error.strerror}.") from error


def require(files: Iterable[Path], owner: str) -> None:
    """Raises one error for all the files that are missing, with one line a folder."""
    missing = defaultdict(list)
    for path in files:
        if not path.exists():
            missing[path.parent].append(path.name)
    if missing:
        lines = [f"  in {parent}: {', '.join(names)}" for parent, names in missing.items()]
        raise SurfelError("\n".join([f"{owner} lacks:", *lines]))


def some_names(paths: Sequence[Path], most: int = MAX_NAMED) -> str:
    more = f" and {len(paths) - most} more" if len(paths) > most else ""
    return ", ".join(path.name for path in paths[:most]) + more
