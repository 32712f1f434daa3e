"""Keeps a sweep's results in one file, without its models and meshes and without the paths of this machine."""

import re
from dataclasses import asdict
from itertools import count
from pathlib import Path
from typing import Any

from surfel.errors import SurfelError
from surfel.harness.plan.overrides import PATH_KEYS
from surfel.harness.store.differences import flat
from surfel.harness.store.layout import Layout
from surfel.harness.store.stage import Stage
from surfel.harness.store.sweep import ArchivedRun, Run, Sweep, file_name

_START = r"(?:~|\.\.?)?/(?=[^\s/])"
# A path that is a whole value or is quoted may hold spaces. One in a sentence or a list ends with its word.
_PATH = re.compile(rf"(?<=['\"]){_START}[^'\"\n]+(?=['\"])|(?<![^\s=:,(\[{{]){_START}[^\s,:;'\")\]}}]*")


def archive(sweep: Sweep, folder: Path) -> Sweep:
    """Copies the sweep to the new `folder`. Each path, wherever it stands, is cut to its last name."""
    if folder.exists():
        raise SurfelError(f"{folder} exists. Remove it first, or choose another folder.")
    # A root keeps its bare name, which may be its scene's.
    roots = (str(flat(run.config).get("data.root")) for run in sweep.runs)
    names = {str(run.folder.parent): "." for run in sweep.runs} | {x: Path(x).name for x in roots if "/" in x}

    def short(path: str) -> str:
        """Two files of one name stay apart, since they may be all that tells two rows apart."""
        choices = (Path(path).name + f"-{number}" * (number > 1) for number in count(1))
        return names.get(path) or names.setdefault(path, next(x for x in choices if x not in names.values()))

    def clean(value: Any) -> Any:
        if isinstance(value, dict):
            return {clean(key): clean(inner) for key, inner in value.items()}
        if isinstance(value, list):
            dropped = tuple(f"{key}=" for key in (*PATH_KEYS, "init", "sweep"))
            return [clean(x) for x in value if not (isinstance(x, str) and x.lstrip("+").startswith(dropped))]
        if not isinstance(value, str) or "/" not in value:
            return value
        if re.match(_START, value) and not value.endswith("."):
            return short(value)
        for path in sorted(names, key=len, reverse=True):
            value = re.sub(rf"(?<![\w/]){re.escape(path)}(?![\w-])", names[path].replace("\\", r"\\"), value)
        return _PATH.sub(lambda found: short(found[0]), value)

    copies: dict[str, Run] = {}
    for run in sweep.runs:
        config = clean(run.config)  # first, since only there does a path with spaces stand alone
        axes, result, out = clean(run.axes), run.result(), run.folder.parents[1]
        name = file_name(",".join(map("=".join, sorted(axes.items()))) or "run")
        name += f"-{len(copies)}" * (name in copies)  # as among runs that were copied together
        stages = {key: Stage(folder.parent / stage.folder.relative_to(out)) for key, stage in run.stages.items()}
        copies[name] = ArchivedRun(
            folder / name, axes, clean(run.overrides), config, stages, run.inputs, run.older_code, run.codes,
            run.scoring, kept_result=clean(asdict(result)) if result else None, kept_curves=run.curves(),
        )  # fmt: skip
    Sweep(folder, list(copies.values()), Layout(**clean(asdict(sweep.layout)))).save_archive()
    return Sweep.load(folder)
