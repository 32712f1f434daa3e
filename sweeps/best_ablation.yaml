# recipe=best with one ingredient at a time put back as the release has it.
# ending=settled has no row, since it changes only schedule=15k.
title: "What each ingredient of recipe=best buys"
overrides: [data=demo, recipe=best]
rows:
  - {name: "recipe=best", overrides: []}
  - {name: "no multi-view loss", overrides: ["loss=[]"]}
  - {name: "wide filter", overrides: [filter=code]}
  - {name: "release's filter depth and rays", overrides: [filter_depth=code, normal_rays=code]}
  - {name: "signed signal", overrides: [signal=code]}
  - {name: "release's split and prune", overrides: [split=code, prune=code]}
  - {name: "opacity resets", overrides: [reset=code]}
  - {name: "random start", overrides: [start=code]}
  - {name: "release's rates", overrides: [rates=code]}
  - {name: "usual SSIM", overrides: [ssim=code]}
  - {name: "weak, late normal loss", overrides: [normal=code, warmup=code]}
  - {name: "with distortion", overrides: [dist=ndc_sq]}
scenes: [all]
seeds: [0, 1, 2]
metrics: [chamfer, f1, psnr_train, surfels]
