# The paper's table 5: the ablation on DTU, at 15k steps as in its section 6.3. Rows C and D mesh the full model's surfels.
title: "Table 5: regularisers and meshing"
overrides: [data=dtu, schedule=15k]
rows:
  - {name: "A. without normal consistency", overrides: [normal=none], published: "A. w/o normal consistency"}
  - {name: "B. without depth distortion", overrides: [dist=none], published: "B. w/o depth distortion"}
  - {name: "C. fused from expected depth", overrides: [mesh.depth=expected], published: "C. w/ expected depth"}
  - {name: "D. Poisson", overrides: [mesh=poisson], published: "D. w/ SPSR"}
  - {name: "E. full model", overrides: [], published: "E. Full Model"}
scenes: [all]
seeds: [0, 1, 2]
metrics: [chamfer, accuracy, completion]
baseline: "E. full model"
published: tab5
