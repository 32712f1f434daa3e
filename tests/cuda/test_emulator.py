"""The emulator must catch the faults that it is there for. It also stands in for a second GPU."""

import subprocess
import sys
from pathlib import Path

import pytest


def run_program(request, name, *arguments):
    if request.config.getoption("backend") != "emulated":
        pytest.skip("`make test-cuda` runs it")
    program = Path(sys.modules["_emulated"].__file__).with_name(name)
    return subprocess.run([program, *arguments], capture_output=True, text=True)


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
    run = run_program(request, "faults", fault)
    assert (run.returncode != 0 and complaint in run.stderr) if complaint else run.returncode == 0


@pytest.mark.usefixtures("device")
def test_a_call_on_one_gpu_makes_no_context_on_another(request):
    run = run_program(request, "contexts")
    assert run.returncode == 0, run.stderr
