"""Tells from a folder's files which format of capture it holds. Nothing here imports torch."""

from pathlib import Path

from surfel.data.capture import Capture
from surfel.data.colmap import read_images
from surfel.data.foreign import foreign_poses, is_foreign
from surfel.data.formats.colmap import ColmapCapture, model_files
from surfel.data.formats.idr import IdrCapture
from surfel.data.formats.llff import FILE, LlffCapture
from surfel.data.formats.transforms import TransformsCapture
from surfel.data.formats.unposed import LEAST_PHOTOS, BarePhotos, Video
from surfel.data.names import PHOTO_FOLDER
from surfel.data.paths import (
    IMAGE_SUFFIXES,
    RAW_SUFFIXES,
    VIDEO_SUFFIXES,
    files_in,
    locate,
    portable,
    reading,
    require,
    some_names,
)
from surfel.data.pictures import own_files, photo_folder, photos_in
from surfel.data.unused import looks_like_poses
from surfel.errors import SurfelError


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
        if is_foreign(path) and (foreign := foreign_poses(path, photo_folder(path.parent, photos))):
            raise SurfelError(foreign)
        return TransformsCapture(path, None, strict) if path.suffix.lower() == ".json" else None
    # A benchmark is recognised by any trace of its format, so that the files that it lacks can be named.
    if strict and (path / "sparse").exists():
        return ColmapCapture(path, [path / "sparse/0", path / "sparse"], locate(path, photos or "images"), strict)
    if capture := _largest_model(path, "sparse", photos, strict):
        return capture if strict or photos or _has_photos(capture) else _undistorted(path) or capture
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
    if locate(path, FILE).exists():
        return LlffCapture(path, photos, strict)
    return None if strict or photos else _undistorted(path)


def _undistorted(workspace: Path) -> Capture | None:
    """The largest of the models that COLMAP's undistorter wrote, each with photos of its own."""
    folders = [*sorted(workspace.glob("dense/[0-9]*/")), workspace / "dense", workspace / "undistorted"]
    models = [_largest_model(folder, "sparse", None, strict=False) for folder in folders]
    if not (usable := [model for model in models if model and _has_photos(model)]):
        return None
    largest = max(usable, key=lambda model: len(model.image_files()))
    largest.root = workspace
    return largest


def _has_photos(capture: Capture) -> bool:
    return any(file.exists() for file in capture.image_files())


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
    if not (photos or place_of_photos.exists()) and any(locate(folder, name).exists() for name in names[largest]):
        place_of_photos = folder  # The model names their subfolders.
    capture = ColmapCapture(folder, [largest], place_of_photos, strict)
    total = max(len(set().union(*names.values())), len(photos_in(place_of_photos, deep=place_of_photos != folder)))
    if len(names) > 1 or len(names[largest]) < total:
        which = f", the largest of {len(names)} models," if len(names) > 1 else ""
        capture.notes.append(f"{largest}{which} poses {len(names[largest])} of {total} photos.")
    return capture


def _unposed(path: Path, photos: str | None) -> Capture:
    if path.is_file():
        if path.suffix.lower() in VIDEO_SUFFIXES:
            return Video(path)
        raise NoCaptureError(f"{path} is not a scene. Give a folder, a video or a transforms file; unpack an archive.")
    place = photo_folder(path, photos)
    if not photos:
        places = [place, path / "keyframes/corrected_images", path / "keyframes/images"]  # Polycam's
        place = next((each for each in places if any(each.glob("[!.]*"))), path)
    # Naming the photo folder is how a user asks for new poses.
    if photos is None and (foreign := foreign_poses(path, place)):
        own = f"data.photos={place.relative_to(path)}"
        raise SurfelError(f"{foreign}\nThen give OUT as data.root. Or set {own} to pose the photos anew.")
    found, videos = photos_in(place, deep=place != path), files_in(path, VIDEO_SUFFIXES)
    if len(found) >= LEAST_PHOTOS:
        return BarePhotos(path, place, found)
    if len(videos) == 1:
        return Video(videos[0], path)
    if videos:
        raise NoCaptureError(f"{path} holds several videos: {some_names(videos)}. Give one of them as data.root.")
    if photos is None and (scenes := _scenes_in(path)):
        raise NoCaptureError(
            f"{path} is not a scene, but seems to hold some: {some_names(scenes)}. Name one with data.scene, or set "
            "data.photos=. to pose all their photos together."
        )
    if len(found := photos_in(place, deep=True)) >= LEAST_PHOTOS:
        return BarePhotos(path, place, found)
    if unread := [file for file in own_files(path, RAW_SUFFIXES) if path / "truth" not in file.parents]:
        error = SurfelError if {path, place} & {file.parent for file in unread} else NoCaptureError
        raise error(f"The photos in {path} are in a format that is not read: {some_names(unread)}. Save them as JPEG.")
    raise NoCaptureError(
        f"{path} is not a scene: it has no COLMAP model, transforms.json, cameras.npz, {FILE} or video, and "
        f"{len(found)} photos where posing needs {LEAST_PHOTOS}. If it holds scenes, name one with data.scene."
    )


def _scenes_in(root: Path) -> list[Path]:
    """Subfolders whose photos are not to be posed together: one has poses, or several have a photo folder."""
    scenes, any_is_posed = [], False
    for folder in sorted(root.glob("[!.]*/")):
        files = own_files(folder)
        if pictures := [file.relative_to(folder) for file in files if file.suffix.lower() in IMAGE_SUFFIXES]:
            is_posed = any(looks_like_poses(file, folder) for file in files)
            any_is_posed |= is_posed
            if is_posed or any(PHOTO_FOLDER.fullmatch(file.parent.name) for file in pictures):
                scenes.append(folder)
    return scenes if any_is_posed or len(scenes) > 1 else []
