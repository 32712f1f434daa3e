"""The typed settings of each stage. Nothing here imports torch, so a command line is checked at once.

Defaults live in `conf/`, not here. The bounds are enforced when the harness builds these classes.
"""

from dataclasses import dataclass
from typing import Annotated, Literal

from annotated_types import Ge, Gt

Positive = Annotated[float, Gt(0)]
NonNegative = Annotated[float, Ge(0)]
Count = Annotated[int, Ge(1)]
Step = Annotated[int, Ge(0)]

DepthKind = Literal["median", "expected"]
DistortionForm = Literal["ndc_sq", "l1", "none"]
NormalForm = Literal["code", "paper", "none"]


@dataclass(frozen=True)
class MeshSettings:
    """Lengths are in the scene's units. One left as None is chosen from the depths seen."""

    depth: DepthKind
    voxel: Positive | None
    truncation: Positive | None
    max_depth: Positive | None
    clusters: Count
