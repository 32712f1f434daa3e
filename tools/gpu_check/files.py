"""The files that go to the GPU machine with the checkout: wheels, and the data that the stages read."""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from gpu_check.plan import CHECKOUT, FILES, LIBRARIES

MAX_MIB = 64
DATA = ("data/dtu/scan65", "release/raster")
GSPLAT = "gsplat==1.5.3"
# pip matches a platform's tag exactly. These are for glibc 2.28 and older.
PLATFORMS = ("manylinux_2_28_x86_64", "manylinux_2_17_x86_64", "manylinux2014_x86_64")


def stage(folder: Path, python_version: str) -> None:
    if not os.environ.get("SURFEL_SHARED"):
        sys.exit(f"Error: set SURFEL_SHARED to the folder that holds {' and '.join(DATA)}.")
    shared = Path(os.environ["SURFEL_SHARED"])
    if missing := [name for name in DATA if not (shared / name).is_dir()]:
        sys.exit(f"Error: {shared / missing[0]} is missing.")
    shutil.rmtree(folder, ignore_errors=True)
    for name in DATA:
        copy_files(shared, _files_in(shared / name), folder)
    _download_wheels(folder / "wheels", python_version)
    check_size(checkout_files(), _files_in(folder))


def check_size(tracked: list[Path], staged: list[Path]) -> None:
    tracked_mib, staged_mib = (sum(file.stat().st_size for file in group) / 2**20 for group in (tracked, staged))
    total = tracked_mib + staged_mib
    sizes = f"{staged_mib:.1f} MiB of staged files and {tracked_mib:.1f} of the checkout make {total:.1f}"
    if total > MAX_MIB:
        sys.exit(f"Error: {sizes}, which is over the limit of {MAX_MIB}.")
    print(f"{sizes}, of at most {MAX_MIB}.")


def checkout_files() -> list[Path]:
    """All that git does not ignore."""
    command = ["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard"]
    names = subprocess.run(command, cwd=CHECKOUT, check=True, stdout=subprocess.PIPE, text=True).stdout.split("\0")
    return [CHECKOUT / name for name in names if (CHECKOUT / name).is_file()]


def copy_files(source: Path, files: list[Path], target: Path) -> None:
    """Leaves their permissions behind, so that a copy of read-only data can be deleted."""
    for file in files:
        copy = target / file.relative_to(source)
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(file, copy)


def unpack_wheels() -> None:
    """Only if they have changed, or gsplat would compile again."""
    wheels, receipt = sorted(FILES.glob("wheels/*.whl")), LIBRARIES / "wheels.txt"
    names = "\n".join(wheel.name for wheel in wheels)
    if receipt.exists() and receipt.read_text() == names:
        return
    shutil.rmtree(LIBRARIES, ignore_errors=True)
    LIBRARIES.mkdir(parents=True)
    for wheel in wheels:
        shutil.unpack_archive(wheel, LIBRARIES, "zip")
    receipt.write_text(names)


def _files_in(folder: Path) -> list[Path]:
    return [path for path in folder.rglob("*") if path.is_file()]


def _download_wheels(folder: Path, python_version: str) -> None:
    def pip(verb: str, *arguments: str | Path) -> None:
        command = [sys.executable, "-m", "pip", verb, "--quiet", "--constraint", "constraints.txt", *arguments]
        if status := subprocess.run(command, cwd=CHECKOUT).returncode:
            sys.exit(status)

    target = ["--only-binary", ":all:", "--python-version", python_version, "--dest", str(folder)]
    target += [f"--platform={name}" for name in PLATFORMS]
    with tempfile.TemporaryDirectory() as built:
        pip("wheel", "--wheel-dir", built, "--no-deps", "antlr4-python3-runtime")  # it is published only as source
        pip("download", *target, "--find-links", built, "--requirement", "tools/gpu-requirements.txt")
    pip("download", *target, "--no-deps", GSPLAT)
