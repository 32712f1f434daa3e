# Each difference between the paper and its release, one at a time from recipe=code, and then all together.
# On DTU the two agree on the distortion's weight, so dist_weight=paper has no row.
title: "The paper against its code"
overrides: [data=dtu]
rows:
  - {name: "recipe=code", overrides: [], release: true}
  - {name: "dist=l1", overrides: [dist=l1]}
  - {name: "depth=expected", overrides: [depth=expected]}
  - {name: "ndc=far1000", overrides: [ndc=far1000]}
  - {name: "warmup=none", overrides: [warmup=none]}
  - {name: "normal=paper", overrides: [normal=paper]}
  - {name: "median=paper", overrides: [median=paper]}
  - {name: "filter_centre=paper", overrides: [filter_centre=paper]}
  - {name: "filter_depth=paper", overrides: [filter_depth=paper]}
  - {name: "signal=paper", overrides: [signal=paper]}
  - {name: "normal_rays=paper", overrides: [normal_rays=paper]}
  - {name: "prune=paper", overrides: [prune=paper]}
  - {name: "truncation=paper", overrides: [truncation=paper]}
  - {name: "fusion_centre=paper", overrides: [fusion_centre=paper]}
  - {name: "recipe=paper", overrides: [recipe=paper], published: "2DGS-30k"}
scenes: [all]
seeds: [0, 1, 2]
metrics: [chamfer, f1, psnr_train, surfels]
published: tab1
