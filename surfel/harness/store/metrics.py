"""The figures that a result can hold, and how tables show them."""

from dataclasses import dataclass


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
