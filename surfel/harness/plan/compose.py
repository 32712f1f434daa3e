"""From a command line to the checked settings of each run."""

import itertools
import json
import math
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from surfel.config.compose import checked, refuse_idle_keys
from surfel.config.groups import listed
from surfel.config.schema import plain, validate
from surfel.config.values import decode
from surfel.errors import SurfelError, suggestion
from surfel.harness.config import LAUNCH_KEYS, Launch
from surfel.harness.plan.effective import effective_settings
from surfel.harness.plan.habits import HydraComposer
from surfel.harness.plan.overrides import MAX_RUNS, Axes, parse
from surfel.harness.plan.sweep_file import rows_of
from surfel.harness.store.layout import Layout
from surfel.harness.store.metrics import METRICS
from surfel.harness.store.sweep import REPEATS, Run
from surfel.pipeline import open_benchmark
from surfel.settings import Settings


class Plan(NamedTuple):
    runs: list[Run]  # they have no folders or stages yet
    launch: Launch
    layout: Layout


def plan(arguments: list[str], config_folder: Path | None = None, multirun: bool = False) -> Plan:
    plugins = parse([text for text in arguments if text.lstrip("+").startswith("plugins=")])
    composer = HydraComposer(plugins["plugins"][0] if plugins else None, config_folder, multirun)
    typed = parse(arguments, composer.folders)
    sweep = composer.sweep_of(typed)
    rows, layout = rows_of(sweep, typed, composer.folders) if sweep else ({"": typed}, Layout())
    if sum(math.prod(map(len, axes.values())) for axes in rows.values()) > MAX_RUNS:
        raise SurfelError(f"The sweep has more than the limit of {MAX_RUNS} runs.")

    losses = {name: [listed("loss", decode(text)) for text in axes.get("loss", [])] for name, axes in rows.items()}
    baseline_is_empty = {} in losses[layout.baseline or next(iter(rows))]
    runs, shared = [], []
    for name, axes in rows.items():
        compared = {loss for row in (rows if baseline_is_empty else [name]) for each in losses[row] for loss in each}
        for choices, swept, settings, launch in _cells(axes, composer, compared):
            labels = ({"row": name} if name else {}) | {key: value for key, value in choices.items() if key in swept}
            runs.append(Run(Path(), labels, [f"{key}={value}" for key, value in choices.items()], plain(settings)))
            shared.append((launch, settings.device, settings.plugins))
            if shared[-1] != shared[0]:
                raise SurfelError(f"The runs of a sweep must share {', '.join(LAUNCH_KEYS)}, device and plugins.")
    refuse_idle_keys((key for axes in rows.values() for key in axes), [run.config for run in runs])
    known = {*METRICS, *(name for run in runs for name in run.better)}
    if unknown := [metric for metric in layout.metrics if metric not in known]:
        hint = suggestion(unknown[0], known) or " A figure of your own is listed under `better` in its part's YAML."
        raise SurfelError(f"In {sweep}: {unknown[0]} is not a metric.{hint}")
    _refuse_a_table_of_twins(runs)
    return Plan(_with_each_file_once(runs), launch, layout)


def _cells(axes: Axes, composer: HydraComposer, losses: set[str]) -> Iterator[tuple[dict, list[str], Settings, Launch]]:
    """Each run of a row: the value of each key, the keys that are swept, and what they compose to."""

    def compose(choices: dict[str, str]) -> tuple[Settings, Launch]:
        config = composer.resolve(choices, losses)
        launch = validate(Launch, {key: config.pop(key) for key in LAUNCH_KEYS})
        return checked(config, choices), launch

    swept = [key for key, values in axes.items() if len(values) > 1]
    for values in itertools.product(*axes.values()):
        settings, launch = compose(choices := dict(zip(axes, values, strict=True)))
        if settings.data.scene != "all":
            yield choices, swept, settings, launch
            continue
        others = {key: value for key, value in choices.items() if key != "data.scene"}
        for scene in open_benchmark(settings).scenes() or [""]:
            own = others | {"data.scene": scene or "null"}
            yield own, [*swept, "data.scene"] if scene else swept, *compose(own)


def _with_each_file_once(runs: list[Run]) -> list[Run]:
    """Somebody's file has no seeds, unless its path follows them."""
    kept: dict[object, Run] = {}
    for run in runs:
        kept.setdefault((run.row, json.dumps(run.config | {"seed": None})) if run.given_file else run, run)
    return list(kept.values())


def _refuse_a_table_of_twins(runs: list[Run]) -> None:
    rows = defaultdict(set)
    for run in runs:
        label = " ".join(f"{key}={value}" for key, value in run.axes.items() if key not in REPEATS)
        files = [run.config[key] for key in ("init", "surfels_file", "mesh_file")]
        places = [run.config["data"][key] for key in ("root", "scene", "truth")]
        rows[label].add(json.dumps([files, places, effective_settings(run.settings)], sort_keys=True))
    first, *others = rows
    if others and all(rows[row] == rows[first] for row in others):
        raise SurfelError(f"All the rows have the same effective settings, as [{first}] and [{others[0]}] do.")
