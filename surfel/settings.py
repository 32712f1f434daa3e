"""The typed settings of each stage. Nothing here imports torch, so a command line is checked at once.

Defaults live in `conf/`, not here. The bounds are enforced when the harness builds these classes.
"""

from dataclasses import dataclass
from typing import Annotated, Literal

from annotated_types import Ge, Gt, Le, Lt

Positive = Annotated[float, Gt(0)]
NonNegative = Annotated[float, Ge(0)]
Fraction = Annotated[float, Gt(0), Lt(1)]
Count = Annotated[int, Ge(1)]
Step = Annotated[int, Ge(0)]

DepthKind = Literal["median", "expected"]
DistortionForm = Literal["ndc_sq", "l1", "none"]
NormalForm = Literal["code", "paper", "none"]


@dataclass(frozen=True)
class Distortion:
    form: DistortionForm
    weight: NonNegative


@dataclass(frozen=True)
class Ndc:
    far: Annotated[float, Gt(0.2)]


@dataclass(frozen=True)
class Depth:
    kind: DepthKind


@dataclass(frozen=True)
class Normal:
    form: NormalForm
    weight: NonNegative


@dataclass(frozen=True)
class Warmup:
    """Each regulariser applies after its step."""

    dist: Step
    normal: Step


@dataclass(frozen=True)
class Schedule:
    """Milestones, in steps counted from 1."""

    position_decay: Count
    sh_interval: Count
    densify_after: Step
    densify_before: Step
    densify_interval: Count
    reset_interval: Count


@dataclass(frozen=True)
class Rates:
    """Adam's learning rates. Those of the position are in scene extents."""

    position: Positive
    final_position: Positive
    rotation: NonNegative
    scale: NonNegative
    opacity: NonNegative
    color: NonNegative
    higher_sh: NonNegative


@dataclass(frozen=True)
class Densify:
    """Sizes are in scene extents."""

    threshold: Positive
    split_size: Positive
    prune_size: Positive
    prune_opacity: Fraction
    reset_opacity: Fraction


@dataclass(frozen=True)
class Train:
    iterations: Count
    sh_degree: Annotated[int, Ge(0), Le(3)]
    background: Literal["black", "white"]
    dssim_weight: Annotated[float, Ge(0), Le(1)]
    rates: Rates
    densify: Densify

    @property
    def background_color(self) -> tuple[float, float, float]:
        return (1.0, 1.0, 1.0) if self.background == "white" else (0.0, 0.0, 0.0)


@dataclass(frozen=True)
class TrainingSettings:
    seed: Step
    train: Train
    schedule: Schedule
    dist: Distortion
    ndc: Ndc
    depth: Depth
    normal: Normal
    warmup: Warmup


@dataclass(frozen=True)
class MeshSettings:
    """Lengths are in the scene's units. One left as None is chosen from the depths seen."""

    depth: DepthKind
    voxel: Positive | None
    truncation: Positive | None
    max_depth: Positive | None
    clusters: Count
    method: Literal["tsdf", "poisson", "unbounded"] = "tsdf"
    resolution: Annotated[int, Ge(16)] = 1024  # of `unbounded`: voxels across the contracted space
    octree_depth: Annotated[int, Ge(2), Le(14)] = 10  # of `poisson`
    min_opacity: Annotated[float, Ge(0), Lt(1)] = 0.05  # of `poisson`
