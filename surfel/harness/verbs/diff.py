"""Show the settings, the data and the source in which two runs differ."""

import argparse
import re
from collections.abc import Iterator
from typing import Any

from surfel.harness.store.differences import differences, flat
from surfel.harness.store.sweep import Run, Sweep, find_run

_DATA = {"train": "the photos, cameras, points or priors", "load": "the given file or its scene", "score": "the truth"}


def main(arguments: list[str]) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("runs", nargs=2, metavar="RUN", help="a run's folder, or a folder that holds only one run")
    options = parser.parse_args(arguments)

    first, second = runs = [find_run(text) for text in options.runs]
    origins = [result.provenance if (result := run.result()) else {} for run in runs]
    machines = [{key: each.get(key) for key in ("versions", "device", "kernels")} for each in origins]
    data = [stage for stage, digest in first.inputs.items() if digest != second.inputs.get(stage, digest)]
    sections = {
        "Settings": _listed(first.config, second.config),
        "Data": [_DATA.get(stage, f"the files that {stage} reads") for stage in data],
        "Source": list(_source(first, second, *(each.get("stages", {}) for each in origins))),
        "Machine": _listed(*machines),
    }
    for title, lines in sections.items():
        unknown = title == "Data" and not (first.inputs and second.inputs)
        print(f"{title}:" + ("".join(f"\n  {line}" for line in lines) or (" not recorded" if unknown else " the same")))


def _listed(one: dict[str, Any], other: dict[str, Any]) -> list[str]:
    found = differences(one, other)
    if one.keys() != other.keys():  # another version stored it, and a key that it lacked is no difference
        common = flat(one).keys() & flat(other).keys()
        found = {key: pair for key, pair in found.items() if key in common or re.fullmatch(r"loss\.\w+\.weight", key)}
    return [f"{key}: {a} -> {b}" for key, (a, b) in found.items()]


def _source(first: Run, second: Run, ours: dict[str, Any], theirs: dict[str, Any]) -> Iterator[str]:
    changed = []
    for stage in (stage for stage in ours if stage in theirs):
        one, other = ({"": each[stage]["code"], **each[stage].get("parts", {})} for each in (ours, theirs))
        changed += [part or stage for part in one if one[part] != other.get(part, one[part])]
    if changed:
        yield f"the code of {', '.join(changed)}"
        if all(run.stages and not run.older_code for run in (first, second)):
            a, b = (Sweep.load(run.folder.parent).modules for run in (first, second))
            yield from (f"in {module}" for module in sorted(a) if a[module] != b.get(module, a[module]))
        if len(commits := dict.fromkeys(str(next(iter(each.values())).get("commit")) for each in (ours, theirs))) > 1:
            yield f"commit: {' -> '.join(commits)}"
