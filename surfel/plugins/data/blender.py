"""NeRF-Synthetic, which is scored on its test views alone."""

from pathlib import Path

from surfel.data import benchmark


class Benchmark(benchmark.Benchmark):
    keys = ()
    download = "NeRF-Synthetic is linked from https://www.matthewtancik.com/nerf."

    def files(self) -> list[Path]:
        return self.capture.files()
