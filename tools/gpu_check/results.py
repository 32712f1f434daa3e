"""A command's results: a line of JSON for each, written as it comes, so that a crash loses none."""

import json
from pathlib import Path
from typing import Any

Result = dict[str, Any]


def append(file: Path, stage: str, name: str, **values: Any) -> None:
    with file.open("a", encoding="utf-8") as lines:
        lines.write(json.dumps({"stage": stage, "name": name, **values}) + "\n")


def read(file: Path) -> list[Result]:
    return [json.loads(line) for line in file.read_text(encoding="utf-8").splitlines()]


def summary(results: list[Result], most_failures: int = 4) -> str:
    """The figures that have a `text`, then how each stage ended and the first of its checks that failed."""
    lines = [result["text"] + "\n" for result in results if "text" in result]
    for end in (result for result in results if result["name"] == "end"):
        checks = [result for result in results if result["stage"] == end["stage"] and "passed" in result]
        failed = [check for check in checks if not check["passed"]]
        count = f"{len(checks) - len(failed)} of {len(checks)} checks passed" if checks else ""
        lines.append(f"{end['stage']:15}{end['outcome']:13}{end['seconds']:4.0f} s  {count}")
        lines += [f"    {check['name']}: {check['found'][-160:]}" for check in failed[:most_failures]]
        if not failed:
            lines += [f"    {line[:160]}" for line in end["last_lines"][-most_failures:]]
    return "\n".join(lines)
