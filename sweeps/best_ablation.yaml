# recipe=best with one ingredient at a time left out, or put back as the release has it.
title: "What each ingredient of recipe=best buys"
overrides: [data=simulated, recipe=best]
rows:
  - {name: "recipe=best", overrides: []}
  - {name: "sparse start", overrides: [train.start.points=sparse]}
  - {name: "no planes", overrides: [train.start.planes=false]}
  - {name: "no backdrop", overrides: [train.start.backdrop=false]}
  - {name: "no multi-view loss", overrides: [loss.multiview.weight=0]}
  - {name: "release's normal loss", overrides: [normal=code, normal_rays=code]}
  - {name: "release's filter", overrides: [raster.filter_variance=0.5, filter_depth=code]}
  - name: "release's rates"
    overrides: [train.rates.position=1.6e-4, train.rates.final_position=1.6e-6, train.rates.rotation=1e-3]
  - {name: "release's densification", overrides: [signal=code, train.densify.split_size=0.01, prune=code]}
  - {name: "usual SSIM", overrides: [train.ssim_contrast=0.03]}
scenes: [all]
seeds: [0, 1, 2]
metrics: [f1, precision, recall, psnr_train, surfels]
