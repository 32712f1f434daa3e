"""Sweeps whose result files are written by hand."""

from dataclasses import dataclass
from pathlib import Path

from surfel.harness.report.analysis import Analysis
from surfel.harness.store.layout import Layout
from surfel.harness.store.result import Result
from surfel.harness.store.stage import Stage
from surfel.harness.store.sweep import Run, Sweep

MEASURED = {"protocol": "measured", "threshold": 0.005}
NOWHERE = Path("simulated")


def write_sweep(folder, lines, layout=None):
    """Each line is a row (or its axes), a scene, a seed, an outcome, and then any other fields of the result.

    An outcome is a Chamfer distance, all the metrics, the reason of a failure, or None for no result. Among the fields,
    `config` adds to the config, and `stages` is a name that runs share if they compute the same.
    """
    runs = []
    for number, (row, scene, seed, outcome, *more) in enumerate(lines):
        fields = {"protocol": "dtu", "threshold": 1, "provenance": {"stages": {"train": {"code": "a"}}}} | dict(*more)
        axes = row if isinstance(row, dict) else {"row": row}
        config = {"seed": seed, "data": {"root": "/data", "scene": scene}} | fields.pop("config", {})
        stages = {"train": Stage(folder.parent / "store" / fields.pop("stages"))} if "stages" in fields else {}
        run = Run(folder / f"{number:03}", axes, fields["provenance"].get("overrides", []), config, stages, {}, [])
        runs.append(run)
        if isinstance(outcome, str):
            Result(status="failed", reason=outcome, axes=axes, config=config, **fields).save(run.folder)
        elif outcome is not None:
            metrics = outcome if isinstance(outcome, dict) else {"chamfer": outcome}
            Result(status="done", metrics=metrics, axes=axes, config=config, **fields).save(run.folder)
    Sweep(folder, runs, layout or Layout()).save()
    return Sweep.load(folder)


def in_memory(lines):
    """A sweep with no files, for simulations. Each line is a row's axes, a scene, a seed and a Chamfer distance."""
    runs = []
    for axes, scene, seed, value, *more in lines:
        config = {"seed": seed, "data": {"scene": scene}} | dict(*more)
        result = Result(status="done", axes=axes, config=config, metrics={"chamfer": value}, protocol="dtu")
        runs.append(SimulatedRun(NOWHERE, axes, [], config, outcome=result))
    return Sweep(NOWHERE, runs, Layout())


@dataclass(frozen=True, eq=False)
class SimulatedRun(Run):
    outcome: Result | None = None

    def result(self):
        return self.outcome


def analyse(folder, lines, layout=None):
    return Analysis(write_sweep(folder, lines, layout))


def texts(table):
    return {line[0].text: list(map(str, line[1:])) for line in table.lines}
