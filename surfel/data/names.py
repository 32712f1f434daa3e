"""Pairs photos with the files that are named after them: their masks, or their priors."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path, PurePosixPath

from surfel.data.paths import IMAGE_SUFFIXES, portable

PHOTO_FOLDER = re.compile(r"(images?|rgb|input|photos)(_\d+)?", re.IGNORECASE)
MASK_FOLDER = re.compile(r"masks?(_\d+)?", re.IGNORECASE)


def named_after(photos: Sequence[str], files: Iterable[tuple[str, Path]]) -> list[Path | None]:
    """Finds each photo's file. Both are given by their paths, the files' without their extensions. The first wins.

    The photo images/left/a.jpg takes left/a.jpg or left/a, and then a.jpg or a unless another photo could too.
    """
    index: dict[tuple[str, ...], Path] = {}
    for name, file in files:
        index.setdefault(_parts(name), file)
    paths = [_parts(name) for name in photos]
    uses = Counter(_stem(path[start:]) for path in paths for start in range(len(path)))

    def find(path: tuple[str, ...]) -> Path | None:
        tails = [path, *(path[start:] for start in range(1, len(path)) if uses[_stem(path[start:])] == 1)]
        return next((index[key] for tail in tails for key in _spellings(tail) if key in index), None)

    return [find(path) for path in paths]


def _parts(name: str) -> tuple[str, ...]:
    """Folders such as images/ and masks/ say what a file is, and not which. Nor does the case of its extension."""
    path = PurePosixPath(portable(name))
    folders = [part for part in path.parent.parts if not (PHOTO_FOLDER.fullmatch(part) or MASK_FOLDER.fullmatch(part))]
    return *folders, path.stem + path.suffix.lower() if path.suffix.lower() in IMAGE_SUFFIXES else path.name


def _stem(path: tuple[str, ...]) -> tuple[str, ...]:
    name = PurePosixPath(path[-1])
    return *path[:-1], name.stem if name.suffix in IMAGE_SUFFIXES else name.name


def _spellings(path: tuple[str, ...]) -> list[tuple[str, ...]]:
    """The last are for a photo that was saved in another format after its mask was named."""
    *folders, stem = _stem(path)
    return [path, (*folders, stem), *((*folders, stem + suffix) for suffix in IMAGE_SUFFIXES)]
