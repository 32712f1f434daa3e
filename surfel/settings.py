"""Every setting of a run, with its default and its meaning. docs/keys.md is generated from these comments.

The defaults are those of the authors' release on DTU. Nothing here imports torch, so a command line is checked at once.
"""

from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Annotated, Any, Literal, get_args

from annotated_types import Ge, Gt, Le, Lt

from surfel.errors import SurfelError

Positive = Annotated[float, Gt(0)]
NonNegative = Annotated[float, Ge(0)]
Fraction = Annotated[float, Gt(0), Lt(1)]
Count = Annotated[int, Ge(1)]
StepNumber = Annotated[int, Ge(0)]

DepthKind = Literal["median", "expected"]
DistortionForm = Literal["ndc_sq", "l1", "none"]
NormalRays = Literal["shifted", "exact"]
NormalForm = Literal["code", "paper", "none"]
Directions = dict[str, Literal["higher", "lower"]]
Color = tuple[float, float, float]

REQUIRED: Any = "???"  # as OmegaConf writes it


def follows(expression: str, alone: Any = None) -> Any:
    """A default that `surfel.configure` works out from other settings. A class that is made without it has `alone`."""
    return field(default=alone, metadata={"follows": f"${{{expression}}}"})


@dataclass(frozen=True)
class Data:
    """The scene, and how it is loaded and scored. `data=NAME` sets these to a benchmark's protocol."""

    kind: str = "demo"  # the part that loads and scores it
    root: Path = REQUIRED  # the folder of scenes
    scene: str | None = REQUIRED  # a folder in the root; `all` is each scene, and null the root itself
    scenes: tuple[str, ...] = ()  # what `all` stands for
    truth: Path | None = None  # where the ground truth is, if not with the scenes
    downscale: Positive | None = follows("unless:${data.max_pixels},1")  # divides the photos' size
    max_pixels: Count | None = None  # of a photo, in place of a downscale; with neither it is at most 1600 wide
    photos: str | None = None  # the photo folder of a COLMAP scene, if it is not images/
    holdout: Annotated[int, Ge(2)] | None = None  # every so-manyth view is a test view
    object: bool | None = None  # of `folder`: whether masks show an object, or hide pixels; null goes by alpha
    lpips: bool = True  # whether test views are scored by LPIPS too
    f1_distance: Annotated[float, Gt(0), Le(20)] | None = None  # of `dtu` and `demo`: F1's threshold, in mm
    tau: Positive | None = None  # of `tnt` and `folder`: F1's threshold, in the truth's units
    sampling: Literal["release", "benchmark"] | None = None  # of `tnt`: vertices and face centroids, or vertices
    better: Directions = field(default_factory=dict)  # which way each figure of your own scorer is better
    dist_weight: NonNegative = 1000  # the release's weight of `ndc_sq` on this data
    paper_dist_weight: NonNegative = 1000  # the paper's weight of `ndc_sq` on this data
    normal_weight: NonNegative = 0.05  # the weight of the normal loss on this data
    options: dict[str, Any] = field(default_factory=dict)

    @property
    def folder(self) -> Path:
        from surfel.data.paths import locate

        return locate(self.root, self.scene) if self.scene else self.root


@dataclass(frozen=True)
class Raster:
    """The renderer's rules."""

    projection: Literal["exact", "affine"] = "exact"  # ray-disk intersection, or 3DGS's, which 3D Gaussians always use
    median: Literal["last", "deepest"] = "last"  # which of the hits that half the light reaches gives the median depth
    filter_centre: Literal["box", "projected"] = "box"  # the low-pass filter sits on the 3σ box, or on the centre
    filter_depth: Literal["hit", "centre"] = "hit"  # the depth where the filter is denser than the disk
    # The screen gradient that drives densification: without the filter's share, with it, or summed without signs.
    signal: Literal["surface", "surface_and_filter", "absolute"] = "surface"
    filter_variance: float = 0.5  # of the low-pass filter, in square pixels, from 0.0001 to 0.5

    def __post_init__(self) -> None:
        for each in fields(self):
            if (options := get_args(each.type)) and (value := getattr(self, each.name)) not in options:
                raise SurfelError(f"raster.{each.name} must be {' or '.join(options)}, not {value!r}.")
        if not 1e-4 <= self.filter_variance <= 0.5:  # a splat's tiles are those of the release's filter
            raise SurfelError(f"raster.filter_variance must be from 0.0001 to 0.5, not {self.filter_variance}.")


RELEASE = Raster()


@dataclass(frozen=True)
class Distortion:
    """The depth distortion loss."""

    form: DistortionForm = "ndc_sq"  # squared gaps in NDC depth, or absolute gaps in depth
    weight: NonNegative = follows("data.dist_weight")  # 0 turns it off


@dataclass(frozen=True)
class Ndc:
    """The normalised device coordinates in which `ndc_sq` measures depth."""

    far: Annotated[float, Gt(0.2)] = 100  # the far plane


@dataclass(frozen=True)
class Depth:
    """The surface's depth at a pixel."""

    kind: DepthKind = "median"  # where half the light has been stopped, or the mean by blend weight


@dataclass(frozen=True)
class Normal:
    """The normal consistency loss."""

    form: NormalForm = "code"  # the release's, which also rewards opacity, or the paper's eq. 14
    weight: NonNegative = follows("data.normal_weight")  # 0 turns it off
    rays: NormalRays = "shifted"  # normals from depth use rays half a pixel off, or the renderer's


@dataclass(frozen=True)
class Warmup:
    """When the regularisers start."""

    dist: StepNumber = follows("schedule.dist_warmup")  # the distortion loss applies after this step
    normal: StepNumber = follows("schedule.normal_warmup")  # and the normal loss after this one


@dataclass(frozen=True)
class Schedule:
    """Milestones, in steps counted from 1. The last eight act only through the settings that follow them."""

    position_decay: Count = 30_000  # the position's learning rate falls until this step
    sh_interval: Count = 1000  # between rises of the SH degree
    densify_after: StepNumber = 500  # densification starts after this step
    densify_before: StepNumber = 15_000  # and ends before this one
    densify_interval: Count = 100  # between densifications
    prune_interval: Count = follows("schedule.densify_interval")  # between prunings by opacity, while densifying
    # Between opacity resets, while densifying. With null there are none, and no surfel is pruned for its size.
    reset_interval: Count | None = follows("schedule.period")
    steps: Count = 30_000  # the schedule's length
    stereo_share: Annotated[float, Gt(0), Le(1)] = 1  # of the steps, that `recipe=best` takes after its dense start
    stereo_decay: Count = 4000  # where the position's learning rate stops falling in `recipe=best`
    settle: StepNumber = 15_000  # where `recipe=best` stops densifying
    period: Count = 3000  # of the opacity resets, and of `prune=paper`
    dist_warmup: StepNumber = 3000  # of `warmup=code`
    normal_warmup: StepNumber = 7000  # of `warmup=code`
    early_warmup: StepNumber = 2000  # of `warmup=early`


@dataclass(frozen=True)
class Rates:
    """Adam's learning rates."""

    position: Positive = 1.6e-4  # at first, in scene extents: 1.1 times the radius of the cameras' spread
    position_pixels: Positive | None = None  # a limit on the first, in pixels at the depth of the scene's points
    final_position: Positive = 1.6e-6  # at the end of its decay
    rotation: NonNegative = 1e-3  # of the quaternions
    scale: NonNegative = 5e-3  # of the scales' logarithms
    opacity: NonNegative = 0.05  # of the opacities' logits
    color: NonNegative = 2.5e-3  # of SH degree 0
    higher_sh: NonNegative = 1.25e-4  # of the other degrees


@dataclass(frozen=True)
class Densify:
    """Densification. Sizes are in scene extents."""

    threshold: Positive = 2e-4  # a surfel whose mean screen gradient reaches this is cloned or split
    split_size: Positive = 0.01  # a larger one is split, and a smaller one cloned
    prune_size: Positive = 0.1  # a larger one is pruned, after the first opacity reset
    prune_opacity: Fraction = 0.05  # a fainter one is pruned
    reset_opacity: Fraction = 0.01  # a reset lowers all opacities to this
    max_surfels: Count | None = None  # a budget: near it, only those with the largest gradients are cloned or split


@dataclass(frozen=True)
class Start:
    """The first surfels."""

    points: Literal["sparse", "stereo"] = "sparse"  # the scene's own, or those and what stereo finds in the photos
    size: Positive = 1  # in distances to the nearest points
    normals: Literal["random", "fitted"] = "random"  # `fitted` are those of the surface, or the nearest points' plane
    opacity: Fraction = 0.1  # of each
    planes: bool = True  # of `stereo`: whether plain regions of a room or a building take the planes of their edges
    backdrop: bool = True  # of `stereo`: whether far surfels, which are not meshed, stand behind what has no depth


@dataclass(frozen=True)
class Train:
    """The optimisation."""

    primitive: Literal["surfel", "gaussian"] = "surfel"  # with two scales, or three
    iterations: Count = follows("schedule.steps")  # a smaller number stops early, and moves no milestone
    sh_degree: Annotated[int, Ge(0), Le(3)] = 3  # the highest degree of spherical harmonics
    background: Literal["black", "white"] = "black"  # behind the surfels, and behind cut-out photos
    dssim_weight: Annotated[float, Ge(0), Le(1)] = 0.2  # SSIM's share of the photometric loss
    # SSIM's K₂ (Wang et al. 2004): texture much fainter than this counts for little. Float32 sets the lower limit.
    ssim_contrast: Annotated[float, Ge(0.002), Le(1)] = 0.03
    exposure: Literal["none", "gains"] = "none"  # gains scale each render's channels to its photo's brightness
    rates: Rates = Rates()
    densify: Densify = Densify()
    start: Start = Start()

    @property
    def background_color(self) -> Color:
        return (1.0, 1.0, 1.0) if self.background == "white" else (0.0, 0.0, 0.0)


@dataclass(frozen=True)
class MeshSettings:
    """Meshing. Lengths are in the scene's units, and one that is null is chosen from the depths seen."""

    depth: DepthKind = follows("depth.kind", Depth.kind)  # the depth that is fused
    voxel: Positive | None = None  # the side of a voxel
    truncation: Positive | None = follows("times:${mesh.voxel},4")  # of the signed distances
    max_depth: Positive | None = None  # what is further from a camera is left out
    clusters: Count = 1  # how many of the largest connected pieces are kept
    method: str = "tsdf"  # the part that meshes
    resolution: Annotated[int, Ge(16)] = 1024  # of `unbounded`: voxels across its space, unless `voxel` sets their size
    octree_depth: Annotated[int, Ge(2), Le(14)] = 10  # of `poisson`: the depth of its octree
    principal_point: Literal["exact", "shifted"] = "exact"  # shifted is half a pixel off, as in the first release
    min_opacity: Annotated[float, Ge(0), Lt(1)] = 0.05  # of `poisson`: fainter surfels are left out
    voxel_pixels: Positive = 1  # of `tsdf` with no `voxel`: a voxel's side, in pixels at the subject's depth
    max_faces: Annotated[int, Ge(1000)] | None = None  # a larger mesh is decimated to so many
    options: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Loss:
    """An extra loss."""

    weight: NonNegative = REQUIRED  # 0 turns it off
    after: StepNumber = 0  # it applies after this step
    lr: NonNegative | None = None  # the learning rate of its parameters and its per-surfel tensors
    priors: dict[str, str] = field(default_factory=dict)  # per-photo maps: for each name, a folder, from the scene's
    options: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Strategy:
    """What adds, moves and removes surfels."""

    name: str = "adaptive"  # the part, which `strategy=NAME` sets
    options: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Metric:
    """An extra metric."""

    better: Directions = field(default_factory=dict)  # which way each of its figures is better
    options: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class TrainingSettings:
    """All the settings that the trainer itself reads."""

    seed: StepNumber = 0  # for the first rotations, the order of the views, splitting, and your own parts
    train: Train = Train()
    schedule: Schedule = Schedule()
    raster: Raster = RELEASE
    dist: Distortion = Distortion()
    ndc: Ndc = Ndc()
    depth: Depth = Depth()
    normal: Normal = Normal()
    warmup: Warmup = Warmup()


@dataclass(frozen=True)
class Settings(TrainingSettings):
    """One run."""

    recipe: str = "code"  # the method as a whole
    effort: str = "protocol"  # the size, schedule and surfel budget; `auto` is `cpu` or `gpu`, by the device
    device: str = "auto"  # `cpu`, `cuda` or `cuda:N`; `auto` takes a GPU if there is one, and on SLURM asks for one
    until: Literal["score", "mesh", "train"] = "score"  # the last stage; image metrics come with `train`
    plugins: Path | None = None  # the folder of your own parts
    init: Path | None = None  # a model to start from, in the input's coordinates
    surfels_file: Path | None = None  # a model from elsewhere, which is meshed and scored in place of a training
    mesh_file: Path | None = None  # a mesh from elsewhere, which is scored
    data: Data = field(default_factory=Data)
    mesh: MeshSettings = field(default_factory=MeshSettings)
    strategy: Strategy = field(default_factory=Strategy)
    loss: dict[str, Loss] = field(default_factory=dict)  # extra losses beside the recipe's own, as in `loss=[a,b]`
    metric: dict[str, Metric] = field(default_factory=dict)  # extra metrics, as in `metric=[a,b]`

    @property
    def active_losses(self) -> dict[str, Loss]:
        return {name: loss for name, loss in self.loss.items() if loss.weight}
