"""Finding files under names that another system wrote."""

import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path, PurePosixPath

from surfel.errors import SurfelError

IMAGE_SUFFIXES = (".png", ".jpg", ".jpeg", ".bmp", ".tif", ".tiff", ".webp")
MAX_NAMED = 3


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


def files_in(folder: Path, suffixes: Sequence[str] = IMAGE_SUFFIXES, deep: bool = False) -> list[Path]:
    """Lists the files with these suffixes by name, except hidden ones: macOS leaves a ._ file beside each photo."""
    found = folder.rglob("[!.]*") if deep else folder.glob("[!.]*")
    return sorted(path for path in found if path.suffix.lower() in suffixes)


def photo_folder(root: Path, chosen: str | None) -> Path:
    """Finds the photo folder: the chosen one, or else the fullest of the usual ones. The least reduced wins a tie."""
    if chosen is not None:
        return locate(root, chosen)
    reduced = sorted(root.glob("images_[0-9]*"), key=lambda path: (len(path.name), path.name))
    for folders in ([root / "images", *reduced], [root / name for name in ("image", "rgb", "input", "photos")]):
        counts = [len(files_in(folder, deep=True)) for folder in folders]
        if max(counts):
            return folders[counts.index(max(counts))]
    return root if files_in(root) else root / "images"


def mask_for(root: Path, name: str) -> Path | None:
    """Finds a.jpg's mask in `masks/`: a.jpg.png, as in COLMAP, or a.png. `name` may start with its photo folder."""
    if not (folder := root / "masks").is_dir():
        return None
    names = [name, name.partition("/")[2]] if locate_image(root, name).exists() else [name]
    found = (path for own in filter(None, names) for path in (locate(folder, f"{own}.png"), locate_image(folder, own)))
    return next((path for path in found if path.exists()), None)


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


def some_names(paths: Sequence[Path]) -> str:
    more = f" and {len(paths) - MAX_NAMED} more" if len(paths) > MAX_NAMED else ""
    return ", ".join(path.name for path in paths[:MAX_NAMED]) + more
