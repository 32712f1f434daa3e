# The paper's table 6: other primitives and meshers on DTU, at 30k steps.
title: "Table 6: primitives and meshers"
overrides: [data=dtu]
rows:
  - {name: "2DGS, TSDF of median depth", overrides: [], published: "2DGS (our rasterizer) + TSDF (median)"}
  - {name: "2DGS, TSDF of expected depth", overrides: [mesh.depth=expected], published: "2DGS (our rasterizer) + TSDF (mean)"}
  - {name: "2DGS, Poisson", overrides: [mesh=poisson], published: "2DGS + SPSR (center)",
     note: "These figures equal row D of the paper's table 5, which is at 15k steps. Ours is at 30k."}
  - {name: "affine flat splats, TSDF", overrides: [primitive=flat, depth=expected], published: "2DGS (affine approx) + TSDF (mean)"}
  - {name: "3DGS, TSDF", overrides: [recipe=3dgs], published: "3DGS + TSDF (mean)"}
  - {name: "3DGS, Poisson", overrides: [recipe=3dgs, mesh=poisson], published: "3DGS + SPSR (center)",
     note: "The paper trained its Gaussians with regularised normals for this row. Ours are plain 3DGS."}
scenes: [all]
seeds: [0, 1, 2]
metrics: [chamfer, accuracy, completion]
published: tab6
