"""Poses in formats that we do not read, and the commands that convert them."""

import re
import shlex
from pathlib import Path
from typing import NamedTuple

HEAD_BYTES = 2**24  # of a file, searched for its format's mark


class Format(NamedTuple):
    name: str
    pattern: str  # of a path in the capture's folder
    mark: bytes  # a regular expression for that file's contents, if its name does not tell
    command: str  # after ns-process-data


_METASHAPE = "metashape --data {photos} --xml {file}"
FORMATS = [
    Format("Polycam", "keyframes/*cameras", b"", "polycam --data {folder}"),
    Format("Polycam", "keyframes/*images", b"", "polycam --data {folder}"),
    Format("Record3D", "metadata.json", rb'"(poses|initPose|K)"\s*:', "record3d --data {folder}"),
    Format("Metashape", "cameras.xml", b"", _METASHAPE),
    Format("Metashape", "*.[xX][mM][lL]", rb"<chunk\b", _METASHAPE),
    Format("RealityCapture", "*.[cC][sS][vV]", rb"#name,x,y,.*,f,", "realitycapture --data {photos} --csv {file}"),
    Format("OpenDroneMap", "odm_report/shots.geojson", b"", "odm --data {folder}"),
]


def foreign_poses(path: Path, photos: Path) -> str | None:
    """Says how to convert the poses in a folder or in its photo folder, or those of a file, if we know their format."""
    folder = path.parent if path.is_file() or path.name == "keyframes" else path
    for each in FORMATS:
        for file in sorted({*folder.glob(each.pattern), *photos.glob(each.pattern)}):
            if file.is_relative_to(path) and _has_mark(file, each.mark):
                paths = {"folder": folder, "photos": photos, "file": file}
                command = each.command.format(**{key: shlex.quote(str(value)) for key, value in paths.items()})
                return (
                    f"{file} holds {each.name}'s poses, which are not read. nerfstudio converts them to a folder that "
                    f"is:\n  ns-process-data {command} --output-dir OUT"
                )
    return None


def is_foreign(file: Path) -> bool:
    return any(file.match(each.pattern) and _has_mark(file, each.mark) for each in FORMATS)


def _has_mark(file: Path, mark: bytes) -> bool:
    if not mark or not file.is_file():
        return not mark
    with file.open("rb") as opened:
        return bool(re.search(mark, opened.read(HEAD_BYTES).replace(b"\0", b"")))  # UTF-16 too
