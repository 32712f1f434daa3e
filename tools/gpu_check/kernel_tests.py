"""The test suite's tests of the kernels."""

import pytest

from gpu_check.job import Job


class _Recorder:
    """A pytest plug-in that reports each test as it ends, since pytest itself tells its failures only at the end."""

    def __init__(self, job: Job) -> None:
        self.job, self.passed = job, 0

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if report.skipped:
            self.job.record(report.nodeid, skipped=report.longreprtext)
        elif report.failed or report.when == "call":
            self.job.check(report.nodeid, report.passed, report.longreprtext[-3000:])
            self.passed += report.passed


def run_tests(job: Job, keywords: str = "") -> None:
    recorder = _Recorder(job)
    backend = "default" if job.on_cpu else "cuda"
    # With the checkout first on the path, they would import its surfel and not the one that was built.
    options = ["-o", "pythonpath=", "-p", "no:cacheprovider", "-q", "--tb=short", "--durations=10"]
    status = pytest.main([*options, "--backend", backend, "-k", keywords], plugins=[recorder])
    job.check("pytest", status == pytest.ExitCode.OK and recorder.passed > 0, f"status {int(status)}")
