# The paper's table 8: PSNR on Tanks and Temples. It shares table 2's trainings.
# The paper does not say which views it used, so its figures are not set beside ours.
title: "Table 8: PSNR"
overrides: [data=tnt, until=train]
rows:
  - {name: "2DGS", overrides: []}
  - {name: "3DGS", overrides: [recipe=3dgs]}
scenes: [all]
seeds: [0, 1, 2]
metrics: [psnr_train]
