"""Keeps a sweep's result files, without its models and meshes and without the paths of this machine."""

import re
import shutil
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from surfel.errors import SurfelError
from surfel.harness.plan.overrides import PATH_KEYS
from surfel.harness.store.differences import flat
from surfel.harness.store.layout import Layout
from surfel.harness.store.result import CURVES, Result
from surfel.harness.store.sweep import Sweep, file_name

_START = r"(?:~|\.\.?)?/(?=[^\s/])"
# A path that is a whole value or is quoted may hold spaces. One in a sentence or a list ends with its word.
_PATH = re.compile(rf"(?<=['\"]){_START}[^'\"\n]+(?=['\"])|(?<![^\s=:,(\[{{]){_START}[^\s,:;'\")\]}}]*")


def archive(sweep: Sweep, folder: Path) -> Sweep:
    """Copies the sweep to the new `folder`. Each path, wherever it stands, is cut to its last name."""
    if folder.exists():
        raise SurfelError(f"{folder} exists. Remove it first, or choose another folder.")
    # A root keeps its bare name, which may be its scene's.
    roots = (str(flat(run.config).get("data.root")) for run in sweep.runs)
    names = {str(sweep.folder): "."} | {root: Path(root).name for root in roots if "/" in root}

    def short(path: str) -> str:
        """Two files of one name stay apart, since they may be all that tells two rows apart."""
        name = Path(path).name
        return names.setdefault(path, f"{name}-{len(names)}" if name in names.values() else name)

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

    copies = []
    for run in sweep.runs:
        config, axes = clean(run.config), clean(run.axes)
        name = run.folder.name if axes == run.axes else file_name(",".join(map("=".join, sorted(axes.items()))))
        stages = {key: replace(stage, folder=folder.parent / stage.folder.relative_to(sweep.folder.parent))
                  for key, stage in run.stages.items()}  # fmt: skip
        copy = replace(run, folder=folder / name, axes=axes, config=config, stages=stages)
        copies.append(replace(copy, overrides=clean(run.overrides)))
        if result := run.result():
            Result(**clean(asdict(result))).save(copy.folder)
            if (run.folder / CURVES).is_file():
                shutil.copyfile(run.folder / CURVES, copy.folder / CURVES)
    Sweep(folder, copies, Layout(**clean(asdict(sweep.layout)))).save()
    return Sweep.load(folder)
