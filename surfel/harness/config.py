"""The settings of a run and of a launch, and how a composed config becomes them."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar

from annotated_types import Ge
from pydantic import ConfigDict, Discriminator, StringConstraints, TypeAdapter, ValidationError, with_config

from surfel.errors import SurfelError, suggestion
from surfel.settings import Count, Data, MeshSettings, NonNegative, Positive, Step, TrainingSettings

T = TypeVar("T")
_STRICT = ConfigDict(extra="forbid", allow_inf_nan=False, coerce_numbers_to_str=True)


@dataclass(frozen=True)
class Loss:
    weight: NonNegative
    after: Step  # it applies after this step
    priors: dict[str, str]  # for each name, a folder in the scene's
    options: dict[str, Any]  # its function's keyword arguments


@with_config(_STRICT)
@dataclass(frozen=True)
class RunSettings(TrainingSettings):
    recipe: str  # only its name: it has already picked the other settings
    data: Data
    mesh: MeshSettings
    loss: dict[str, Loss]
    plugins: Path | None
    until: Literal["score", "mesh", "train"]
    device: Annotated[str, StringConstraints(pattern=r"^(auto|cpu|cuda(:\d+)?)$")]

    def __post_init__(self) -> None:
        for name, term in (("dist", self.dist), ("normal", self.normal)):
            if term.form == "none" and term.weight:
                raise SurfelError(f"{name}.weight is {term.weight:g}, but {name}=none turns that loss off.")


@dataclass(frozen=True)
class LocalCluster:
    kind: Literal["local"]
    cpu_jobs: Count


SiteName = Annotated[str, StringConstraints(pattern=r"^[^\s'\"]+$")] | None  # it goes into an sbatch script


@dataclass(frozen=True)
class SlurmCluster:
    kind: Literal["slurm"]
    partition: SiteName
    account: SiteName
    gpu_type: SiteName
    constraint: SiteName
    qos: SiteName
    cpus: Count
    memory_gb: Count
    minutes: Annotated[int, Ge(5)]
    max_requeues: Step
    max_running: Count


@dataclass(frozen=True)
class Tracker:
    kind: Literal["none", "wandb"]
    project: str | None = None
    entity: str | None = None


@with_config(_STRICT)
@dataclass(frozen=True)
class Launch:
    """How a sweep is carried out. None of it changes a result, and none of it can be swept."""

    out: Path
    sweep: str | None
    dry_run: bool
    wait: bool
    older_code: Literal["recompute", "accept"]
    checkpoint_seconds: Positive
    cluster: Annotated[LocalCluster | SlurmCluster, Discriminator("kind")]
    tracker: Tracker


_adapter: Callable[[type], TypeAdapter[Any]] = cache(TypeAdapter)


def plain(settings: Any) -> dict[str, Any]:
    """As JSON's types."""
    return _adapter(type(settings)).dump_python(settings, mode="json")


def validate(kind: type[T], config: Any) -> T:
    try:
        return _adapter(kind).validate_python(config)
    except ValidationError as error:
        fault = error.errors()[0]
        key = ".".join(str(part) for part in fault["loc"] if part not in ("local", "slurm"))
        if fault["type"] == "unexpected_keyword_argument":
            raise SurfelError(f"{key} is not a setting.") from error
        if fault["type"] == "missing":
            raise SurfelError(f"{key} is not set.") from error
        options = re.findall(r"'(\w+)'", fault.get("ctx", {}).get("expected", ""))
        raise SurfelError(
            f"{key}={fault['input']}: {fault['msg']}.{suggestion(str(fault['input']), options)}"
        ) from error
