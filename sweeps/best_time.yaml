# Surface error against training time. Give data.root and data.scene.
title: "Error against time"
overrides: [data=dtu]
rows:
  - {name: "recipe=code, 15k", overrides: [schedule=15k]}
  - {name: "recipe=best, 15k", overrides: [recipe=best, schedule=15k]}
  - {name: "recipe=best, quick", overrides: [recipe=best, schedule=quick]}
scenes: [all]
seeds: [0]
metrics: [chamfer, f1, psnr_train, surfels, train_minutes]
