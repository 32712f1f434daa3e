import os

os.environ.setdefault("GOMP_SPINCOUNT", "10000")  # before torch loads: test processes share the cores

import re
from importlib import import_module
from pathlib import Path

import pytest
import torch
from hypothesis import HealthCheck, settings

from surfel import backend

TAKES_DEVICE = re.compile(r'def \w+\([^)]*\bdevice\s*[,)]|usefixtures\([^)]*"device"')

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    max_examples=25,
    database=None,
    suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.differing_executors],
)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    """Keeps generated scenes and digests out of the user's cache, but not downloaded weights."""
    with pytest.MonkeyPatch.context() as patch:
        hub = Path(os.environ.get("XDG_CACHE_HOME", "~/.cache")).expanduser() / "huggingface"
        patch.setenv("HF_HOME", os.environ.get("HF_HOME", str(hub)))
        patch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("caché (a=b, c)")))
        yield


@pytest.fixture(scope="session", autouse=True)
def one_job_at_a_time():
    """Tests count on the order of a sweep's runs, whatever cores the machine has."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("OMP_NUM_THREADS", os.environ.get("OMP_NUM_THREADS", str(torch.get_num_threads())))
        yield


@pytest.fixture(scope="session")
def shared():
    """The folder of reference outputs and data sets, which is not part of the repository."""
    if not os.environ.get("SURFEL_SHARED"):
        pytest.skip("SURFEL_SHARED is not set")
    return Path(os.environ["SURFEL_SHARED"]).resolve()


def pytest_addoption(parser):
    names = [*backend.CPU_KERNELS, "cuda", "emulated"]
    parser.addoption("--backend", choices=names, help="run only the kernels' tests, on this back end")


def pytest_generate_tests(metafunc):
    if "device" in metafunc.fixturenames:
        chosen = metafunc.config.getoption("backend")
        at_hand = [*backend.usable_cpu_kernels(), *["cuda"] * torch.cuda.is_available()]
        metafunc.parametrize("device", [chosen] if chosen else at_hand, indirect=True)


def pytest_ignore_collect(collection_path, config):
    """With --backend, only files that have tests of the kernels are imported. A GPU machine lacks what others need."""
    if not config.getoption("backend"):
        return None
    files = collection_path.rglob("test_*.py") if collection_path.is_dir() else [collection_path]
    tests = (file.read_text(encoding="utf-8") for file in files if file.match("test_*.py"))
    return None if any(map(TAKES_DEVICE.search, tests)) else True


def pytest_collection_modifyitems(config, items):
    if config.getoption("backend"):
        items[:] = [item for item in items if "device" in item.fixturenames]
    # The slowest files go first, so that the workers end together.
    items.sort(key=lambda item: not item.nodeid.startswith(("tests/test_wheel", "tests/slurm", "tests/harness")))


@pytest.fixture
def device(request, monkeypatch):
    """Runs the test once on each back end that this machine has."""
    if request.param == "cuda":
        return torch.device("cuda", torch.cuda.device_count() - 1)
    if request.param == "emulated":
        emulated = import_module("_emulated")  # `make test-cuda` builds it
        monkeypatch.setattr(backend, "_load", lambda name: emulated)
    else:
        monkeypatch.setenv("SURFEL_CPU_KERNELS", request.param)
    return torch.device("cpu")


@pytest.fixture
def threads():
    """Sets torch's thread count, until the test ends."""
    before = torch.get_num_threads()
    yield torch.set_num_threads
    torch.set_num_threads(before)
