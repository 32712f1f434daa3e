"""Names whatever looks like a photo, a mask or poses, and is not used."""

import os
import re
from collections import defaultdict
from collections.abc import Collection
from pathlib import Path

from surfel.data.foreign import is_foreign
from surfel.data.names import MASK_FOLDER
from surfel.data.paths import IMAGE_SUFFIXES, MAX_LEFT_OUT, RAW_SUFFIXES, VIDEO_SUFFIXES, some_names
from surfel.data.pictures import REDUCED_FOLDER, own_files

MOST_FOLDERS = 12
_POSES = re.compile(
    r"(.*/)?((cameras?|transforms|poses?|traj|extrinsics|reconstruction|sfm_data|metadata|bundle)[^/]*"
    r"\.(json|txt|csv|xml|npy|npz|bin|log|out|sfm)|images\.(bin|txt)|[^/]*\.(nvm|xmp|r3d|psx|cam)"
    r"|(cams|\w*cameras|poses?|extrinsics?)/[^/]*)",
    re.IGNORECASE,
)


def looks_like_poses(file: Path, root: Path) -> bool:
    is_picture = file.suffix.lower() in (*IMAGE_SUFFIXES, *RAW_SUFFIXES)
    return not is_picture and (bool(_POSES.fullmatch(file.relative_to(root).as_posix())) or is_foreign(file))


def unused_note(root: Path, used: Collection[Path]) -> str | None:
    """One line for each folder under `root`. Reduced copies of the photos and the truth go without saying."""
    known, homes = {*map(os.path.realpath, used)}, {file.parent for file in used}
    unused = defaultdict(list)
    for file in own_files(root):
        folders = file.relative_to(root).parent.parts
        is_expected = any(name == "truth" or REDUCED_FOLDER.fullmatch(name) for name in folders)
        is_input = file.suffix.lower() in (*IMAGE_SUFFIXES, *RAW_SUFFIXES, *VIDEO_SUFFIXES) or looks_like_poses(
            file, root
        )
        if is_input and (file.parent in homes or not is_expected) and os.path.realpath(file) not in known:
            unused[file.parent].append(file)
    lines = []
    for folder in sorted(unused, key=lambda folder: folder not in homes):
        holds_masks = MASK_FOLDER.fullmatch(folder.name)
        names = some_names(unused[folder], MAX_LEFT_OUT) if folder in homes else some_names(unused[folder])
        lines.append(f"  in {folder.relative_to(root)}/{', fitting no photo by name' if holds_masks else ''}: {names}")
    if len(lines) > MOST_FOLDERS:
        lines[MOST_FOLDERS:] = [f"  and in {len(lines) - MOST_FOLDERS} more folders"]
    return "\n".join([f"These files of {root} are not used as photos, masks or poses:", *lines]) if lines else None
