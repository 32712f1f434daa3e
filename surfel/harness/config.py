"""How a sweep is carried out. None of it changes a result, and none of it can be swept."""

from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Annotated, Literal

from annotated_types import Ge
from pydantic import StringConstraints

from surfel.errors import SurfelError
from surfel.settings import Count, Positive, StepNumber

# They go into an sbatch script, whose header has a line for each flag and no escape for a quote.
SiteName = Annotated[str, StringConstraints(pattern=r"^[^\s'\"]+$")]
FlagValue = Annotated[str, StringConstraints(pattern=r"^[^\r\n'\"]+$")]


@dataclass(frozen=True)
class Cluster:
    """Where jobs run. All but the first two keys are SLURM's."""

    kind: Literal["local", "slurm"] = "local"  # set by `cluster=slurm`
    cpu_jobs: Count | None = None  # how many local jobs share the cores when there is no GPU; null chooses
    partition: SiteName | None = None  # null is the site's default
    account: SiteName | None = None  # likewise
    qos: SiteName | None = None  # likewise
    constraint: SiteName | None = None  # the features that a node must have
    gpu_type: SiteName | None = None  # as in --gres=gpu:TYPE:1; `device=cpu` asks for no GPU
    cpus: Count = 4  # of each job
    memory_gb: Count | None = 15  # of each job; null leaves it to the site
    minutes: Annotated[int, Ge(5)] = 120  # a job that runs out of time checkpoints and requeues itself
    max_requeues: StepNumber = 50  # before it is failed
    max_running: Count = 256  # jobs at once
    # More flags, as in `cluster.sbatch.exclude=n1`. They beat ours, and false drops one.
    sbatch: dict[SiteName, FlagValue | bool | None] = field(default_factory=dict)
    setup: tuple[str, ...] | str = ()  # lines of shell that each job runs first, such as `module load cuda`

    def __post_init__(self) -> None:
        unused = vars(self).keys() - {"kind", "cpu_jobs"}
        if self.kind == "slurm":
            unused = set() if self.cpu_jobs == 1 else {"cpu_jobs"}  # the first stored jobs all say 1
        if changed := [key for key in sorted(unused) if getattr(self, key) != getattr(Cluster, key, {})]:
            raise SurfelError(f"cluster.{changed[0]} is not a setting of cluster={self.kind}.")


@dataclass(frozen=True)
class Tracker:
    """The mirror of a sweep's files."""

    kind: Literal["none", "wandb"] = "none"  # set by `tracker=wandb`
    project: str | None = "surfel"  # in W&B
    entity: str | None = None  # null is your account's default


@dataclass(frozen=True)
class Launch:
    """The sweep as a whole."""

    out: Path = Path("runs")  # holds the sweeps' folders and the store; its file system must support flock
    sweep: str | None = None  # a file in sweeps/, or a path
    dry_run: bool = False  # checks all settings and files, and prints what would be trained, meshed and reused
    wait: bool = True  # false returns once the jobs are started or submitted
    older_code: Literal["recompute", "accept"] = "recompute"  # accept reuses what another version of surfel computed
    checkpoint_seconds: Positive = 120  # between checkpoints
    cluster: Cluster = field(default_factory=Cluster)
    tracker: Tracker = Tracker()


LAUNCH_KEYS = [each.name for each in fields(Launch)]
