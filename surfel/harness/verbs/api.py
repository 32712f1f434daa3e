"""The functions of `surfel.harness`."""

import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from surfel.errors import SurfelError

if TYPE_CHECKING:
    import pandas as pd


def run(overrides: Sequence[str] = ()) -> "pd.DataFrame":
    """Does what `surfel run` does with these words, and returns a row for each run. A failed run's figures are NaN.

    The sweep has a process of its own, so it reads your code as it is on disk, and leaves your signals and Hydra alone.
    """
    import pandas as pd

    if isinstance(overrides, str):
        raise SurfelError(f"Give a list of overrides, as in run({overrides.split()}).")
    with tempfile.NamedTemporaryFile("r") as answer:
        command = [sys.executable, "-P", "-m", "surfel.harness.verbs.child", answer.name, *map(str, overrides)]
        path = os.pathsep.join(str(Path(folder).absolute()) for folder in sys.path)
        with subprocess.Popen(command, env=os.environ | {"PYTHONPATH": path}) as process:
            try:
                process.wait()
            finally:
                process.terminate()  # on which its jobs save their checkpoints
                process.wait()
        found = json.loads(answer.read() or '{"error": "The sweep stopped early. Its output says why."}')
    if "error" in found:
        raise SurfelError(found["error"])
    return results(found["folder"]) if found["folder"] else pd.DataFrame()


def results(folder: str | os.PathLike[str] = "runs", *more: str | os.PathLike[str]) -> "pd.DataFrame":
    """A row for each run of the sweeps that these folders are or hold, and a column for each metric."""
    from surfel.harness.report.table import data_frame
    from surfel.harness.store.differences import flat
    from surfel.harness.store.sweep import Sweep, all_sweep_folders

    sweeps = [Sweep.load(each) for each in all_sweep_folders([Path(x).expanduser() for x in (folder, *more)])]
    table, runs = data_frame(sweeps), [run for sweep in sweeps for run in sweep.runs]
    configs = [flat(run.config) for run in runs]
    # A swept number stands as its value, also in the runs of other sweeps.
    for key in {key for run in runs for key in run.axes}:
        if any(isinstance(config.get(key), int | float) for config in configs):
            table[key] = [config.get(key) for config in configs]
    return table
