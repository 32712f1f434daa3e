"""What the store holds that no sweep uses."""

import shutil
from collections.abc import Iterator
from pathlib import Path

from surfel.errors import SurfelError
from surfel.files import is_locked, locked
from surfel.harness.store.job import read_ticket
from surfel.harness.store.stage import CODE, STORE, store_lock
from surfel.harness.store.sweep import MANIFEST, Sweep


def collect(out: Path, delete: bool) -> dict[Path, int]:
    """Each unused stage and copy of the code, with its size in bytes."""
    out = out.resolve()
    if not (store := out / STORE).is_dir():
        raise SurfelError(f"There is no store in {out}.")
    with locked(store_lock(out)):
        used: set[Path] = set()
        # A sweep that was moved into a sub-folder still counts. One that cannot be read stops everything.
        for place in (path for path in out.iterdir() if path != store):
            for manifest in place.glob(f"**/{MANIFEST}"):
                sweep = Sweep.load(manifest.parent)
                driven = is_locked(sweep.lock)
                for run in sweep.runs:
                    used |= {out / stage.folder.relative_to(sweep.folder.parent) for stage in run.stages.values()}
                    if (ticket := read_ticket(run)) and (not run.is_done() or is_locked(run.lock) or driven):
                        used.add(store / CODE / Path(ticket["code"]).name)
        unused = [*_unused(store, used), *(path for path in store.glob(f"{CODE}/[!.]*") if path not in used)]
        sizes = {folder: sum(path.lstat().st_size for path in folder.rglob("*")) for folder in unused}
        for folder in unused if delete else ():
            shutil.rmtree(folder)
            if not any(folder.parent.iterdir()):
                folder.parent.rmdir()
    return sizes


def _unused(parent: Path, used: set[Path]) -> Iterator[Path]:
    for folder in sorted(parent.glob(f"*-{'[0-9a-f]' * 16}/*/")):
        if folder in used or any(map(is_locked, folder.rglob("lock"))):
            yield from _unused(folder, used)
        else:
            yield folder
