"""NeRF-Synthetic as a benchmark: renders with alpha, posed by one transforms file for training and one for testing."""

from pathlib import Path
from typing import ClassVar

from surfel.data.layouts.transforms import TransformsLayout
from surfel.data.paths import locate
from surfel.data.points import Points, random_in_cube

START_HALF_SIDE = 1.3


class BlenderLayout(TransformsLayout):
    name: ClassVar[str] = "NeRF-Synthetic"
    composites: ClassVar[bool] = True

    def __init__(self, folder: Path) -> None:
        super().__init__(locate(folder, "transforms_train.json"), locate(folder, "transforms_test.json"))

    def benchmark_points(self) -> Points:
        return super().benchmark_points() if self.points_file else random_in_cube(START_HALF_SIDE)
