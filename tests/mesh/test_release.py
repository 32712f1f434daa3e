import pytest
import torch

import surfel
from surfel.data.load import load_scene
from surfel.mesh.tsdf import fuse
from surfel.metrics.dtu import TruthFiles, score
from surfel.settings import MeshSettings


@pytest.mark.parametrize(("kind", "released"), [("median", [1.299, 1.505]), ("expected", [1.320, 1.479])])
def test_the_release_surfels_mesh_as_well_as_the_release_meshed_them(shared, kind, released):
    root = shared / "data" / "dtu"
    surfels = surfel.Surfels.load(shared / "release/scan901/surfels.ply")

    @torch.no_grad()
    def render(view):
        maps = surfel.render(surfels, view.camera, sh_degree=0)
        depth = maps.median_depth if kind == "median" else (maps.depth_sum / maps.alpha).nan_to_num()
        return depth.numpy(), maps.color.numpy()

    mesh = fuse(load_scene(root / "scan901", 2).views, render, MeshSettings(kind, 0.004, 0.016, 3.0, 3))
    scores = score(mesh, TruthFiles.dtu(root / "scan901", root), 1.0)
    # The two depths have the same Chamfer distance, but its two halves differ by 0.02 mm.
    assert [scores.metrics["accuracy"], scores.metrics["completion"]] == pytest.approx(released, abs=0.005)
