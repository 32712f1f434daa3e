"""Time a render and a whole training step: on the CPU for each instruction set, and on a GPU beside gsplat."""

import argparse
import json
from collections.abc import Callable
from importlib import import_module
from pathlib import Path
from typing import Any


def main(arguments: list[str]) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("overrides", nargs="*", metavar="KEY=VALUE", help="the scene and device, as for `run`")
    parser.add_argument("--surfels", type=Path, help="a model of that scene; without it, one is trained first")
    parser.add_argument("--widths", type=_at_least(1), nargs="+", default=[200, 800], help="of the images, in pixels")
    parser.add_argument("--views", type=_at_least(2), default=6, help="how many views a timing covers")
    parser.add_argument("--rounds", type=_at_least(1), default=5, help="how often each case is timed")
    parser.add_argument(
        "--part",
        choices=["training", "geometry", "commands"],
        default="training",
        help="geometry times fusion and scoring, and commands the handling of large sweeps; both make their own input",
    )
    parser.add_argument("--json", type=Path, help="also write the figures to this file")
    options = parser.parse_args(arguments)

    figures = _training(options) if options.part == "training" else _other(options.part)
    if options.json:
        options.json.write_text(json.dumps(figures, indent=2) + "\n")


def _other(part: str) -> dict[str, Any]:
    benchmark = import_module(f"surfel.harness.verbs.timing.{part}")
    figures = benchmark.measure()
    print(benchmark.describe(figures))
    return figures


def _training(options: argparse.Namespace) -> list[dict[str, Any]]:
    import surfel
    from surfel.harness.verbs.timing import benchmark

    settings = surfel.configure(*options.overrides)
    scene = surfel.load_scene(settings)
    model = (
        surfel.Model.load(options.surfels, scene, settings) if options.surfels else surfel.train_model(scene, settings)
    )
    on_gpu = model.surfels.means.is_cuda
    peer = on_gpu and benchmark.has_gsplat()
    scenes = [benchmark.scene_at(settings, width, options.views) for width in options.widths]
    figures = []
    for sized in scenes:
        figures.append(benchmark.measure(model.surfels, sized, settings, options.rounds, peer))
        print(benchmark.describe(figures[-1]), end="\n\n", flush=True)
    if on_gpu:
        for sized, each in zip(scenes, figures, strict=True):
            each |= benchmark.measure_kernels(model.surfels, sized, settings, peer)
            print(benchmark.describe_kernels(each), end="\n\n", flush=True)
    return figures


def _at_least(least: int) -> Callable[[str], int]:
    def whole_number(text: str) -> int:
        if int(text) < least:
            raise argparse.ArgumentTypeError(f"{text} is less than {least}")
        return int(text)

    return whole_number
