"""Says what a machine lacks for `make setup`, before anything is downloaded. It must run on an old Python too."""

import os
import shutil
import sys
import sysconfig
from importlib.util import find_spec
from pathlib import Path

if sys.version_info < (3, 11):  # noqa: UP036
    sys.exit(f"Error: {sys.executable} is older than Python 3.11. Name another, as in `make PYTHON=python3.11 demo`.")

present = {
    "g++": os.environ.get("CXX") or any(map(shutil.which, ["c++", "g++", "clang++"])),
    "python3-dev": Path(sysconfig.get_path("include"), "Python.h").is_file(),
    "python3-venv": find_spec("ensurepip"),
}
missing = " ".join(package for package, found in present.items() if not found)
if missing:
    sys.exit(f"Error: set-up needs system packages. On Debian or Ubuntu, run `apt install {missing}`.")
