"""`result.json`: all that a table needs to know of one run."""

from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Literal, Self

from surfel.files import read_json, write_json

FORMAT = 1
FILE = "result.json"
CURVES, MODEL, MESH = "curves.csv", "surfels.ply", "mesh.ply"  # beside it


@dataclass(kw_only=True)
class Result:
    format: int = FORMAT
    status: Literal["done", "failed"]
    reason: str | None = None  # why it failed
    axes: dict[str, str]  # what tells it from the sweep's other runs
    config: dict[str, Any]
    protocol: str | None = None  # by which the mesh was scored
    threshold: float | None = None  # of F1, in the unit of its lengths
    unit: str | None = None  # of its lengths, such as mm. None is the scene's own, which no other scene shares
    better: dict[str, str] = field(default_factory=dict)  # higher or lower, for the figures that its parts name
    surfels: int | None = None
    seconds: dict[str, float] = field(default_factory=dict)
    provenance: dict[str, Any] = field(default_factory=dict)
    metrics: dict[str, float] = field(default_factory=dict)
    curves: dict[str, list[float]] = field(default_factory=dict)  # precision and recall against distance

    def __post_init__(self) -> None:
        # The first results left both to the protocol.
        if self.protocol and self.threshold is None and (data := self.config.get("data")):
            self.threshold = data["tau"] or data["f1_distance"]
        if self.protocol == "dtu":
            self.unit = "mm"

    def add_stage(self, name: str, record: dict[str, Any]) -> None:
        self.seconds[name] = round(record["seconds"], 3)
        self.surfels = record.get("surfels", self.surfels)
        self.metrics |= record.get("metrics", {})
        self.curves |= record.get("curves", {})
        # The first stage speaks for the run.
        self.provenance = record["provenance"] | self.provenance
        self.provenance.setdefault("stages", {})[name] = record["provenance"]

    def save(self, folder: Path) -> None:
        write_json(folder / FILE, asdict(self))

    @classmethod
    def load(cls, folder: Path) -> Self | None:
        content = read_json(folder / FILE, FORMAT)
        return content and cls(**content)
