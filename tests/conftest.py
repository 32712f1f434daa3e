import os
from pathlib import Path

import pytest
import torch
from hypothesis import HealthCheck, settings

from surfel.backend import usable_cpu_kernels

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    max_examples=25,
    database=None,
    suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.differing_executors],
)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def shared():
    """The folder of reference outputs and data sets, which is not part of the repository."""
    if not os.environ.get("SURFEL_SHARED"):
        pytest.skip("SURFEL_SHARED is not set")
    return Path(os.environ["SURFEL_SHARED"]).resolve()


@pytest.fixture(params=usable_cpu_kernels())
def device(request, monkeypatch):
    """Runs the test once on each back end that this machine has."""
    monkeypatch.setenv("SURFEL_CPU_KERNELS", request.param)
    return torch.device("cpu")


@pytest.fixture
def threads():
    """Sets torch's thread count, until the test ends."""
    before = torch.get_num_threads()
    yield torch.set_num_threads
    torch.set_num_threads(before)
