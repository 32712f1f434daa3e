"""Mip-NeRF 360, which is scored on its held-out views alone."""

from pathlib import Path

from surfel.data import benchmark


class Benchmark(benchmark.Benchmark):
    keys = ()
    download = "Mip-NeRF 360 is published at https://jonbarron.info/mipnerf360/."

    def files(self) -> list[Path]:
        return self.capture.files()
