"""The typed settings of each stage. Nothing here imports torch, so a command line is checked at once.

A run's defaults live in `conf/`. The bounds are enforced when the harness builds these classes.
"""

from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Annotated, Any, Literal, get_args

from annotated_types import Ge, Gt, Le, Lt

from surfel.data.paths import locate
from surfel.errors import SurfelError

Positive = Annotated[float, Gt(0)]
NonNegative = Annotated[float, Ge(0)]
Fraction = Annotated[float, Gt(0), Lt(1)]
Count = Annotated[int, Ge(1)]
Step = Annotated[int, Ge(0)]

SSIM_CONTRAST = 0.03  # K₂ of Wang et al. (2004)

DepthKind = Literal["median", "expected"]
DistortionForm = Literal["ndc_sq", "l1", "none"]
NormalRays = Literal["shifted", "exact"]
NormalForm = Literal["code", "paper", "none"]


@dataclass(frozen=True)
class Raster:
    """The renderer's choices. The defaults are the release's, and `surfel.render` has them too."""

    projection: Literal["exact", "affine"] = "exact"  # 3D Gaussians are always affine
    median: Literal["last", "deepest"] = "last"
    filter_centre: Literal["box", "projected"] = "box"
    filter_depth: Literal["hit", "centre"] = "hit"
    signal: Literal["surface", "surface_and_filter", "absolute"] = "surface"
    filter_variance: float = 0.5  # of the low-pass filter, in square pixels

    def __post_init__(self) -> None:
        for each in fields(self):
            if (options := get_args(each.type)) and (value := getattr(self, each.name)) not in options:
                raise SurfelError(f"raster.{each.name} must be {' or '.join(options)}, not {value!r}.")
        if not 1e-4 <= self.filter_variance <= 0.5:  # a splat's tiles are those of the release's filter
            raise SurfelError(f"raster.filter_variance must be from 0.0001 to 0.5, not {self.filter_variance}.")


RELEASE = Raster()


@dataclass(frozen=True)
class Data:
    kind: str
    root: Path
    scene: str | None
    truth: Path | None
    downscale: Positive | None
    photos: str | None
    holdout: Annotated[int, Ge(2)] | None
    lpips: bool
    f1_distance: Annotated[float, Gt(0), Le(20)] | None
    tau: Positive | None
    sampling: Literal["release", "benchmark"] | None
    max_pixels: Count | None = None
    object: bool | None = None
    scenes: tuple[str, ...] = ()  # what data.scene=all stands for
    options: dict[str, Any] = field(default_factory=dict)  # a part's own keys

    @property
    def folder(self) -> Path:
        return locate(self.root, self.scene) if self.scene else self.root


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
    rays: NormalRays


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
    prune_interval: Count  # of the pruning by opacity, which happens only while densifying
    reset_interval: Count | None  # None never resets the opacities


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
    max_surfels: Count | None = None


@dataclass(frozen=True)
class Start:
    """The first surfels."""

    size: Positive = 1  # in distances to the nearest points
    normals: Literal["random", "fitted"] = "random"


@dataclass(frozen=True)
class Train:
    primitive: Literal["surfel", "gaussian"]
    iterations: Count
    sh_degree: Annotated[int, Ge(0), Le(3)]
    background: Literal["black", "white"]
    dssim_weight: Annotated[float, Ge(0), Le(1)]
    rates: Rates
    densify: Densify
    exposure: Literal["none", "gains"] = "none"
    ssim_contrast: Annotated[float, Ge(0.002), Le(1)] = SSIM_CONTRAST  # float32 cannot resolve a fainter one
    start: Start = Start()

    @property
    def background_color(self) -> tuple[float, float, float]:
        return (1.0, 1.0, 1.0) if self.background == "white" else (0.0, 0.0, 0.0)


@dataclass(frozen=True)
class TrainingSettings:
    seed: Step
    train: Train
    schedule: Schedule
    raster: Raster
    dist: Distortion
    ndc: Ndc
    depth: Depth
    normal: Normal
    warmup: Warmup


@dataclass(frozen=True)
class MeshSettings:
    """Lengths are in the scene's units. One left as None is chosen from the depths seen."""

    depth: DepthKind
    voxel: Positive | None = None
    truncation: Positive | None = None
    max_depth: Positive | None = None
    clusters: Count = 1
    method: Literal["tsdf", "poisson", "unbounded"] = "tsdf"
    resolution: Annotated[int, Ge(16)] = 1024  # of `unbounded`: voxels across the contracted space
    octree_depth: Annotated[int, Ge(2), Le(14)] = 10  # of `poisson`
    principal_point: Literal["exact", "shifted"] = "exact"  # shifted is half a pixel off, as in the first release
    min_opacity: Annotated[float, Ge(0), Lt(1)] = 0.05  # of `poisson`
