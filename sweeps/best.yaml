# Our recipe against the release's, with the same photos, voxel and scorer.
title: "recipe=best against recipe=code"
overrides: [data=demo]
rows:
  - {name: "recipe=code", overrides: []}
  - {name: "recipe=best", overrides: [recipe=best]}
scenes: [all]
seeds: [0, 1, 2]
metrics: [chamfer, f1, psnr_train, surfels, train_minutes]
