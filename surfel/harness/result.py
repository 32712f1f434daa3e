"""`result.json`: all that a table needs to know of one run."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Literal

from surfel.files import replacing

FORMAT = 1


@dataclass(kw_only=True)
class Result:
    format: int = FORMAT
    status: Literal["done", "failed"] = "failed"
    reason: str | None = None  # why it failed
    axes: dict[str, str]  # the swept keys, with this run's values
    config: dict[str, Any]
    surfels: int | None = None
    seconds: dict[str, float] = field(default_factory=dict)
    provenance: dict[str, Any]
    metrics: dict[str, float] = field(default_factory=dict)

    def save(self, folder: Path) -> None:
        with replacing(folder / "result.json") as temporary:
            text = json.dumps(asdict(self), indent=2, ensure_ascii=False, allow_nan=False)
            temporary.write_text(text + "\n", encoding="utf-8")
