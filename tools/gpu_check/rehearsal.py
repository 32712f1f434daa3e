"""Runs both commands on the CPU, with only the files and the packages that the GPU machine has."""

import subprocess
import sys
import sysconfig
import tempfile
import venv
from collections.abc import Iterable
from importlib.metadata import Distribution, distribution
from pathlib import Path

from gpu_check import files
from gpu_check.plan import CHECKOUT, COMMANDS, FILES

# With their dependencies, all that its Python must have. docs/cuda.md lists them too.
MACHINE_PACKAGES = ("torch", "numpy", "scipy", "pillow", "cmake", "ninja")


def rehearse() -> None:
    with tempfile.TemporaryDirectory() as temporary:
        checkout = Path(temporary) / "checkout"
        files.copy_files(CHECKOUT, files.checkout_files(), checkout)
        files.stage(checkout / FILES.name, sysconfig.get_python_version())
        python = bare_python(Path(temporary) / "python", MACHINE_PACKAGES)
        for name in COMMANDS:
            command = [str(python), "tools/gpu_check", name, f"{temporary}/out", "--on-cpu"]
            if subprocess.run(command, cwd=checkout).returncode:
                print(Path(temporary, "out", f"{name}.log").read_text(errors="replace")[-30_000:])
                sys.exit(f"Error: the rehearsal of `{name}` failed.")


def bare_python(folder: Path, packages: Iterable[str]) -> Path:
    """A virtual environment of links to these packages, and to what they require, as they are installed here."""
    venv.create(folder, symlinks=True)
    site = folder / "lib" / f"python{sysconfig.get_python_version()}" / "site-packages"
    for package in _with_requirements(packages):
        # A program is listed as ../../../bin/NAME.
        tops = {file if file.parts[0] == ".." else Path(file.parts[0]) for file in package.files or ()}
        for top in tops:
            link = site / top
            if not link.exists() and link.parent.is_dir():
                link.symlink_to(Path(str(package.locate_file(top))).resolve())
    return folder / "bin" / "python"


def _with_requirements(names: Iterable[str]) -> list[Distribution]:
    from packaging.requirements import Requirement  # the GPU machine imports this file too, and may lack it

    found, waiting = {}, list(names)
    while waiting:
        package = distribution(waiting.pop())
        if package.name not in found:
            found[package.name] = package
            required = map(Requirement, package.requires or ())
            waiting += [each.name for each in required if not each.marker or each.marker.evaluate({"extra": ""})]
    return list(found.values())
