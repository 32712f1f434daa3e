"""How a sweep is carried out. None of it changes a result, and none of it can be swept."""

from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Annotated, Literal

from annotated_types import Ge
from pydantic import StringConstraints

from surfel.errors import SurfelError
from surfel.settings import Count, Positive, StepNumber

SiteName = Annotated[str, StringConstraints(pattern=r"^[^\s'\"]+$")]  # it goes into an sbatch script


@dataclass(frozen=True)
class Cluster:
    """Where jobs run. All but the first two keys are SLURM's."""

    kind: Literal["local", "slurm"] = "local"  # set by `cluster=slurm`
    cpu_jobs: Count = 1  # how many local jobs share the cores when there is no GPU
    partition: SiteName | None = None  # null is the site's default
    account: SiteName | None = None  # likewise
    qos: SiteName | None = None  # likewise
    constraint: SiteName | None = None  # the features that a node must have
    gpu_type: SiteName | None = None  # as in --gres=gpu:TYPE:1; `device=cpu` asks for no GPU
    cpus: Count = 4  # of each job
    memory_gb: Count = 15  # of each job
    minutes: Annotated[int, Ge(5)] = 120  # a job that runs out of time checkpoints and requeues itself
    max_requeues: StepNumber = 50  # before it is failed
    max_running: Count = 256  # jobs at once
    # More flags, as in `cluster.sbatch.exclude=n1`.
    sbatch: dict[SiteName, SiteName | bool] = field(default_factory=dict)

    def __post_init__(self) -> None:
        unused = {"cpu_jobs"} if self.kind == "slurm" else vars(self).keys() - {"kind", "cpu_jobs"}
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
