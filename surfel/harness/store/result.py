"""`result.json`: all that a table needs to know of one run."""

from collections.abc import Callable
from dataclasses import asdict, dataclass, field
from functools import cache
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import ConfigDict, StrictInt, TypeAdapter, ValidationError, with_config

from surfel.errors import SurfelError
from surfel.files import read_json, write_json
from surfel.harness.store.differences import flat

FORMAT = 1
FILE = "result.json"
CURVES, MODEL, MESH = "curves.csv", "surfels.ply", "mesh.ply"  # beside it


@with_config(ConfigDict(allow_inf_nan=False))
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
            self.threshold = data.get("tau") or data.get("f1_distance")
        if self.protocol == "dtu":
            self.unit = "mm"

    @property
    def scoring(self) -> str:
        """Its protocol in words. Runs of one scene are comparable only if they agree on it."""
        within = f" with F1 within {self.threshold:g} {self.unit or 'scene units'}" if self.threshold else ""
        holdout = flat(self.config).get("data.holdout")
        return f"{self.protocol or 'no mesh scored'}{within}" + f", every {holdout}th view held out" * bool(holdout)

    @property
    def versions(self) -> dict[tuple[str, ...], str]:
        """The digest of the code of each stage, and of each part that it used."""
        stages = self.provenance.get("stages", {}).items()
        found: dict[tuple[str, ...], str] = {(name,): stage["code"] for name, stage in stages if "code" in stage}
        return found | {(name, "part", part): code for name, x in stages for part, code in x.get("parts", {}).items()}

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
        """None if there is no result. One that is damaged, in whatever way, raises a SurfelError."""
        path = folder / FILE
        try:
            content = read_json(path, FORMAT)
        except OSError as error:
            raise SurfelError(f"Cannot read {path}: {error.strerror}.") from error
        return None if content is None else cls.checked(content, path)

    @classmethod
    def checked(cls, content: dict[str, Any], path: Path) -> Self:
        """From what was read in the file at `path`."""
        try:
            _adapter(_Nested).validate_python(content)
            return _adapter(cls).validate_python(content)
        except ValidationError as error:
            fault = error.errors()[0]
            raise SurfelError(f"{path} is damaged: {'.'.join(map(str, fault['loc']))}: {fault['msg']}.") from error


_adapter: Callable[[type], TypeAdapter[Any]] = cache(TypeAdapter)


@dataclass
class _Nested:
    """The shape of what reports read inside a result's config and provenance. Other keys may hold anything."""

    @dataclass
    class Config:
        @dataclass
        class Data:
            tau: float | None = None
            f1_distance: float | None = None

        seed: StrictInt = 0
        data: Data | None = None

    @dataclass
    class Provenance:
        @dataclass
        class Stage:
            code: str | None = None
            parts: dict[str, str] = field(default_factory=dict)

        stages: dict[str, Stage] = field(default_factory=dict)
        overrides: list[str] = field(default_factory=list)
        older_code: list[str] = field(default_factory=list)

    config: Config
    provenance: Provenance | None = None
