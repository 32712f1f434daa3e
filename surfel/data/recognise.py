"""What a user's folder holds, told from its files."""

from pathlib import Path

from surfel.data.capture import Capture, PosedCapture
from surfel.data.colmap import read_images
from surfel.data.layout import reading, require
from surfel.data.layouts.base import Layout
from surfel.data.layouts.colmap import ColmapLayout, model_files
from surfel.data.layouts.idr import IdrLayout
from surfel.data.layouts.llff import FILE, LlffLayout
from surfel.data.layouts.transforms import TransformsLayout
from surfel.data.paths import files_in, locate, photo_folder, portable, some_names
from surfel.data.unposed import LEAST_PHOTOS, BarePhotos, Video
from surfel.errors import SurfelError

VIDEO_SUFFIXES = (".mp4", ".mov", ".m4v", ".mkv", ".webm", ".avi", ".mts", ".mpg")
_UNREAD_PHOTO_SUFFIXES = (".heic", ".heif", ".dng", ".cr2", ".cr3", ".nef", ".arw", ".exr")


def open_capture(path: Path, photos: str | None = None) -> Capture:
    """`path` is a folder, a video or a transforms file. `photos` names the photo folder, where there is a choice."""
    with reading():
        if path.suffix.lower() in VIDEO_SUFFIXES and path.is_file():
            return Video(path)
        if path.suffix.lower() == ".json" and path.is_file():
            return _posed(path.parent, TransformsLayout(path), photos)
        if not path.is_dir():
            raise SurfelError(f"There is no scene folder or video {path}.")
        return _colmap(path, photos, "sparse") or _listed(path, photos) or _rest(path, photos)


def _listed(folder: Path, photos: str | None) -> Capture | None:
    train, test, single = (locate(folder, f"transforms{part}.json") for part in ("_train", "_test", ""))
    if train.exists():
        return _posed(folder, TransformsLayout(train, test if test.exists() else None), photos)
    if single.exists():
        return _posed(folder, TransformsLayout(single), photos)
    if (idr := IdrLayout(folder)).cameras_file.exists() and idr.photo_folder.is_dir():
        return _posed(folder, idr, photos)
    return None


def _rest(folder: Path, photos: str | None) -> Capture:
    for place in ("colmap/sparse", "distorted/sparse", "."):
        # 3DGS's converter poses input/ in distorted/, and only then writes images/.
        if capture := _colmap(folder, photos or ("input" if place == "distorted/sparse" else None), place):
            return capture
    if locate(folder, FILE).exists():
        return PosedCapture(folder, LlffLayout(folder, photos))
    place_of_photos = photo_folder(folder, photos)
    found, videos = files_in(place_of_photos, deep=place_of_photos != folder), files_in(folder, VIDEO_SUFFIXES)
    if len(found) >= LEAST_PHOTOS:
        return BarePhotos(folder, place_of_photos, found)
    if len(videos) == 1:
        return Video(videos[0])
    if videos:
        raise SurfelError(f"{folder} holds several videos: {some_names(videos)}. Give one of them as data.root.")
    if unread := files_in(folder, _UNREAD_PHOTO_SUFFIXES, deep=True):
        raise SurfelError(
            f"The photos in {folder} are in a format that is not read: {some_names(unread)}. Save them as JPEG."
        )
    raise SurfelError(
        f"{folder} is not a scene: it has no COLMAP model, transforms.json, cameras.npz, {FILE} or video, and "
        f"{len(found)} photos where posing needs {LEAST_PHOTOS}."
    )


def _posed(folder: Path, layout: Layout, photos: str | None) -> Capture:
    if photos is not None:
        raise SurfelError(f"{folder} is in the {layout.name} layout, which has no choice of photo folder.")
    return PosedCapture(folder, layout)


def _colmap(folder: Path, photos: str | None, place: str) -> Capture | None:
    """The model under `place` that poses the most photos."""
    names = {}
    for model in [*sorted((folder / place).glob("[0-9]*/")), folder / place]:
        cameras, images, _ = model_files([model])
        if cameras.exists() or images.exists():
            require([cameras, images], f"The COLMAP model {model}")
            names[model] = {portable(image.name) for image in read_images(images)}
    if not names:
        return None
    largest, place_of_photos = max(names, key=lambda model: len(names[model])), photo_folder(folder, photos)
    total = max(len(set().union(*names.values())), len(files_in(place_of_photos, deep=place_of_photos != folder)))
    notes = []
    if len(names) > 1 or len(names[largest]) < total:
        which = f", the largest of {len(names)} models," if len(names) > 1 else ""
        notes.append(f"{largest}{which} poses {len(names[largest])} of {total} photos.")
    return PosedCapture(folder, ColmapLayout([largest], place_of_photos), notes)
