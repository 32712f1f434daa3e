"""Tells a folder's photos from its masks, and from the other pictures that tools leave there."""

import re
from collections.abc import Sequence
from pathlib import Path

from surfel.data.names import MASK_FOLDER, named_after
from surfel.data.paths import HEIC_SUFFIXES, IMAGE_SUFFIXES, files_in, files_under, locate

REDUCED_FOLDER = re.compile(r"(images|masks)_\d+")
MAP_FOLDER = re.compile(r"(.*[ _-])?(mask|depth|normal|confidence|prior|truth|thumbnail)s?([ _-].*)?", re.IGNORECASE)
# As in a_mask.png, a.jpg.mask.png and mask_a.png.
_MARKS = re.compile(r"(?i)(?P<of>.+)(?P<mark>[._ -]mask)"), re.compile(r"(?i)(?P<mark>mask[._ -])(?P<of>.+)")


def own_files(folder: Path, suffixes: Sequence[str] | None = None) -> list[Path]:
    """The files at any depth, but for hidden ones and those that our own runs wrote."""

    def is_skipped(path: Path) -> bool:
        is_ours = (path / "sweep.json").exists() or (path.name == "store" and (path / ".lock").exists())
        return is_ours or path.name.startswith((".", "@eaDir"))

    files = [file for file in files_under(folder, is_skipped) if not file.name.startswith(".")]
    return sorted(file for file in files if suffixes is None or file.suffix.lower() in suffixes)


def photo_folder(root: Path, chosen: str | None) -> Path:
    """Finds the photo folder: the chosen one, or else the fullest of the usual ones. The least reduced wins a tie."""
    if chosen is not None:
        return locate(root, chosen)
    reduced = sorted(root.glob("images_[0-9]*"), key=lambda path: (len(path.name), path.name))
    for folders in ([root / "images", *reduced], [root / name for name in ("image", "rgb", "input", "photos")]):
        counts = [len(photos_in(folder, deep=True)) for folder in folders]
        if max(counts):
            return folders[counts.index(max(counts))]
    return root if files_in(root) else root / "images"


def photos_in(folder: Path, deep: bool = False) -> list[Path]:
    """Lists the pictures that are no masks, other maps or copies, by name."""

    def is_aside(file: Path) -> bool:
        folders = file.relative_to(folder).parent.parts
        return any(MAP_FOLDER.fullmatch(name) or REDUCED_FOLDER.fullmatch(name) for name in folders)

    pictures = own_files(folder, IMAGE_SUFFIXES) if deep else files_in(folder)
    masks = _masks_beside(pictures)
    photos = [file for file in pictures if file not in masks and not is_aside(file)]
    converted = {file.with_suffix("") for file in photos if file.suffix.lower() not in HEIC_SUFFIXES}
    originals = {file for file in photos if file.suffix.lower() in HEIC_SUFFIXES and file.with_suffix("") in converted}
    return [file for file in photos if file not in originals]


def masks_of(photos: Sequence[Path], root: Path) -> list[Path | None]:
    """Finds each photo's mask, in a mask folder anywhere under `root`, or beside the photo."""

    def name(path: Path) -> str:
        return (path.relative_to(root) if path.is_relative_to(root) else path).as_posix()

    pictures, listed = own_files(root, IMAGE_SUFFIXES), {*photos}
    in_folders = [file for file in pictures if any(map(MASK_FOLDER.fullmatch, Path(name(file)).parent.parts))]
    in_folders.sort(key=lambda file: "masks" not in Path(name(file)).parts)  # before mask/ and reduced copies
    named = [(file, file.with_suffix("")) for file in in_folders] + [(file, _marked(file)[0]) for file in in_folders]
    named += _masks_beside(pictures).items()
    return named_after([*map(name, photos)], [(name(of), file) for file, of in named if file not in listed])


def _masks_beside(pictures: Sequence[Path]) -> dict[Path, Path]:
    """Each mask that lies among the photos, with the path that it is named after.

    mask_1.jpg may be a photo of a mask, so a mark counts only if some picture has it after another's name.
    """
    files, stems = {*pictures}, {file.with_suffix("") for file in pictures}
    marked = {file: _marked(file) for file in pictures}
    marks = {".mask"} | {mark for of, mark in marked.values() if mark and (of in files or of in stems)}
    masks = {}
    for file, (of, mark) in marked.items():
        is_colmaps = of in files  # a.jpg.png
        if mark in marks or is_colmaps or file.stem.lower() == "mask":
            masks[file] = of
    return masks


def _marked(file: Path) -> tuple[Path, str]:
    """Its path with no extension and no mark, and that mark."""
    for pattern in _MARKS:
        if found := pattern.fullmatch(file.stem):
            return file.with_name(found["of"]), found["mark"].lower()
    return file.with_suffix(""), ""
