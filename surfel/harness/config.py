"""The settings of a whole run, and how a composed config becomes them."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Any, Literal

from annotated_types import Gt, Le
from pydantic import ConfigDict, StringConstraints, TypeAdapter, ValidationError, with_config

from surfel.errors import SurfelError
from surfel.settings import MeshSettings, Positive, TrainingSettings


@dataclass(frozen=True)
class Data:
    kind: Literal["demo", "dtu", "folder"]
    root: Path
    scene: str | None
    truth: Path | None
    downscale: Positive
    f1_distance: Annotated[float, Gt(0), Le(20)] | None

    @property
    def folder(self) -> Path:
        return self.root / self.scene if self.scene else self.root


@with_config(ConfigDict(extra="forbid", allow_inf_nan=False))
@dataclass(frozen=True)
class RunSettings(TrainingSettings):
    data: Data
    mesh: MeshSettings
    until: Literal["score", "mesh", "train"]
    device: Annotated[str, StringConstraints(pattern=r"^(auto|cpu|cuda(:\d+)?)$")]
    out: Path

    def __post_init__(self) -> None:
        for name, term in (("dist", self.dist), ("normal", self.normal)):
            if term.form == "none" and term.weight:
                raise SurfelError(f"{name}.weight is {term.weight:g}, but {name}=none turns that loss off.")

    def effective(self) -> "RunSettings":
        """With all that has no effect set to one value, so that two runs that compute the same compare equal."""
        dist = self.dist if self.dist.weight else replace(self.dist, form="none")
        normal = self.normal if self.normal.weight else replace(self.normal, form="none")
        return replace(
            self,
            dist=dist,
            normal=normal,
            ndc=self.ndc if dist.form == "ndc_sq" else replace(self.ndc, far=100.0),
            depth=self.depth if normal.weight else replace(self.depth, kind="median"),
            warmup=replace(
                self.warmup,
                dist=self.warmup.dist if dist.weight else 0,
                normal=self.warmup.normal if normal.weight else 0,
            ),
            mesh=self.mesh if self.until != "train" else MeshSettings("median", None, None, None, 1),
        )

    def plain(self) -> dict[str, Any]:
        """As JSON's types."""
        return _ADAPTER.dump_python(self, mode="json")


_ADAPTER = TypeAdapter(RunSettings)


def validate(config: dict[str, Any]) -> RunSettings:
    try:
        return _ADAPTER.validate_python(config)
    except ValidationError as error:
        fault = error.errors()[0]
        key = ".".join(map(str, fault["loc"]))
        if fault["type"] == "unexpected_keyword_argument":
            raise SurfelError(f"{key} is not a setting.") from error
        if fault["type"] == "missing":
            raise SurfelError(f"{key} is not set.") from error
        raise SurfelError(f"{key}={fault['input']}: {fault['msg']}.") from error
