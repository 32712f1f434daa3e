"""What each command does, at what sizes, and where its files are."""

from dataclasses import dataclass
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parents[2]
FILES = CHECKOUT / "gpu-files"  # wheels/, and the parts of SURFEL_SHARED that are read
WORK = CHECKOUT / "build" / "gpu-check"
LIBRARIES = WORK / "libraries"  # the wheels, unpacked
INSTALLED = WORK / "installed"  # surfel, with its kernels
SCRATCH = WORK / "scratch"  # emptied by each command
TOOLKIT = Path("/usr/local/cuda")  # where CUDA usually is

COMMAND_SECONDS = 525


@dataclass(frozen=True)
class Stage:
    name: str
    function: str  # MODULE.NAME in this package. It takes a `Job`
    seconds: float  # its limit, or what is left of the command's if that is less
    is_timed: bool = False  # gsplat's compilation pauses meanwhile
    needs_gsplat: bool = False
    sanitizer: str | None = None  # the tool of compute-sanitizer that it runs under


BUILD = Stage("build", "build.build", 180)
COMPILE_GSPLAT = Stage("compile-gsplat", "build.compile_gsplat", COMMAND_SECONDS)

# The most valuable come first.
COMMANDS = {
    "first": [
        BUILD,
        Stage("tests", "kernel_tests.run_tests", 130),
        Stage("maps", "answers.maps", 100),
        Stage("training", "answers.training", 110),
        Stage("profile", "speed.profile", 70, is_timed=True),
        Stage("speed", "speed.alone", 70, is_timed=True),
        Stage("gsplat", "peer.compare", 120, is_timed=True, needs_gsplat=True),
    ],
    "second": [
        BUILD,
        Stage("full-training", "long_runs.full_training", 170, is_timed=True),
        Stage("memcheck", "sanitized.steps_and_edge_cases", 100, sanitizer="memcheck"),
        Stage("racecheck", "sanitized.steps", 70, sanitizer="racecheck"),
        Stage("synccheck", "sanitized.steps", 50, sanitizer="synccheck"),
        Stage("large", "long_runs.large_model", 120, is_timed=True),
        Stage("harness", "long_runs.harness", 60),
        Stage("large-gsplat", "peer.compare_large", 90, is_timed=True, needs_gsplat=True),
    ],
}


@dataclass(frozen=True)
class Sizes:
    downscale: float  # of scan65, which is staged at the paper's size
    model_steps: int  # of the model that is compared and timed
    twin_steps: int  # of the trainings that the CPU repeats
    quick_steps: int
    full_steps: int
    least_psnr: float  # after `quick_steps` or more. At full size the CPU reaches 28.8 dB
    widths: tuple[int, ...]
    views: int  # that a timing covers
    rounds: int
    large_count: int
    large_steps: int


ON_GPU = Sizes(
    downscale=1, model_steps=15_000, twin_steps=160, quick_steps=3000, full_steps=30_000, least_psnr=27.5,
    widths=(800, 1600), views=49, rounds=3, large_count=3_000_000, large_steps=400,
)  # fmt: skip
ON_CPU = Sizes(
    downscale=16, model_steps=30, twin_steps=20, quick_steps=60, full_steps=60, least_psnr=14.5,
    widths=(32,), views=2, rounds=1, large_count=10_000, large_steps=12,
)  # fmt: skip
