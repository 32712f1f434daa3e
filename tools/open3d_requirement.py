"""Adds Open3D to the dependencies where it has a wheel, so that surfel also installs and trains where it has none.

The build backend calls this. A marker in pyproject.toml cannot do it, since none tells the version of glibc.
"""

from collections.abc import Mapping
from typing import Any

from packaging.tags import sys_tags


def requirements(tags: set[str]) -> list[str]:
    """`tags` are those of the wheels that this Python takes, such as cp311-cp311-manylinux_2_31_x86_64."""

    def takes(platform: str, pythons: range) -> bool:
        return any(f"cp{python}-cp{python}-{platform}" in tags for python in pythons)

    # 0.19 comes first: it is what the tests run on, and 0.20 also needs libusb and EGL.
    # 0.18 is the last resort: with NumPy 2 it crashes if it has to convert an array's type.
    for requirement, platform, pythons in [
        ("open3d-cpu==0.19.*", "manylinux_2_31_x86_64", range(311, 313)),
        ("open3d==0.19.*", "macosx_10_15_universal2", range(311, 313)),
        ("open3d-cpu==0.20.*", "manylinux_2_35_x86_64", range(311, 315)),
        ("open3d==0.20.*", "manylinux_2_35_aarch64", range(311, 315)),
        ("open3d==0.20.*", "macosx_11_0_arm64", range(311, 315)),
        ("open3d-cpu==0.18.*", "manylinux_2_27_x86_64", range(311, 312)),
    ]:
        if takes(platform, pythons):
            return [requirement]
    return []


def dynamic_metadata(settings: Mapping[str, Any], project: Mapping[str, Any]) -> dict[str, list[str]]:
    return {"dependencies": requirements({str(tag) for tag in sys_tags()})}
