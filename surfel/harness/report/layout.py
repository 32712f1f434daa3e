"""How a sweep asks to be reported. It is kept in the sweep's manifest."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Metric:
    heading: str
    decimals: int
    better: int  # +1 if higher is better, −1 if lower is, 0 for a cost that gets no verdict
    published_as: str | None = None  # in reports/published.csv. Times have none: the hardware differs


METRICS = {
    "chamfer": Metric("Chamfer (mm)", 3, -1, "chamfer"),
    "accuracy": Metric("Accuracy (mm)", 3, -1, "accuracy"),
    "completion": Metric("Completion (mm)", 3, -1, "completion"),
    "f1": Metric("F1", 3, 1, "f1"),
    "precision": Metric("Precision", 3, 1),
    "recall": Metric("Recall", 3, 1),
    "psnr_test": Metric("Test PSNR", 2, 1, "psnr"),
    "ssim_test": Metric("SSIM", 3, 1, "ssim"),
    "lpips_test": Metric("LPIPS", 3, -1),
    "lpips_release_test": Metric("LPIPS (release's range)", 3, -1, "lpips"),
    "psnr_train": Metric("Training PSNR", 2, 1, "psnr_train"),
    "surfels": Metric("Surfels", 0, 0),
    "storage_mb": Metric("Model (MB)", 0, 0, "storage_mb"),
    "train_minutes": Metric("Training (min)", 1, 0),
}


@dataclass(frozen=True)
class Layout:
    title: str = ""
    metrics: list[str] = field(default_factory=list)  # the first gets the verdicts; none means the usual ones
    baseline: str | None = None  # a row's name; None is the first row
    groups: dict[str, list[str]] = field(default_factory=dict)  # sets of scenes that get a mean of their own
    published: str | None = None  # the table of the paper whose data and protocol the runs have
    published_rows: dict[str, str] = field(default_factory=dict)  # our row, and the paper's
    release_row: str | None = None  # our row that the release's own figures belong with
    unpublished_because: list[str] = field(default_factory=list)  # the overrides that left the paper's protocol
