"""A scan of five 40x30 photos in DTU's layout, which trains in a moment, and the ways in which tests plan on it."""

import shutil
from pathlib import Path

from surfel.harness.plan.compose import plan
from surfel.harness.plan.place import Placer

FIRST_STORE = Path(__file__).parent / "first_store"  # the scan, and what version 0.1.0 made of it
TINY_SCAN = {
    "data": "dtu", "data.root": FIRST_STORE / "DTU", "data.scene": "scan1", "data.downscale": 1, "device": "cpu",
    "warmup": "none", "train.iterations": 150, "mesh.voxel": 0.08, "mesh.max_depth": 4,
}  # fmt: skip
ALL = "train evaluate mesh score"


def on_scan(*words):
    """A command line for the scan. The words beat its own."""
    typed = {word.partition("=")[0] for word in words}
    return [*(f"{key}={value}" for key, value in TINY_SCAN.items() if key not in typed), *words]


def placed(*words):
    return Placer(plan(on_scan(*words))).sweep()


def stages(*words):
    return placed(*words).runs[0].stages


def recomputed(before, after):
    return " ".join(name for name in before if before[name] != after[name])


def copy_of_scan(folder):
    return shutil.copytree(FIRST_STORE / "DTU", folder)


def edit(file, old, new):
    assert old in file.read_text()
    file.write_text(file.read_text().replace(old, new, 1))
