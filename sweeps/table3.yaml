# The paper's table 3: quality and cost on DTU. It shares table 1's runs.
title: "Table 3: quality and cost"
overrides: [data=dtu]
rows:
  - {name: "2DGS-30k", overrides: [], published: "2DGS-30k", release: true}
  - {name: "2DGS-15k", overrides: [schedule=15k], published: "2DGS-15k"}
  - {name: "3DGS", overrides: [recipe=3dgs], published: "3DGS"}
scenes: [all]
seeds: [0, 1, 2]
metrics: [chamfer, psnr_train, train_minutes, storage_mb]
published: tab3
