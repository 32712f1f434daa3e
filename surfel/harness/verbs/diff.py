"""Show the settings, the data and the source in which two runs differ."""

import argparse
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from surfel.harness.store.sweep import Run

_DATA = {"train": "the photos, cameras, points or priors", "load": "the given file or its scene", "score": "the truth"}


def main(arguments: list[str]) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("runs", nargs=2, metavar="RUN", help="a run's folder, or a folder that holds only one run")
    options = parser.parse_args(arguments)

    from surfel.harness.store.differences import differences
    from surfel.harness.store.sweep import find_run

    def listed(one: dict[str, Any], other: dict[str, Any]) -> list[str]:
        return [f"{key}: {a} -> {b}" for key, (a, b) in differences(one, other).items()]

    first, second = runs = [find_run(text) for text in options.runs]
    origins = [result.provenance if (result := run.result()) else {} for run in runs]
    machines = [{key: each.get(key) for key in ("versions", "device", "kernels")} for each in origins]
    sections = {
        "Settings": listed(first.config, second.config),
        "Data": [
            _DATA.get(stage, f"the files that {stage} reads")
            for stage in first.inputs
            if first.inputs[stage] != second.inputs.get(stage, first.inputs[stage])
        ],
        "Source": list(_source(first, second, *(each.get("stages", {}) for each in origins))),
        "Machine": listed(*machines),
    }
    for title, lines in sections.items():
        unknown = title == "Data" and not (first.inputs and second.inputs)
        print(f"{title}:" + ("".join(f"\n  {line}" for line in lines) or (" not recorded" if unknown else " the same")))


def _source(first: "Run", second: "Run", ours: dict[str, Any], theirs: dict[str, Any]) -> Iterator[str]:
    from surfel.harness.store.sweep import Sweep

    changed = []
    for stage in (stage for stage in ours if stage in theirs):
        one, other = ({"": each[stage]["code"], **each[stage].get("parts", {})} for each in (ours, theirs))
        changed += [part or stage for part in one if one[part] != other.get(part, one[part])]
    if changed:
        yield f"the code of {', '.join(changed)}"
        a, b = (
            Sweep.load(run.folder.parent).modules if run.stages and not run.older_code else {}
            for run in (first, second)
        )
        yield from (f"in {module}" for module in sorted(a) if a[module] != b.get(module, a[module]))
        if len(commits := dict.fromkeys(str(next(iter(each.values())).get("commit")) for each in (ours, theirs))) > 1:
            yield f"commit: {' -> '.join(commits)}"
