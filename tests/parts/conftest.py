import pytest

from tests.parts.examples import write_ideas


@pytest.fixture
def ideas(tmp_path):
    return write_ideas(tmp_path)
