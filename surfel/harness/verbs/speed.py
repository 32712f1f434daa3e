"""Time a render and a whole training step on each back end, and compare them within this one run."""

import argparse
from pathlib import Path


def main(arguments: list[str]) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("overrides", nargs="*", metavar="KEY=VALUE", help="the scene and device, as for `run`")
    parser.add_argument("--surfels", type=Path, help="a model of that scene; without it, one is trained first")
    parser.add_argument("--widths", type=_positive, nargs="+", default=[200, 800], help="of the images, in pixels")
    parser.add_argument("--rounds", type=_positive, default=5, help="how often each case is timed")
    options = parser.parse_args(arguments)

    from surfel.harness.benchmark import run_benchmark
    from surfel.harness.compose import plan_one

    run_benchmark(plan_one(options.overrides), options.surfels, options.widths, options.rounds)


def _positive(text: str) -> int:
    if not text.isdecimal() or int(text) == 0:
        raise argparse.ArgumentTypeError(f"{text} is not a positive whole number")
    return int(text)
