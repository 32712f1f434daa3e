"""Both renderers against the outputs of the authors' own kernels."""

import numpy as np
import pytest
import torch

import surfel
from surfel.raster import reference
from tests.support import GRADIENT_TOLERANCE, MAP_TOLERANCE, MAPS, gradients, relative_error

CASES = ["near_plane", "off_centre", "random", "saturated", "subpixel"]


def check_against_release(renderer, file, device):
    with np.load(file) as arrays:
        case = {name: torch.from_numpy(values) for name, values in arrays.items()}
    surfels = surfel.Surfels(*(case[name] for name in ["means", "quats", "log_scales", "opacity_logits", "sh"]))
    camera = surfel.Camera(case["intrinsics"], case["world_to_camera"], case["width"], case["height"])
    options = {"sh_degree": int(case["sh_degree"]), "background": case["background"]}
    for name in MAPS:
        upstream = {name: case[f"{name}.upstream"]}
        options["distortion"] = "ndc_sq" if name == "distortion" or renderer is surfel.render else "none"
        maps, ours = gradients(renderer, surfels.to(device), camera, upstream, **options)
        # Exact below 1000 pixels. Above, the release's own float32 rounding can move one.
        assert ((maps.radii.cpu() - case["radii"]).abs() <= MAP_TOLERANCE * case["radii"]).all()
        assert relative_error(getattr(maps, name), case[name]) < MAP_TOLERANCE, name
        for parameter, gradient in ours.items():
            theirs = case[f"{name}.grad.{parameter}"]
            assert relative_error(gradient, theirs) < GRADIENT_TOLERANCE, (name, parameter)


def test_every_file_is_a_case(shared):
    assert sorted(file.stem for file in (shared / "release/raster").iterdir()) == CASES


@pytest.mark.parametrize("case", CASES)
def test_kernels_match(shared, device, case):
    check_against_release(surfel.render, shared / f"release/raster/{case}.npz", device)


@pytest.mark.parametrize("case", CASES)
def test_reference_matches(shared, case):
    check_against_release(reference.render, shared / f"release/raster/{case}.npz", "cpu")
