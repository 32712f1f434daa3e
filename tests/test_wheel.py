"""The built wheel, in an environment of its own and outside the checkout."""

import ast
import os
import re
import subprocess
import sys
import sysconfig
import tomllib
from importlib.metadata import packages_distributions
from pathlib import Path

CHECKOUT = Path(__file__).parents[1]


def contents(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("[!.]*.*")}


def test_the_wheel_sweeps_and_reports_from_any_folder(tmp_path):
    def run(*command, cwd=tmp_path):
        path = os.pathsep.join([sysconfig.get_path("scripts"), os.environ["PATH"]])  # for CMake
        environment = os.environ | {"PATH": path, "OMP_NUM_THREADS": "1"}
        done = subprocess.run(command, cwd=cwd, env=environment, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    # It shares the checkout's compiled objects and borrows its dependencies, which saves minutes.
    run(sys.executable, "-m", "pip", "wheel", "--no-deps", "--no-build-isolation", CHECKOUT)
    run(sys.executable, "-m", "venv", "--without-pip", "env")
    python, surfel = tmp_path / "env/bin/python", tmp_path / "env/bin/surfel"
    run(sys.executable, "-m", "pip", "--python", python, "install", "--no-deps", *tmp_path.glob("*.whl"))
    (packages,) = tmp_path.glob("env/lib/*/site-packages")
    assert {path.name.partition("-")[0] for path in packages.iterdir()} == {"surfel"}
    (packages / "borrowed.pth").write_text(sysconfig.get_path("purelib"))

    (home := tmp_path / "mes essais").mkdir()
    kernels = "import surfel.backend as b; print(b._load(b.usable_cpu_kernels()[-1]).__file__)"
    assert run(python, "-c", kernels, cwd=home).startswith(str(packages))
    assert contents(packages / "surfel/_built_from") == contents(CHECKOUT / "csrc")
    small = ["data.downscale=8", "warmup=none", "train.iterations=60", "mesh.voxel=0.06", "until=mesh"]
    run(surfel, "run", "-m", "dist=ndc_sq,l1", "depth=median,expected", *small, cwd=home)
    (page,) = home.glob("runs/*/report.html")
    page.unlink()
    assert "dist=l1 depth=expected" in run(surfel, "report", cwd=home) and page.exists()
    assert "multiview" in run(surfel, "run", "recipe=best", "--cfg", "job", cwd=home)
    assert "24 runs" in run(
        surfel, "run", "sweep=best", "data.scene=teapot", "seed=range(12)", "dry_run=true", cwd=home
    )


def test_all_that_the_package_imports_is_declared():
    project = tomllib.loads((CHECKOUT / "pyproject.toml").read_text())["project"]
    extras = [name for extra, names in project["optional-dependencies"].items() if extra != "dev" for name in names]
    declared = {re.match(r"[\w-]+", name)[0] for name in [*project["dependencies"], *extras]}
    declared |= {"omegaconf", "open3d", "open3d-cpu"}  # Hydra pins the first, and the build adds Open3D
    imported = set()
    for source in (CHECKOUT / "surfel").rglob("*.py"):
        for node in ast.walk(ast.parse(source.read_bytes())):
            if isinstance(node, ast.Import | ast.ImportFrom):
                names = [node.module] if isinstance(node, ast.ImportFrom) else [alias.name for alias in node.names]
                imported |= {name.partition(".")[0] for name in names}
    owners = {"xatlas": ["xatlas"]} | packages_distributions()  # Python 3.11 overlooks a module that is only compiled
    for module in imported - {*sys.stdlib_module_names, "surfel", "gsplat"}:  # the peer is timed only where it is found
        assert declared & {name.lower().replace("_", "-") for name in owners[module]}, module
