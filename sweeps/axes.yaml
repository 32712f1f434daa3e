# The four main axes one at a time, and the whole recipe of the paper, on the built-in scenes.
# ndc=far1000 is a placebo: it shows what noise alone looks like.
title: "Four axes and the two recipes"
overrides: [data=demo]
rows:
  - {name: "recipe=code", overrides: []}
  - {name: "dist=l1", overrides: [dist=l1]}
  - {name: "depth=expected", overrides: [depth=expected]}
  - {name: "ndc=far1000", overrides: [ndc=far1000]}
  - {name: "warmup=none", overrides: [warmup=none]}
  - {name: "recipe=paper", overrides: [recipe=paper]}
scenes: [all]
seeds: [0, 1, 2]
metrics: [chamfer, f1, psnr_train, surfels]
