"""The store: one folder for each stage ever computed, named by all that decides its output.

A stage's folder is PARENT/NAME-SETTINGS/CODE, where PARENT is the folder of the stage that it reads, SETTINGS covers
its effective settings, its data and the user's own code, and CODE our source.
`stage.json` is written last, and says that it is done and what its files hold.
"""

import shutil
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from surfel.digest import file_digest
from surfel.errors import SurfelError
from surfel.files import read_json, replacing, write_json
from surfel.harness.store.result import CURVES, MESH, MODEL

FORMAT = 1
RECORD = "stage.json"
STORE, CODE = "store", "code"
OUTPUTS = (MODEL, "surfels.learned.npz", CURVES, MESH, "errors.ply")  # which a run's folder shows

Record = dict[str, Any]


def store_lock(out: Path) -> Path:
    """Held while a launch takes its place in the store, and while the store is cleared."""
    return out / STORE / ".lock"


@dataclass(frozen=True)
class Stage:
    folder: Path

    @property
    def name(self) -> str:
        return self.folder.parent.name.rpartition("-")[0]

    @property
    def checkpoint(self) -> Path:
        return self.folder / "checkpoint.npz"

    @property
    def lock(self) -> Path:
        return self.folder / "lock"

    def record(self) -> Record | None:
        try:
            return read_json(self.folder / RECORD, FORMAT)
        except SurfelError:
            return None

    def files(self) -> dict[str, Path]:
        """Its outputs, by the names that a run's folder gives them."""
        files = {name: self.folder / name for name in OUTPUTS if (self.folder / name).exists()}
        if (first := self.folder / "output.ply").exists():  # the first stores' name for a model or a mesh
            files[MESH if self.name == "mesh" else MODEL] = first
        return files

    def is_done(self) -> bool:
        """Whether it was finished, and its files still hold what was written."""
        if (record := self.record()) and "files" not in record:  # the first stores' records name no files
            return bool(self.files().keys() - {CURVES}) or self.name in ("evaluate", "score")
        return bool(record and holds(self.folder, record))

    def clear(self) -> None:
        """Before it is computed again. The stages inside it were made from the files that it had."""
        (self.folder / RECORD).unlink(missing_ok=True)
        for child in self.folder.glob("*-*/"):
            shutil.rmtree(child)

    def finish(self, record: Record) -> None:
        files = {name: _stamp(path) | {"sha256": file_digest(path)} for name, path in self.files().items()}
        write_json(self.folder / RECORD, record | {"format": FORMAT, "files": files})

    def restore(self, source: Path, record: Record) -> None:
        """Takes its files back from a run's folder that `holds` them."""
        for name in record["files"]:
            copy_file(source / name, self.folder / name)
        self.finish(record)


def holds(folder: Path, record: Record) -> bool:
    """Whether the folder has the files of a stage's record. One that is untouched since is not read."""
    for name, written in record["files"].items():
        if not (path := folder / name).is_file() or (stamp := _stamp(path))["size"] != written["size"]:
            return False
        if stamp["modified"] != written["modified"] and file_digest(path) != written["sha256"]:
            return False
    return True


def copy_file(source: Path, target: Path) -> None:
    """Never a link, through which saving over one file would change the other."""
    with replacing(target) as temporary:
        shutil.copy2(source, temporary)


def _stamp(path: Path) -> dict[str, Any]:
    return {"size": (stat := path.stat()).st_size, "modified": stat.st_mtime_ns}
