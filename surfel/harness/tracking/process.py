"""The processes that talk to W&B, as their parent sees them: they may crash or hang, and are never trusted to end."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from surfel.errors import SurfelError
from surfel.harness.config import Tracker
from surfel.harness.store.sweep import Sweep

PATIENCE_SECONDS = 60  # for each run that is left to mirror
STOP_SECONDS = 5  # when the job itself has been told to stop
BOOTSTRAP = Path(__file__).parents[1] / "launch/bootstrap.py"
STOPPED = b"stopped"


def receipts(sweep: Sweep) -> Path:
    """The folder with a file for each run that is fully mirrored."""
    return sweep.folder / "wandb" / "receipts"


@dataclass(frozen=True)
class MirrorProcess:
    sweep: Sweep
    process: subprocess.Popen[bytes]
    output: IO[bytes]

    def tell_stopped(self) -> None:
        with suppress(subprocess.TimeoutExpired):
            self.process.communicate(STOPPED, STOP_SECONDS)

    def finish(self) -> None:
        """Closes its input, and waits for as long as runs keep being completed."""
        assert self.process.stdin
        self.process.stdin.close()
        while self.process.returncode is None:
            before = self._progress()
            try:
                self.process.wait(PATIENCE_SECONDS)
            except subprocess.TimeoutExpired:
                if self._progress() == before:
                    raise SurfelError(f"W&B made no progress for {PATIENCE_SECONDS} s.") from None
        if code := self.process.returncode:
            self.output.seek(0)
            lines = self.output.read().decode(errors="replace").strip().splitlines()
            raise SurfelError(lines[-1] if lines and code > 0 else f"The mirror's process ended with status {code}.")

    def _progress(self) -> set[tuple[str, int]]:
        found = set()
        for file in (*receipts(self.sweep).glob("*.json"), *receipts(self.sweep).glob("*.id")):
            with suppress(FileNotFoundError):
                found.add((file.name, file.stat().st_mtime_ns))
        return found


@contextmanager
def started(sweep: Sweep, command: list[str]) -> Iterator[MirrorProcess]:
    """With no terminal, W&B cannot prompt for a login, and Ctrl-C reaches only the parent."""
    folder = sweep.folder / "wandb"
    environment = os.environ | {
        "WANDB_DIR": str(sweep.folder),
        "WANDB_CACHE_DIR": str(folder / "cache"),
        "WANDB_DATA_DIR": str(folder / "data"),
        "WANDB_ERROR_REPORTING": "false",
        "WANDB_DOCKER": "",  # or it asks Kubernetes for the image's name
    }
    with (
        tempfile.TemporaryFile() as output,
        subprocess.Popen(
            command, env=environment, stdin=subprocess.PIPE, stdout=output, stderr=output, start_new_session=True
        ) as process,
    ):
        try:
            yield MirrorProcess(sweep, process, output)
        finally:
            process.kill()


def catch_up(sweep: Sweep, tracker: Tracker, online_only: bool = False) -> None:
    """Mirrors the runs that have ended, and the final table, unless that is already done."""
    arguments = [str(sweep.folder), tracker.project or "", tracker.entity or "", "online" if online_only else ""]
    command = [sys.executable, "-P", str(BOOTSTRAP), "surfel.harness.tracking.catch_up", *arguments]
    with started(sweep, command) as mirror:
        mirror.finish()
