# The sweep behind the weight in conf/dist/l1.yaml. It leaves out one built-in scene, so that one has seen no tuning.
title: The weight of dist=l1
overrides: [data=demo]
rows:
  - {name: none, overrides: [dist=none]}
  - {name: L1 at 0.03, overrides: [dist=l1, dist.weight=0.03]}
  - {name: L1 at 0.1, overrides: [dist=l1, dist.weight=0.1]}
  - {name: L1 at 0.3, overrides: [dist=l1, dist.weight=0.3]}
  - {name: L1 at 1, overrides: [dist=l1, dist.weight=1]}
  - {name: L1 at 3, overrides: [dist=l1, dist.weight=3]}
scenes: [teapot, chair, biplane]
seeds: [0]
metrics: [chamfer, f1, psnr_train]
