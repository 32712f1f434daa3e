"""Builds surfel with CMake alone, and gsplat. The machine's Python is left as it is."""

import os
import platform
import shutil
import subprocess
import sys
import tomllib
from importlib import import_module, invalidate_caches
from pathlib import Path

import torch

from gpu_check.job import Job
from gpu_check.plan import CHECKOUT, INSTALLED, LIBRARIES, TOOLKIT, WORK


def build(job: Job) -> None:
    versions = {"python": platform.python_version(), "torch": torch.__version__}
    if job.on_cpu:
        job.record("machine", **versions)
        choice = {"SURFEL_BUILD_KERNELS": "auto,default"}
    else:
        card = torch.cuda.get_device_name()
        job.record("machine", **versions, card=card, cores=os.cpu_count(), text=f"{card}, torch {torch.__version__}")
        subprocess.run("nvidia-smi; nvcc --version; c++ --version", shell=True)  # for the log
        choice = {"SURFEL_BUILD_KERNELS": "cuda", "CUDAARCHS": "{}{}".format(*torch.cuda.get_device_capability())}

    folder = WORK / "kernels"
    options = [f"-DPython_EXECUTABLE={sys.executable}", f"-Dnanobind_DIR={LIBRARIES / 'nanobind/cmake'}"]
    _run("cmake", "-S", CHECKOUT, "-B", folder, "-G", "Ninja", "-DCMAKE_BUILD_TYPE=Release", *options, **choice)
    _run("cmake", "--build", folder, **choice)
    _install(folder)

    invalidate_caches()
    kernels = import_module("surfel._default" if job.on_cpu else "surfel._cuda")
    job.check("the new kernels load", Path(str(kernels.__file__)).is_relative_to(INSTALLED), str(kernels.__file__))


def compile_gsplat(job: Job) -> None:
    os.nice(19)  # it runs beside the other stages
    load_gsplat(job)


def load_gsplat(job: Job) -> None:
    """Compiles its kernels, unless that is done."""
    job.record("gsplat", version=import_module("gsplat").__version__)
    if job.on_cpu:
        for name in ("packaging.version", "rich.console", "torch.utils.cpp_extension"):  # what compiling imports
            import_module(name)
        return
    os.environ["TORCH_CUDA_ARCH_LIST"] = "{}.{}".format(*torch.cuda.get_device_capability())
    os.environ.setdefault("MAX_JOBS", str(min(16, len(os.sched_getaffinity(0)))))
    os.environ["VERBOSE"] = "1"
    # torch looks for the toolkit beside nvcc, which may be only a script that calls it.
    if (TOOLKIT / "include/cuda_runtime.h").is_file():
        os.environ.setdefault("CUDA_HOME", str(TOOLKIT))
    if import_module("gsplat.cuda._backend")._C is None:
        sys.exit("gsplat finds no CUDA toolkit.")


def _install(kernels: Path) -> None:
    """Lays surfel out as its wheel would."""
    shutil.rmtree(INSTALLED, ignore_errors=True)
    compiled = shutil.ignore_patterns("*.so", "_built_from", "__pycache__")
    shutil.copytree(CHECKOUT / "surfel", INSTALLED / "surfel", ignore=compiled)
    _run("cmake", "--install", kernels, "--prefix", INSTALLED)
    version = tomllib.loads((CHECKOUT / "pyproject.toml").read_text(encoding="utf-8"))["project"]["version"]
    metadata = INSTALLED / f"surfel-{version}.dist-info" / "METADATA"
    metadata.parent.mkdir()
    metadata.write_text(f"Metadata-Version: 2.1\nName: surfel\nVersion: {version}\n")


def _run(*command: str | Path, **environment: str) -> None:
    if status := subprocess.run(command, env=os.environ | environment).returncode:
        sys.exit(status)
