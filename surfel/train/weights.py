"""Takes the weights out of the loss terms that version 0.1.0 stored in curves and checkpoints."""

import math
from collections.abc import Mapping
from typing import Any

_SILHOUETTE_WEIGHT = 0.1  # as it was then, whatever it is now
_NOT_TERMS = ("step", "surfels", "loss")


def unweighted(row: Mapping[str, float], config: Mapping[str, Any]) -> dict[str, float]:
    """A row of the curves, with its terms before the weights in `config`. They have them if they add up to `loss`."""
    terms = {name: value for name, value in row.items() if name not in _NOT_TERMS and not math.isnan(value)}
    total = sum(terms.values())
    if not math.isclose(total, row.get("loss", total), rel_tol=1e-9):
        return dict(row)
    parts = {"distortion": config.get("dist", {}), "normal": config.get("normal", {}), **config.get("loss", {})}
    weights = {name: part.get("weight") for name, part in parts.items()} | {"silhouette": _SILHOUETTE_WEIGHT}
    return {**row, "loss": total} | {name: value / (weights.get(name) or 1) for name, value in terms.items()}
