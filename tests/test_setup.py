"""What a new machine meets: the Makefile's steps, the choice of kernels, and Open3D's absence."""

import os
import runpy
import shutil
import subprocess
import sys
import sysconfig
import tomllib
from pathlib import Path

import pytest
import torch
from packaging.requirements import Requirement

from surfel import SurfelError, backend
from surfel.mesh.open3d_check import SYSTEM_PACKAGES, require_open3d
from tests.data.captures import Ball
from tests.harness.commands import TINY, call

CHECKOUT = Path(__file__).parents[1]
PROJECT = tomllib.loads((CHECKOUT / "pyproject.toml").read_text())["project"]
ASKING = ("SURFEL_BUILD_KERNELS", "CUDAARCHS", "MAKEFLAGS")


def script(path, body):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!/bin/sh\n{body}\n")
    path.chmod(0o755)


def run(*command, cwd, **variables):
    environment = {name: value for name, value in os.environ.items() if name not in ASKING} | variables
    return subprocess.run(command, cwd=cwd, env=environment, capture_output=True, text=True)


@pytest.fixture
def make(tmp_path):
    """Runs the Makefile over a stand-in for Python, and returns each installation of surfel that it asks pip for."""
    for name in "Makefile", "CMakeLists.txt", "pyproject.toml", "constraints.txt":
        shutil.copy(CHECKOUT / name, tmp_path)
    shutil.copytree(CHECKOUT / "tools", tmp_path / "tools")
    script(tmp_path / "csrc/kernels.h", "")
    script(tmp_path / ".venv/bin/pip", "")
    script(tmp_path / ".venv/bin/python", 'echo "$* kernels=$SURFEL_BUILD_KERNELS" >> calls')

    def make(target, **variables):
        (tmp_path / "calls").write_text("")
        done = run("make", target, cwd=tmp_path, **variables)
        assert done.returncode == 0, done.stderr
        return [call for call in (tmp_path / "calls").read_text().splitlines() if "--editable" in call]

    return make


def test_dependencies_are_built_in_isolation_and_the_demo_needs_no_developers_tools(make):
    dependencies, kernels = make("demo")
    assert "--no-build-isolation" not in dependencies and "dev" not in dependencies
    assert "--no-deps" in kernels and kernels.endswith("kernels=auto")
    assert make("demo") == []


def test_the_tests_add_tools_and_kernels_once_and_a_choice_of_kernels_is_kept(make):
    assert make("setup", SURFEL_BUILD_KERNELS="cuda,avx2")[-1].endswith("kernels=avx2 cuda")
    assert make("demo") == []
    dependencies, kernels = make("test")
    assert ".[dev]" in dependencies and kernels.endswith("kernels=avx2 cpu cuda")
    assert make("demo") == make("test") == []
    (kernels,) = make("setup", SURFEL_BUILD_KERNELS="auto")
    assert kernels.endswith("kernels=auto")


def test_a_missing_compiler_is_named_before_anything_is_installed(tmp_path):
    done = run(sys.executable, CHECKOUT / "tools/check_machine.py", cwd=tmp_path, PATH="", CXX="")
    assert done.returncode == 1 and "apt install g++" in done.stderr


AVX2, AVX512 = "FMA AVX2", "FMA AVX2 AVX512F AVX512DQ AVX512BW AVX512VL AVX512VBMI"


@pytest.mark.parametrize(
    ("features", "gpu", "variables", "chosen"),
    [
        (AVX512, False, {}, "avx512 OFF"),
        (AVX2 + " AVX512F", True, {}, "avx2 OPTIONAL"),
        ("AVX", False, {"CUDAARCHS": "89"}, "default OPTIONAL"),
        (AVX2, False, {"SURFEL_BUILD_KERNELS": "cuda"}, "avx2 REQUIRED"),
        (AVX512, True, {"SURFEL_BUILD_KERNELS": "AVX2, auto"}, "avx2;avx512 OPTIONAL"),
        (AVX2, True, {"SURFEL_BUILD_KERNELS": "avx2,cpu"}, "avx2;scalar;default;avx512 OFF"),
        (AVX2, True, {"SURFEL_BUILD_KERNELS": "gpu"}, "SURFEL_BUILD_KERNELS has gpu, but takes only"),
    ],
)
def test_only_what_the_machine_runs_is_built_unless_more_is_asked_for(tmp_path, features, gpu, variables, chosen):
    script(tmp_path / "c++", f"printf '#define __%s__ 1\\n' {features}")
    script(tmp_path / "nvidia-smi", "echo GPU 0: H100" if gpu else "echo No devices were found; exit 6")
    (tmp_path / "choose.cmake").write_text(
        "cmake_minimum_required(VERSION 3.24)\nset(CMAKE_SYSTEM_PROCESSOR x86_64)\nset(CMAKE_CXX_COMPILER c++)\n"
        f'include("{CHECKOUT}/tools/choose_kernels.cmake")\nmessage("${{cpu_kernels}} ${{cuda_kernels}}")'
    )
    path = os.pathsep.join([str(tmp_path), sysconfig.get_path("scripts"), os.environ["PATH"]])
    done = run("cmake", "-P", "choose.cmake", cwd=tmp_path, PATH=path, **variables)
    assert chosen in done.stderr if done.returncode else done.stderr.strip() == chosen


@pytest.fixture
def node(monkeypatch):
    """Poses as a machine with this processor and these kernels. Importing any of them is an error."""

    def node(processor, *built):
        monkeypatch.setattr(torch.backends.cpu, "get_cpu_capability", lambda: processor)
        monkeypatch.setattr(backend, "has_kernels", built.__contains__)
        monkeypatch.setattr(backend, "import_module", pytest.fail)
        monkeypatch.delenv("SURFEL_CPU_KERNELS", raising=False)
        for name in "_load", "_cpu_kernels_name":
            monkeypatch.setattr(backend, name, getattr(backend, name).__wrapped__)

    return node


def test_the_widest_kernels_that_are_built_and_that_the_processor_runs_are_used(node):
    node("AVX2", "scalar", "avx2", "avx512")
    assert backend.usable_cpu_kernels() == ("scalar", "avx2")
    assert backend.kernels_name(torch.device("cpu")) == "avx2"


def test_a_node_with_a_narrower_processor_than_the_build_s_is_told_the_switch(node):
    node("AVX2", "avx512", "cuda")
    with pytest.raises(SurfelError, match="SURFEL_BUILD_KERNELS=avx512,cuda,avx2 make setup"):
        backend.choose_device("cpu")


def test_a_node_with_a_gpu_that_the_build_did_not_see_is_told_the_switch(node, monkeypatch):
    node("AVX2", "avx2")
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    with pytest.raises(SurfelError, match="SURFEL_BUILD_KERNELS=avx2,cuda make setup"):
        backend.choose_device("cuda")


def test_has_kernels_tells_what_is_built():
    assert backend.has_kernels(backend.kernels_name(torch.device("cpu"))) and not backend.has_kernels("mps")


@pytest.mark.parametrize(
    ("python", "glibc", "machine", "required"),
    [
        (311, 36, "x86_64", ["open3d-cpu==0.19.*"]),
        (312, 31, "x86_64", ["open3d-cpu==0.19.*"]),
        (313, 36, "x86_64", ["open3d-cpu==0.20.*"]),
        (311, 36, "aarch64", ["open3d==0.20.*"]),
        (311, 28, "x86_64", ["open3d-cpu==0.18.*"]),
        (312, 28, "x86_64", []),
        (313, 34, "x86_64", []),
    ],
)
def test_open3d_is_required_exactly_where_it_has_a_wheel(python, glibc, machine, required):
    tags = {f"cp{python}-cp{python}-manylinux_2_{minor}_{machine}" for minor in range(5, glibc + 1)}
    assert runpy.run_path(str(CHECKOUT / "tools/open3d_requirement.py"))["requirements"](tags) == required


@pytest.mark.parametrize(
    ("source", "told"),
    [
        ("raise ImportError('libusb-1.0.so.0: cannot open shared object file')", "apt install libusb-1.0-0"),
        ("import ctypes; ctypes.CDLL('/missing/libGL.so.1')", "apt install libgl1"),
        ("raise ImportError('libm.so.6: version GLIBC_2.29 not found')", r"GLIBC_2\.29.*conda-forge"),
        ("raise ModuleNotFoundError(name='open3d')", r"not installed.*glibc 2\.31.*conda-forge"),
    ],
)
def test_an_open3d_that_does_not_work_is_told_with_its_remedy(tmp_path, monkeypatch, source, told):
    require_open3d("Meshing")  # the real one, which is put back afterwards
    (tmp_path / "open3d.py").write_text(source)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.delitem(sys.modules, "open3d")
    with pytest.raises(SurfelError, match=f"^Meshing needs.*{told}"):
        require_open3d("Meshing")


def test_without_open3d_a_mesh_is_refused_before_training_and_training_alone_works(tmp_path, monkeypatch):
    (tmp_path / "open3d.py").write_text("raise ImportError('libusb-1.0.so.0: cannot open shared object file')")
    words = [word for word in TINY if word != "until=train"] + ["train.iterations=2", f"out={tmp_path / 'out'}"]
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    said = call("run", *words, status=1)
    assert "apt install libusb-1.0-0" in said and "Traceback" not in said and not (tmp_path / "out").exists()
    capture = ["data=folder", f"data.root={Ball.shot().as_colmap(tmp_path / 'ball')}"]
    assert "Meshing needs" in call("run", *words, *capture, status=1) and not (tmp_path / "out").exists()
    assert "psnr_train" in call("run", *words, *capture, "until=train")


def test_ci_installs_the_system_packages_of_open3d():
    words = (CHECKOUT / ".ci/run").read_text().replace(")", " ").split()
    assert {debian for debian, _ in SYSTEM_PACKAGES.values()} <= set(words)


def test_each_dependency_has_a_lower_bound_and_a_tested_version_within_it():
    lines = (CHECKOUT / "constraints.txt").read_text().splitlines()
    tested = dict(line.split("==") for line in lines if not line.startswith("#"))
    extras = [line for extra, lines in PROJECT["optional-dependencies"].items() if extra != "dev" for line in lines]
    for required in map(Requirement, [*PROJECT["dependencies"], *extras]):
        assert ">=" in str(required.specifier) and tested[required.name] in required.specifier, required


@pytest.mark.parametrize(("name", "version"), [("wandb", "0.29.0"), ("trimesh", "4.8.0"), ("av", "14.0.1")])
def test_versions_that_lack_what_we_call_are_refused(name, version):
    required = map(Requirement, [*PROJECT["dependencies"], *PROJECT["optional-dependencies"]["wandb"]])
    assert version not in {one.name: one.specifier for one in required}[name]
