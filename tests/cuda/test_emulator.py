"""The emulator must catch the faults that it is there for."""

import subprocess
import sys
from pathlib import Path

import pytest


@pytest.mark.parametrize(
    ("fault", "complaint"),
    [
        ("none", None),
        ("early exit", "not all named lanes"),
        ("divergent shuffle", "not all named lanes"),
        ("race", "wrong result"),
        ("shared overrun", "AddressSanitizer: global-buffer-overflow"),
        ("global overrun", "AddressSanitizer: heap-buffer-overflow"),
    ],
)
@pytest.mark.usefixtures("device")
def test_planted_faults_are_caught(request, fault, complaint):
    if request.config.getoption("backend") != "emulated":
        pytest.skip("`make test-cuda` runs it")
    program = Path(sys.modules["_emulated"].__file__).with_name("faults")
    run = subprocess.run([program, fault], capture_output=True, text=True)
    assert (run.returncode != 0 and complaint in run.stderr) if complaint else run.returncode == 0
