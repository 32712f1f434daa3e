"""The benchmark runs and reports its ratios. What they are is no business of a test."""

import json

from tests.harness.commands import call


def test_it_compares_the_back_ends_within_one_run(tmp_path):
    sizes = ["--widths", "40", "--views", "2", "--rounds", "1", "--json", tmp_path / "speed.json"]
    output = call("speed", "data.downscale=8", "train.iterations=5", "device=cpu", *sizes)
    (figures,) = json.loads((tmp_path / "speed.json").read_text())
    scalar, *_, single, _ = figures["ms"].values()
    over_scalar, _ = figures["ratios"].values()
    assert over_scalar["step"] == scalar["step"] / single["step"]
    assert figures["size"] == "40x30" and figures["hits_per_pixel"] > 1 and "2 threads over 1" in output
