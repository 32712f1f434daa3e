# recipe=best with one ingredient at a time put back as the release has it.
# Its earlier end of densification has no row, since that changes only schedule=15k.
title: "What each ingredient of recipe=best buys"
overrides: [data=demo, recipe=best]
rows:
  - {name: "recipe=best", overrides: []}
  - {name: "no multi-view loss", overrides: [loss.multiview.weight=0]}
  - {name: "wide filter", overrides: [raster.filter_variance=0.5]}
  - {name: "release's filter depth and rays", overrides: [filter_depth=code, normal_rays=code]}
  - {name: "signed signal", overrides: [signal=code]}
  - {name: "release's split and prune", overrides: [train.densify.split_size=0.01, prune=code]}
  - {name: "opacity resets", overrides: ["schedule.reset_interval=${schedule.period}"]}
  - {name: "random start", overrides: [train.start.size=1, train.start.normals=random]}
  - {name: "release's rates", overrides: [train.rates.final_position=1.6e-6, train.rates.rotation=1e-3]}
  - {name: "usual SSIM", overrides: [train.ssim_contrast=0.03]}
  - {name: "weak, late normal loss", overrides: [normal=code, warmup=code]}
  - {name: "with distortion", overrides: [dist=ndc_sq]}
scenes: [all]
seeds: [0, 1, 2]
metrics: [chamfer, f1, psnr_train, surfels]
