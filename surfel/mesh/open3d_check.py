"""Imports Open3D, and finds out whether it works here, so that a lack of it is told before training and not after."""

import sys
from importlib import import_module
from types import ModuleType

from surfel.errors import SurfelError

# What Open3D's wheels link and do not bring, with its package on Debian and on RHEL.
SYSTEM_PACKAGES = {
    "libEGL.so.1": ("libegl1", "libglvnd-egl"),
    "libGL.so.1": ("libgl1", "libglvnd-glx"),
    "libX11.so.6": ("libx11-6", "libX11"),
    "libgomp.so.1": ("libgomp1", "libgomp"),
    "libidn2.so.0": ("libidn2-0", "libidn2"),
    "libudev.so.1": ("libudev1", "systemd-libs"),
    "libusb-1.0.so.0": ("libusb-1.0-0", "libusbx"),
}

_HOW_TO_INSTALL = (
    "`pip install open3d-cpu` has wheels for x86-64 with glibc 2.31 or newer, or with glibc 2.27 and Python 3.11. "
    "Elsewhere, install surfel in a conda environment that has conda-forge's open3d."
)


def require_open3d(purpose: str) -> ModuleType:
    """Imports Open3D, or says what is missing and how to get it. `purpose` starts the message, as in "Meshing"."""
    try:
        return import_module("open3d") if "open3d" in sys.modules else _import_without_ml()
    except (ImportError, OSError) as error:
        raise SurfelError(f"{purpose} needs Open3D, {_fault_and_remedy(error)}") from error


def _import_without_ml() -> ModuleType:
    """`open3d.ml` brings in scikit-learn and pandas, which are most of the import's time and memory. It can wait."""
    sys.modules["open3d.ml"] = ModuleType("open3d.ml")
    try:
        open3d = import_module("open3d")
    finally:
        for name in [name for name in sys.modules if f"{name}.".startswith("open3d.ml.")]:
            del sys.modules[name]

    def import_on_use(name: str) -> ModuleType:
        if name != "ml":
            raise AttributeError(f"module 'open3d' has no attribute {name!r}")
        return import_module("open3d.ml")

    vars(open3d).setdefault("__getattr__", import_on_use)
    return open3d


def _fault_and_remedy(error: Exception) -> str:
    if isinstance(error, ModuleNotFoundError) and error.name == "open3d":
        return f"which is not installed. {_HOW_TO_INSTALL}"
    for library, (debian, rhel) in SYSTEM_PACKAGES.items():
        if f"{library}: cannot open" in str(error):
            return (
                f"which needs the system's {library}. Run `apt install {debian}`, or on RHEL `dnf install {rhel}`. "
                "Without root, use conda-forge's open3d, which brings its own."
            )
    return f"which does not load: {str(error).rstrip('.')}. {_HOW_TO_INSTALL}"
