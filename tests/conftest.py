import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def shared():
    """The folder of reference outputs and data sets, which is not part of the repository."""
    if not os.environ.get("SURFEL_SHARED"):
        pytest.skip("SURFEL_SHARED is not set")
    return Path(os.environ["SURFEL_SHARED"]).resolve()
