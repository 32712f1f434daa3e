"""A stage's process, with all that it starts."""

import os
import signal
import subprocess
import threading
import time
from collections import deque
from contextlib import suppress
from pathlib import Path

from gpu_check.plan import CHECKOUT

MAX_LOG_BYTES = 2**20  # for each stage, so that a command's log stays under 16 MiB
GRACE_SECONDS = 2


class Process:
    """Its output goes to the log as it comes, each line after its name."""

    def __init__(self, name: str, command: list[str], environment: dict[str, str], log: Path) -> None:
        self.last_lines: deque[str] = deque(maxlen=30)
        self.seconds = 0.0  # once it has stopped
        self._started, self._is_gone = time.monotonic(), False
        self._process = subprocess.Popen(
            command, cwd=CHECKOUT, env=environment, start_new_session=True,
            stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.STDOUT,
        )  # fmt: skip
        self._copier = threading.Thread(target=self._copy_output, args=(name, log), daemon=True)
        self._copier.start()

    def wait(self, seconds: float) -> str:
        """Returns how it ended. Whatever is still running after so many seconds is stopped."""
        try:
            return "failed" if self._process.wait(max(seconds, 0)) else "passed"
        except subprocess.TimeoutExpired:
            return "out of time"
        finally:
            self.stop()

    def stop(self) -> None:
        self.signal(signal.SIGTERM)  # on which a stage says where it was
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(GRACE_SECONDS)
        self.signal(signal.SIGKILL)
        self._is_gone = True
        self._copier.join(GRACE_SECONDS)
        self.seconds = self.seconds or time.monotonic() - self._started

    def signal(self, number: int) -> None:
        """Signals its whole session, since Ninja gives each compiler a process group of its own."""
        if self._is_gone:  # its number may be another's by now
            return
        for entry in Path("/proc").glob("[0-9]*"):
            with suppress(ProcessLookupError):
                if os.getsid(int(entry.name)) == self._process.pid:
                    os.kill(int(entry.name), number)

    def _copy_output(self, name: str, log: Path) -> None:
        assert self._process.stdout
        room = MAX_LOG_BYTES
        with self._process.stdout as output, log.open("ab", buffering=0) as file:
            for line in output:
                self.last_lines.append(line.decode(errors="replace").rstrip()[:500])
                entry = f"{name}| ".encode() + line
                room -= len(entry)
                if room >= 0:
                    file.write(entry)
        self.seconds = time.monotonic() - self._started
