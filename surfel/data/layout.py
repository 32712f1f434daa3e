"""Tells from a folder's files which format of capture it holds. Nothing here imports torch."""

from pathlib import Path

from surfel.data.capture import Capture
from surfel.data.colmap import read_images
from surfel.data.formats.colmap import ColmapCapture, model_files
from surfel.data.formats.idr import IdrCapture
from surfel.data.formats.llff import FILE, LlffCapture
from surfel.data.formats.transforms import TransformsCapture
from surfel.data.formats.unposed import LEAST_PHOTOS, BarePhotos, Video
from surfel.data.paths import files_in, locate, photo_folder, portable, reading, require, some_names
from surfel.errors import SurfelError

VIDEO_SUFFIXES = (".mp4", ".mov", ".m4v", ".mkv", ".webm", ".avi", ".mts", ".mpg")
_UNREAD_PHOTO_SUFFIXES = (".heic", ".heif", ".dng", ".cr2", ".cr3", ".nef", ".arw", ".exr")


class NoCaptureError(SurfelError):
    """The path holds no capture, as opposed to a faulty one."""


def check_scene(folder: Path, *, photos: str | None = None) -> None:
    """Raises one error that names every file that a benchmark's scene lacks. It opens no photo."""
    open_capture(folder, photos, strict=True)


def input_files(folder: Path, *, photos: str | None = None) -> list[Path]:
    """Lists every file that a benchmark's loaded scene depends on, sorted."""
    return open_capture(folder, photos, strict=True).files()


@reading()
def open_capture(path: Path, photos: str | None = None, strict: bool = False) -> Capture:
    """Recognises a folder, a video or a transforms file. `photos` names the photo folder, where there is a choice."""
    capture = _posed(path, photos, strict)
    if photos is not None and isinstance(capture, TransformsCapture | IdrCapture):
        raise SurfelError(f"{path} is in the {capture.format} format, which has no choice of photo folder.")
    if not strict:
        return capture or _unposed(path, photos)
    if not capture:
        raise SurfelError(
            f"{path} is not a benchmark's scene: it has no sparse/ (COLMAP), transforms_train.json "
            "(NeRF-Synthetic) or image/ (IDR). data=folder takes photos with no poses."
        )
    require(capture.listed_files(), f"The {capture.format} scene {path}")
    return capture


def _posed(path: Path, photos: str | None, strict: bool) -> Capture | None:
    if not path.exists():
        raise NoCaptureError(f"There is no scene folder or video {path}.")
    if path.is_file():
        return TransformsCapture(path, None, strict) if path.suffix.lower() == ".json" else None
    # A benchmark is recognised by any trace of its format, so that the files that it lacks can be named.
    if strict and (path / "sparse").exists():
        return ColmapCapture(path, [path / "sparse/0", path / "sparse"], locate(path, photos or "images"), strict)
    if capture := _largest_model(path, "sparse", photos, strict):
        return capture
    train, test, single = (locate(path, f"transforms{part}.json") for part in ("_train", "_test", ""))
    if train.exists() or (strict and test.exists()):
        return TransformsCapture(train, test if strict or test.exists() else None, strict)
    if single.exists():
        return TransformsCapture(single, None, strict)
    if (idr := IdrCapture(path, strict)).photo_folder.is_dir() and (strict or idr.cameras_file.exists()):
        return idr
    # 3DGS's converter poses input/ in distorted/, and only then writes images/.
    for place, own_photos in (("colmap/sparse", None), ("distorted/sparse", "input"), (".", None)):
        if capture := _largest_model(path, place, photos or own_photos, strict):
            return capture
    return LlffCapture(path, photos, strict) if locate(path, FILE).exists() else None


def _largest_model(folder: Path, place: str, photos: str | None, strict: bool) -> Capture | None:
    names = {}
    for model in [*sorted((folder / place).glob("[0-9]*/")), folder / place]:
        cameras, images, _ = model_files([model])
        if cameras.exists() or images.exists():
            require([cameras, images], f"The COLMAP model {model}")
            names[model] = {portable(image.name) for image in read_images(images)}
    if not names:
        return None
    largest, place_of_photos = max(names, key=lambda model: len(names[model])), photo_folder(folder, photos)
    capture = ColmapCapture(folder, [largest], place_of_photos, strict)
    total = max(len(set().union(*names.values())), len(files_in(place_of_photos, deep=place_of_photos != folder)))
    if len(names) > 1 or len(names[largest]) < total:
        which = f", the largest of {len(names)} models," if len(names) > 1 else ""
        capture.notes.append(f"{largest}{which} poses {len(names[largest])} of {total} photos.")
    return capture


def _unposed(path: Path, photos: str | None) -> Capture:
    if path.is_file() and path.suffix.lower() in VIDEO_SUFFIXES:
        return Video(path)
    place_of_photos = photo_folder(path, photos)
    found, videos = files_in(place_of_photos, deep=place_of_photos != path), files_in(path, VIDEO_SUFFIXES)
    if len(found) >= LEAST_PHOTOS:
        return BarePhotos(path, place_of_photos, found)
    if len(videos) == 1:
        return Video(videos[0])
    if videos:
        raise NoCaptureError(f"{path} holds several videos: {some_names(videos)}. Give one of them as data.root.")
    if unread := [file for file in files_in(path, _UNREAD_PHOTO_SUFFIXES, True) if path / "truth" not in file.parents]:
        error = SurfelError if {path, place_of_photos} & {file.parent for file in unread} else NoCaptureError
        raise error(f"The photos in {path} are in a format that is not read: {some_names(unread)}. Save them as JPEG.")
    raise NoCaptureError(
        f"{path} is not a scene: it has no COLMAP model, transforms.json, cameras.npz, {FILE} or video, and "
        f"{len(found)} photos where posing needs {LEAST_PHOTOS}. If it holds scenes, name one with data.scene."
    )
