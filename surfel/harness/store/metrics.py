"""The figures that a result can hold, and how tables show them."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace

from surfel.harness.store.differences import flat
from surfel.harness.store.result import Result

SHARES = ("accuracy_discarded", "completion_discarded")  # of the distances, which DTU's protocol leaves out of means
# The release's mesh of scan901 discards 1.3 %, sound meshes of the built-in scenes 0.2 % at most, and broken ones
# mostly 4 to 38 %. Each point hides about 0.1 mm of Chamfer distance, or more.
LARGE_SHARE, LARGER_BY = 0.02, 0.01


@dataclass(frozen=True)
class Metric:
    heading: str
    form: str  # as `format` takes it
    better: int  # +1 if higher is better, −1 if lower is, 0 for a figure that gets no verdict
    published_as: str | None = None  # in reports/published.csv. Times have none: the hardware differs
    shares: tuple[str, ...] = ()  # those that say how much it leaves out
    own_units: bool = False  # whether it is a length whose unit differs by scene, so that it has no mean over scenes


METRICS = {
    "chamfer": Metric("Chamfer", ".3f", -1, "chamfer", SHARES, own_units=True),
    "accuracy": Metric("Accuracy", ".3f", -1, "accuracy", SHARES[:1], own_units=True),
    "completion": Metric("Completion", ".3f", -1, "completion", SHARES[1:], own_units=True),
    "accuracy_discarded": Metric("Accuracy discarded", ".1%", -1),
    "completion_discarded": Metric("Completion discarded", ".1%", -1),
    "f1": Metric("F1", ".3f", 1, "f1"),
    "precision": Metric("Precision", ".3f", 1),
    "recall": Metric("Recall", ".3f", 1),
    "psnr_train": Metric("Training PSNR", ".2f", 1, "psnr_train"),
    "psnr_test": Metric("Test PSNR", ".2f", 1, "psnr"),
    "psnr_gains_test": Metric("Test PSNR with gains", ".2f", 1),
    "ssim_test": Metric("SSIM", ".3f", 1, "ssim"),
    "lpips_test": Metric("LPIPS", ".3f", -1),
    "lpips_release_test": Metric("LPIPS (release's range)", ".3f", -1, "lpips"),
    "surfels": Metric("Surfels", ".0f", 0),
    "storage_mb": Metric("Model (MB)", ".0f", 0, "storage_mb"),
    "train_seconds": Metric("Training (s)", ".0f", 0),
    "train_minutes": Metric("Training (min)", ".1f", 0),
}


def figures(result: Result | None) -> dict[str, float]:
    """All of a run's figures, with its size and its time. A run that is not done has none."""
    if result is None or result.status != "done":
        return {}
    found = dict(result.metrics)
    if result.surfels is not None:
        ply_bytes = 248 if flat(result.config).get("train.primitive") == "gaussian" else 244
        found = {"storage_mb": result.surfels * ply_bytes / 1e6} | found | {"surfels": result.surfels}
    if (seconds := result.seconds.get("train")) is not None:
        found |= {"train_seconds": seconds, "train_minutes": seconds / 60}
    return found


def metrics_of(results: Iterable[Result | None]) -> dict[str, Metric]:
    """The metrics that these results have, ours first, each with the unit, digits and direction that they give it."""
    having: dict[str, list[tuple[Result, float]]] = {name: [] for name in METRICS}
    for result in filter(None, results):
        for name, value in figures(result).items():
            having.setdefault(name, []).append((result, value))
    return {name: _metric(name, found) for name, found in having.items() if found}


def usual_metrics(results: Iterable[Result]) -> list[str]:
    """Those that a report shows if its sweep lists none. The first that the results have gets the verdicts."""
    usual = ["chamfer", "f1", "psnr_test", "ssim_test", "lpips_test", "psnr_train", "surfels", "train_minutes"]
    results = list(results)
    if any(flat(result.config).get("train.exposure") == "gains" for result in results):
        usual.insert(usual.index("psnr_test"), "psnr_gains_test")  # a test photo's exposure is no fault of the model's
    scored = [result for result in results if result.protocol]
    if any("f1" in result.metrics and (result.protocol == "measured" or not result.unit) for result in scored):
        return ["f1", *usual]
    if any({"chamfer", "f1"} & {*result.metrics} for result in scored):
        return usual
    return [*(name for result in scored for name in list(result.better)[:1]), *usual]


def discards_much(values: dict[str, float], shares: Iterable[str] = SHARES) -> bool:
    return any(values.get(share, 0) >= LARGE_SHARE for share in shares)


def _metric(name: str, found: list[tuple[Result, float]]) -> Metric:
    if (ours := METRICS.get(name)) is None:
        directions = {result.better[name] for result, _ in found if name in result.better}
        better = 1 if directions == {"higher"} else -1 if directions == {"lower"} else 0
        return Metric(name, _form([value for _, value in found]), better)
    if not ours.own_units:
        return ours
    unit, *others = {result.unit for result, _ in found}
    if unit and not others:
        return replace(ours, heading=f"{ours.heading} ({unit})", own_units=False)
    # A scene in metres has errors of a few thousandths, and the next may be a thousand times its size.
    return replace(ours, heading=f"{ours.heading} (scene's units)", form="#.4g", published_as=None)


def _form(values: list[float]) -> str:
    """Whole numbers stay whole. Others get four digits, in the same places if their sizes are alike."""
    sizes = [abs(value) for value in values if value]
    if all(size == round(size) < 1e9 for size in sizes):
        return ".0f"
    if not 1e-3 <= max(sizes) < min(1e9, 100 * min(sizes)):
        return ".4g"
    return f".{max(0, 3 - math.floor(math.log10(max(sizes))))}f"
