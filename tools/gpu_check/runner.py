"""Runs a command's stages, each in a process of its own, since a CUDA error spoils all that follows it there."""

import os
import shutil
import signal
import sys
import time
from pathlib import Path

from gpu_check import files, plan, results
from gpu_check.plan import CHECKOUT, COMMAND_SECONDS, COMPILE_GSPLAT, SCRATCH, Stage
from gpu_check.process import Process

LEAST_GSPLAT_SECONDS = 40  # what a comparison needs, once gsplat has compiled
CPU_PATIENCE = 5  # on the CPU the limits are there only to end a hang


class Runner:
    def __init__(self, stem: Path, on_cpu: bool) -> None:
        """It writes STEM.jsonl and STEM.log."""
        self.results, self.log, self.on_cpu = stem.with_suffix(".jsonl"), stem.with_suffix(".log"), on_cpu
        self._patience = CPU_PATIENCE if on_cpu else 1
        self._deadline = time.monotonic() + self._patience * COMMAND_SECONDS
        self._compiling: Process | None = None

    def run(self, build: Stage, stages: list[Stage]) -> bool:
        """Returns whether all passed. Only a build that fails keeps another stage from running."""
        self._prepare()
        signal.signal(signal.SIGTERM, signal.default_int_handler)  # or the stages' sessions would outlive it
        try:
            if any(stage.needs_gsplat for stage in stages):
                self._compiling = self._start(COMPILE_GSPLAT)
            outcomes = [self._run(build)]
            if outcomes == ["passed"]:
                outcomes += [self._run(stage) for stage in stages]
        finally:
            if self._compiling:
                self._compiling.stop()
            summary = results.summary(results.read(self.results))
            print(f"\n{summary}\n\nAll the results are in {self.results}", flush=True)
            with self.log.open("a", encoding="utf-8") as log:
                log.write(f"\n{summary}\n")
        return set(outcomes) == {"passed"}

    def command(self, stage: Stage) -> list[str]:
        worker = [sys.executable, "-m", "gpu_check.worker", stage.name, stage.function, str(self.results)]
        if self.on_cpu:
            return [*worker, "--on-cpu"]
        if not stage.sanitizer:
            return worker
        options = ["--tool", stage.sanitizer, "--error-exitcode", "1"]
        options += ["--launch-timeout", "0"]  # importing torch may take longer than it would wait
        options += ["--report-api-errors", "no"]  # our calls check their own status, and torch expects some to fail
        if stage.sanitizer != "memcheck":  # which alone looks at torch's and CUB's kernels too
            options += ["--kernel-name", "kns=surfel"]
        return ["compute-sanitizer", *options, *worker]

    def _prepare(self) -> None:
        self.results.parent.mkdir(parents=True, exist_ok=True)
        self.results.write_text("")
        self.log.write_text("")
        shutil.rmtree(SCRATCH, ignore_errors=True)
        SCRATCH.mkdir(parents=True)
        files.unpack_wheels()

    def _run(self, stage: Stage) -> str:
        if stage.needs_gsplat and not self._wait_for_gsplat():
            return self._end(stage, "no gsplat")
        if self._seconds_left() <= 0:
            return self._end(stage, "out of time")
        paused = self._compiling if stage.is_timed else None
        try:
            if paused:
                paused.signal(signal.SIGSTOP)
            process = self._start(stage)
            return self._end(stage, process.wait(min(self._patience * stage.seconds, self._seconds_left())), process)
        except FileNotFoundError as error:
            return self._end(stage, f"no {error.filename}")
        finally:
            if paused:
                paused.signal(signal.SIGCONT)

    def _wait_for_gsplat(self) -> bool:
        assert self._compiling
        outcome = self._compiling.wait(self._seconds_left() - LEAST_GSPLAT_SECONDS)
        return self._end(COMPILE_GSPLAT, outcome, self._compiling) == "passed"

    def _start(self, stage: Stage) -> Process:
        return Process(stage.name, self.command(stage), self._environment(stage), self.log)

    def _end(self, stage: Stage, outcome: str, process: Process | None = None) -> str:
        seconds = process.seconds if process else 0
        last_lines = list(process.last_lines) if process and outcome != "passed" else []
        results.append(self.results, stage.name, "end", outcome=outcome, seconds=seconds, last_lines=last_lines)
        print(f"{stage.name}: {outcome}, after {seconds:.0f} s", flush=True)
        return outcome

    def _seconds_left(self) -> float:
        return self._deadline - time.monotonic()

    def _environment(self, stage: Stage) -> dict[str, str]:
        # CMake and Ninja may stand beside this Python, in an environment that was never activated.
        programs = [str(Path(sys.executable).parent), os.environ["PATH"], str(plan.TOOLKIT / "bin")]
        packages = [plan.INSTALLED, plan.LIBRARIES, CHECKOUT / "tools", CHECKOUT]
        environment = os.environ | {
            "PATH": os.pathsep.join(programs),
            "PYTHONPATH": os.pathsep.join(map(str, packages)),
            "PYTHONSAFEPATH": "1",  # or the checkout's surfel, which has no kernels, would come first
            "PYTHONUNBUFFERED": "1",
            "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",
            "SURFEL_SHARED": str(plan.FILES),
            "SURFEL_CPU_KERNELS": "default" if self.on_cpu else "",
            "TORCH_EXTENSIONS_DIR": str(plan.WORK / "extensions"),
        }
        environment.setdefault("OMP_NUM_THREADS", str(min(8, len(os.sched_getaffinity(0)))))
        if stage.sanitizer == "memcheck":
            environment["PYTORCH_NO_CUDA_MEMORY_CACHING"] = "1"  # the cache would hide an overrun of a tensor
        return environment
